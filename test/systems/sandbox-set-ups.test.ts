import assert from 'node:assert/strict';
import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import which from 'which';
import { changedPaths, hook, installHusky, landOne, read } from '../git/repositories';
import { withBubblewrap } from '../support/bubblewrap';
import { turn } from '../support/model';
import { bareEnvironment, commitFiles, git } from '../support/scratch';
import { commands, describeSandbox } from './sandbox/fixture';

describeSandbox('a sandboxed task, in the user’s own kind of repository', ({ start }) => {
  it('has husky’s hooks run, and asks for a message that they refuse', async () => {
    const drover = await start();
    commitFiles(drover.repo, { '.husky/commit-msg': 'grep -q "^feat: " "$1" || { echo "write feat"; exit 1; }\n' });
    installHusky(drover);
    const id = await drover.add(commands('touch a'));
    assert.match((await drover.answer(id, 'feat: add a')).detail.text, /write feat/);
    await drover.reach(id, 'review');
    assert.equal((await landOne(drover, { id }, { message: 'Mine' })).code, 'commit_refused');
    assert.equal((await landOne(drover, { id })).outcome, 'landed');
    assert.equal(git(drover.repo, 'show', '--format=%s', '--name-only', 'trunk'), 'feat: add a\n\na');
  });

  it('has the hooks of a relative path that no worktree has', async () => {
    const drover = await start();
    git(drover.repo, 'config', 'core.hooksPath', '.git/hooks');
    hook(drover.repo, 'pre-commit', 'echo "not today"; exit 1');
    assert.match((await drover.reach(await drover.add(commands('touch a')), 'failed')).detail, /not today/);
  });

  it('reads git-crypt’s files as plain text without its key, and lands them encrypted', async () => {
    // The tests' copy is a link, and the sandbox shows only the folders on PATH.
    const { PATH } = withBubblewrap(bareEnvironment());
    const installed = dirname(realpathSync(which.sync('git-crypt', { path: PATH })));
    const drover = await start({ env: { PATH: `${PATH}:${installed}` } });
    const { repo } = drover;
    git(repo, 'crypt', 'init');
    commitFiles(repo, { '.gitattributes': '*.key filter=git-crypt diff=git-crypt\n', 'a.key': 'secret\n' });
    const id = await drover.add(commands(['cp a.key b.key', `test -z "$(find ${repo}/.git -name git-crypt)"`]));
    await drover.reach(id, 'review');
    assert.equal((await landOne(drover, { id })).outcome, 'landed');
    assert.equal(read(repo, 'b.key'), 'secret\n');
    assert.match(git(repo, 'cat-file', 'blob', 'trunk:b.key'), /^\0GITCRYPT/);
  });

  it('lands a file outside a sparse checkout, and deletes none', async () => {
    const drover = await start({ files: { 'app/a.txt': 'a', 'tests/old.txt': 'old' } });
    git(drover.repo, 'sparse-checkout', 'set', 'app');
    const id = await drover.add(
      commands('mkdir -p tests && echo new > tests/new.txt && git add -A && git commit -qm New'),
    );
    assert.deepEqual(await changedPaths(drover, await drover.reach(id, 'review')), ['tests/new.txt']);
    assert.equal((await landOne(drover, { id })).outcome, 'landed');
    assert.equal(git(drover.repo, 'ls-tree', '--name-only', 'trunk:tests'), 'new.txt\nold.txt');
  });

  for (const agent of ['claude', 'codex', 'gemini'])
    it(`starts ${agent} in its cwd with no question`, async () => {
      const drover = await start({ files: { 'shop/index.js': '' }, script: turn({ shell: 'touch made' }, 'Done.') });
      const id = await drover.add({ prompt: 'Work.', agent, sandbox: true, cwd: 'shop', check: 'test -e index.js' });
      assert.deepEqual(await changedPaths(drover, await drover.reach(id, 'review')), ['shop/made']);
    });
});
