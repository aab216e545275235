import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gate, useDrover } from '../support/engine';
import { held, turn } from '../support/model/script';
import { commitFiles, git, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { changedPaths, configured, finished, landOne, read, running } from '../git/repositories';

const MONOREPO = { 'packages/shop/index.js': '', 'README.md': '' };

describe('a task in a monorepo', () => {
  const start = useDrover();

  it('runs its steps and its check in its cwd, at landing too, and its setup at the top', async () => {
    const drover = await start({ files: { ...MONOREPO, ...configured({ setup: 'test -d packages' }) } });
    const fields = { cwd: './packages/shop/', check: 'test -e index.js' };
    const task = await finished(drover, 'touch made', fields);
    assert.deepEqual([await changedPaths(drover, task), task.check], [['packages/shop/made'], 'passed']);
    assert.match(await drover.api.exportTask({ task: task.id }), /^cwd: packages\/shop$/m);
    commitFiles(drover.repo, { 'README.md': 'moved' });
    assert.equal((await landOne(drover, task)).outcome, 'landed');
  });

  it('is refused a cwd that is no folder of its repository, and fails if its base lacks it', async () => {
    const drover = await start({ files: MONOREPO });
    symlinkSync(scratch(), join(drover.repo, 'out'));
    for (const cwd of ['..', '/', 'out', '.git', 'shop', 'README.md'])
      await assert.rejects(drover.add(running('true', { cwd })), { code: 'invalid_task', message: /cwd/ }, cwd);
    writeFiles(drover.repo, { 'fresh/a': '' });
    const failed = await drover.reach(await drover.add(running('true', { cwd: 'fresh' })), 'failed');
    assert.match(failed.detail, /fresh, is not in the commit that it starts from/);
  });

  it('has its check tried on the base in that folder too, whatever the same command gave elsewhere', async () => {
    const drover = await start({ files: MONOREPO });
    const check = 'test -e index.js';
    const source = { value: { tasks: [running('true', { check }), running('true', { check, cwd: 'packages/shop' })] } };
    const { findings } = await drover.api.preflight({ folder: drover.repo, source });
    const levels = findings.filter(({ subject }) => subject === 'Check').map(({ level }) => level);
    assert.deepEqual(levels, ['warning', 'ok']);
  });

  for (const agent of ['claude', 'codex', 'gemini'])
    it(`starts ${agent} in its cwd, free to write above it`, async () => {
      const write = (path) => ({ write: { path, content: 'x' } });
      const drover = await start({ files: MONOREPO, script: turn(write('here'), write('../../above'), 'Done.') });
      const task = await drover.reach(await drover.add({ prompt: 'Write.', agent, cwd: 'packages/shop' }), 'review');
      assert.deepEqual(await changedPaths(drover, task), ['above', 'packages/shop/here']);
    });

  it('tells its agent which folder it was queued in, also after an edit', async () => {
    const drover = await start({ files: MONOREPO, script: () => 'Done.' });
    const [id] = await drover.submit({ prompt: 'Look.' }, { folder: join(drover.repo, 'packages/shop'), draft: true });
    await drover.api.edit({ task: id, source: { value: { prompt: 'Look again.' } } });
    await drover.api.runNow({ task: id });
    await drover.reach(id, 'review');
    assert.match(drover.model.requests.at(-1).prompt, /start at the top.*its folder "packages\/shop"[^]*Look again/);
  });
});

describe('work that a task did outside its worktree', () => {
  const start = useDrover();

  it('is named, in the checkout, in another worktree and on another branch', async () => {
    const drover = await start();
    const side = join(scratch(), 'side');
    const commit = (name) => `touch ${name} && git add ${name} && git commit -qm ${name}`;
    const steps = [
      `git switch -qc aside && ${commit('one')} && git switch -q -`,
      `git worktree add -q --detach ${side} && (cd ${side} && ${commit('two')} && touch three)`,
      'touch "$DROVER_CHECKOUT/four" && rm "$DROVER_CHECKOUT/README.md"',
    ];
    writeFiles(drover.repo, { 'mine.txt': 'from before' });
    const { caveats } = await finished(drover, steps.join(' && '));
    const short = (folder, ref) => git(folder, 'rev-parse', '--short=8', ref);
    assert.deepEqual(
      caveats.map((text) => /worktree: (.*)\. That is not in its diff/.exec(text)[1]),
      [
        `README.md, four in your checkout ${drover.repo}`,
        `three and commit ${short(side, 'HEAD')} in the worktree ${side}`,
        `commit ${short(side, 'aside')} on aside`,
      ],
    );
  });

  it('is named when the check fails for want of it', async () => {
    const drover = await start();
    const id = await drover.add(running('touch "$DROVER_CHECKOUT/a"', { check: 'test -e a' }));
    assert.match((await drover.reach(id, 'failed')).caveats[0], /: a in your checkout/);
  });

  it("is not made of the user's own edits and commits, or of another task's", async () => {
    const drover = await start();
    const waiting = gate();
    const id = await drover.add(running(`touch a; ${waiting.wait}`));
    await drover.reach(id, ({ phase }) => phase === 'step');
    await finished(drover, 'touch b');
    commitFiles(drover.repo, { 'mine.txt': 'committed' });
    writeFiles(drover.repo, { 'mine.txt': 'edited' });
    waiting.open();
    const { caveats, warning } = await drover.reach(id, 'review');
    assert.deepEqual([caveats, warning], [undefined, undefined]);
  });

  it("is named when an agent makes a worktree under the user's checkout", async () => {
    const there = '"$DROVER_CHECKOUT/.claude/worktrees/x"';
    // The timeline's line for this is cut before it says where it leads.
    const shell = `echo ${'Starting. '.repeat(15)} && git worktree add -qb x ${there} && echo work > ${there}/a.txt`;
    const drover = await start({ script: turn({ shell }, 'Done.') });
    const id = await drover.add({ prompt: 'Work.' });
    await drover.answer(id, 'Allow');
    const task = await drover.reach(id, 'review');
    const folder = join(drover.repo, '.claude/worktrees/x');
    assert.equal(read(folder, 'a.txt'), 'work\n');
    assert.deepEqual([task.caveats.length, task.caveats[0].includes(`a.txt in the worktree ${folder}`)], [1, true]);
  });

  it('is only mentioned if nothing says whose it is, and the agent changed nothing', async () => {
    const { reply, release } = held();
    const drover = await start({ script: () => reply });
    const id = await drover.add({ prompt: 'Work.' });
    await until('a request', () => drover.model.requests.length > 0);
    writeFiles(drover.repo, { 'whose.txt': '' });
    release();
    const { caveats, warning } = await drover.reach(id, 'review');
    assert.equal(caveats, undefined);
    assert.match(warning, /it or someone else wrote whose\.txt in your checkout/);
  });
});
