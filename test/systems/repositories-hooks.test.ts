import assert from 'node:assert/strict';
import { join } from 'node:path';
import { useDrover } from '../support/engine';
import { turn } from '../support/model/script';
import { commitFiles, git, writeFiles } from '../support/scratch';
import { finished, hook, installHusky, landOne, read, running } from '../git/repositories';

const CONVENTIONAL = 'grep -q "^feat: " "$1" || { echo "write feat: SUBJECT"; exit 1; }';
const lastMessage = (repo, ref = 'trunk') => git(repo, 'log', '-1', '--format=%B', ref);
const saying = (message) => `<commit-message>${message}</commit-message>\nDone.`;

describe("a repository's commit hooks", () => {
  const start = useDrover();

  it("run from husky's generated folder with no setup, also for the task's own commits and once it is cleaned away", async () => {
    const drover = await start();
    commitFiles(drover.repo, { '.husky/pre-commit': 'test ! -e bad || { echo "bad is forbidden"; exit 1; }\n' });
    installHusky(drover);

    for (const command of ['touch bad; git add bad; git commit -m Mine; true', 'git clean -fdxq; touch bad']) {
      const task = await drover.reach(await drover.add(running(command)), 'failed');
      assert.match(task.detail, /bad is forbidden[^]*husky - pre-commit script failed/);
      assert.deepEqual([read(task.worktree, 'bad'), lastMessage(drover.repo, task.branch)], ['', 'Change files']);
    }
    assert.equal((await landOne(drover, await finished(drover, 'touch good'))).outcome, 'landed');
    assert.equal(git(drover.repo, 'show', '--format=', '--name-only', 'trunk'), 'good');
  });

  it('ask the user for a message, which lands, and at landing say how to give another', async () => {
    const drover = await start();
    // No worktree has a folder at this path.
    git(drover.repo, 'config', 'core.hooksPath', '.git/hooks');
    hook(drover.repo, 'commit-msg', CONVENTIONAL);
    const id = await drover.add(running('touch a'));
    assert.match((await drover.answer(id, 'still wrong')).detail.text, /write feat: SUBJECT[^]*Work/);
    assert.match((await drover.question(id)).detail.text, /still wrong/);
    await drover.restart();
    await drover.answer(id, 'feat: add a\n\nRefs: 12');
    await drover.reach(id, 'review');

    const refused = await landOne(drover, { id }, { message: 'Mine' });
    assert.deepEqual([refused.outcome, refused.code], ['refused', 'commit_refused']);
    assert.match(refused.detail, /write feat: SUBJECT.*--message/);
    assert.equal((await landOne(drover, { id })).outcome, 'landed');
    assert.equal(lastMessage(drover.repo), 'feat: add a\n\nRefs: 12');
  });

  it('go to the agent, for the files, for the message, and for the message at landing', async () => {
    const script = (request) => {
      if (/no tabs/.test(request.prompt)) return turn({ write: { path: 'b', content: 'spaces' } }, 'Mended.')(request);
      if (/name a ticket/.test(request.prompt)) return saying('feat: add b (T-1)');
      if (/write feat/.test(request.prompt)) return saying('feat: add b');
      return turn({ write: { path: 'a', content: 'a' } }, saying('feat: add a'))(request);
    };
    const drover = await start({ script });
    hook(drover.repo, 'pre-commit', 'test -e b || { echo "no tabs"; exit 1; }');
    hook(drover.repo, 'commit-msg', 'grep -q "^feat: add b" "$1" || test ! -e b || { echo "write feat"; exit 1; }');
    const task = await drover.reach(await drover.add({ prompt: 'Add a.' }), 'review');
    assert.equal(lastMessage(drover.repo, task.branch), 'feat: add b');
    assert.match((await drover.decisions(task.id)).join(), /refusal to the agent \(repair 2 of 3\)/);

    hook(drover.repo, 'commit-msg', 'grep -q T-1 "$1" || { echo "name a ticket"; exit 1; }');
    assert.equal((await landOne(drover, task)).outcome, 'returned');
    await drover.reach(task.id, 'review');
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    assert.equal(lastMessage(drover.repo), 'feat: add b (T-1)');
  });

  it('go to the user once the agent has had its repairs, but a signature that cannot be made fails at once', async () => {
    const drover = await start({ script: turn({ write: { path: 'a', content: 'a' } }, 'Done.') });
    hook(drover.repo, 'commit-msg', CONVENTIONAL);
    const id = await drover.add({ prompt: 'Add a.', check: { run: 'true', repairs: 1 } });
    await drover.question(id);
    writeFiles(join(drover.repo, '.git'), { 'hooks/commit-msg': '#!/bin/sh\n' });
    git(drover.repo, 'config', 'commit.gpgSign', 'true');
    git(drover.repo, 'config', 'gpg.program', 'false');
    await drover.answer(id, 'Try again');
    assert.match((await drover.reach(id, 'failed')).detail, /failed to sign/);
    assert.equal((await drover.decisions(id)).filter((text) => text.includes('refusal')).length, 1);
  });
});
