import assert from 'node:assert/strict';
import { existsSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gate, trace, useDrover } from '../support/engine';
import { commitFiles, git, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { branchesOf, changedPaths, configured, finished, landOne, read, running, withRemote } from './repositories';

describe('removing a task', () => {
  const start = useDrover();
  const cleanedUp = (drover, { id, worktree }) =>
    drover.reach(id, ({ state, workspace }) => state === 'done' && !workspace.port && !existsSync(worktree));

  it('saves untracked files and commits on a detached HEAD, past a gc, and restoring brings them back', async () => {
    const ran = trace();
    const drover = await start({
      files: configured({ setup: ran.add('setup'), teardown: `${ran.add('teardown')}; rm loose` }),
    });
    const task = await finished(drover, 'touch x');
    git(task.worktree, 'checkout', '-q', '--detach');
    const detached = commitFiles(task.worktree, { committed: 'c' });
    writeFiles(task.worktree, { loose: 'untracked', x: 'edited' });

    const removed = await drover.api.discard({ task: task.id });
    assert.deepEqual(
      [removed.shelf, existsSync(task.worktree), branchesOf(drover.repo)],
      ['removed', false, ['trunk']],
    );
    assert.deepEqual(await drover.api.list(), []);
    git(drover.repo, 'reflog', 'expire', '--expire=now', '--all');
    git(drover.repo, 'gc', '-q', '--prune=now');
    assert.deepEqual(await changedPaths(drover, task), ['committed', 'loose', 'x']);

    const { state, worktree, branch } = await drover.api.restore({ task: task.id });
    assert.deepEqual([state, branch, git(worktree, 'rev-parse', 'HEAD')], ['review', task.branch, detached]);
    assert.deepEqual(
      [git(worktree, 'status', '--porcelain'), read(worktree, 'loose')],
      [' M x\n?? loose', 'untracked'],
    );
    assert.deepEqual(ran.lines(), ['setup', 'teardown', 'setup']);
    assert.equal((await landOne(drover, task)).outcome, 'landed');
  });

  it('ends the setup of a restore that is cancelled, and runs it anew for the next', async () => {
    const [pids, flags] = [trace(), scratch()];
    const setup = `${pids.add('$$')}; test ! -e ${flags}/hang || sleep 600`;
    const drover = await start({ files: configured({ setup }) });
    const { id: task } = await finished(drover, 'echo kept > x');
    await drover.api.remove({ task });
    writeFiles(flags, { hang: '' });

    const cancellation = new AbortController();
    const restoring = drover.api.restore({ task }, cancellation.signal);
    await until('its setup', () => pids.lines().length === 2);
    cancellation.abort();
    await assert.rejects(restoring, { code: 'cancelled' });
    await drover.reach(task, ({ sessions }) => sessions.every(({ exit }) => exit));
    assert.throws(() => process.kill(Number(pids.lines()[1]), 0), { code: 'ESRCH' });

    rmSync(join(flags, 'hang'));
    const { state, worktree } = await drover.api.restore({ task });
    assert.deepEqual([state, read(worktree, 'x'), pids.lines().length], ['review', 'kept\n', 3]);
  });

  it('stops its processes first, and keeps what they had written', async () => {
    const drover = await start();
    const pids = trace();
    const id = await drover.add(running(`echo half > x; ${pids.add('$$')}; ${gate().wait}`));
    await until('the command', () => pids.lines().length);
    assert.equal((await drover.api.remove({ task: id })).state, 'cancelled');
    assert.throws(() => process.kill(Number(pids.lines()[0]), 0), { code: 'ESRCH' });
    await drover.api.restore({ task: id });
    assert.equal(await drover.read(id, 'x'), 'half\n');
  });

  it('never follows a link out of the worktree, or one that has taken its place', async () => {
    const drover = await start();
    const outside = scratch();
    writeFiles(outside, { precious: 'p' });
    const [linking, replaced] = await Promise.all([
      finished(drover, `ln -s ${outside} out`),
      finished(drover, 'touch x'),
    ]);
    await drover.api.remove({ task: linking.id });
    assert.deepEqual([existsSync(linking.worktree), read(outside, 'precious')], [false, 'p']);
    assert.ok(branchesOf(drover.repo).includes(linking.branch));

    const moved = join(outside, 'moved');
    renameSync(replaced.worktree, moved);
    symlinkSync(moved, replaced.worktree);
    await assert.rejects(drover.api.remove({ task: replaced.id }), { code: 'worktree_replaced' });
    assert.deepEqual([existsSync(join(moved, 'x')), (await drover.get(replaced.id)).state], [true, 'review']);
  });

  it('leaves a folder that git does not list, and copes with one that has gone', async () => {
    const drover = await start();
    const [unlisted, gone] = await Promise.all([finished(drover, 'touch x'), finished(drover, 'touch y')]);
    git(drover.repo, 'worktree', 'remove', unlisted.worktree);
    writeFiles(unlisted.worktree, { precious: 'p' });
    rmSync(gone.worktree, { recursive: true });
    for (const task of [unlisted, gone]) await drover.api.remove({ task: task.id });
    assert.equal(git(drover.repo, 'worktree', 'list').split('\n').length, 1);

    for (const task of [unlisted, gone]) await drover.api.restore({ task: task.id });
    assert.deepEqual([await changedPaths(drover, unlisted), await changedPaths(drover, gone)], [['x'], ['y']]);
    assert.equal(read(unlisted.worktree, 'precious'), 'p');
  });

  it('is finished by the next engine if it was cut short', async () => {
    const [held, ran] = [gate(), trace()];
    const drover = await start({ files: configured({ teardown: `rm loose; ${ran.add('teardown')}; ${held.wait}` }) });
    const task = await finished(drover, 'touch x');
    writeFiles(task.worktree, { loose: 'l' });
    const cutOff = drover.api.discard({ task: task.id }).catch(() => undefined);
    await until('the teardown', () => ran.lines().length);
    await drover.restart();
    await cutOff;
    held.open();
    await drover.reach(task.id, ({ shelf, workspace }) => shelf === 'removed' && !workspace.port);
    assert.deepEqual(
      [existsSync(task.worktree), branchesOf(drover.repo), ran.lines()],
      [false, ['trunk'], ['teardown']],
    );
    await drover.api.restore({ task: task.id });
    assert.equal(await drover.read(task.id, 'loose'), 'l');
  });

  it("keeps the branch, with the user's edits, when it is marked done, and that can still land", async () => {
    const drover = await start();
    const task = await finished(drover, 'touch x');
    writeFiles(task.worktree, { mine: 'm' });
    assert.equal((await drover.api.markDone({ task: task.id })).state, 'done');
    assert.deepEqual([existsSync(task.worktree), git(drover.repo, 'show', `${task.branch}:mine`)], [false, 'm']);
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    assert.equal(git(drover.repo, 'ls-files'), 'README.md\nmine\nx');
  });

  it('never happens for its age alone', async () => {
    const drover = await start({ settings: { archiveAfterDays: 1e-9, logDays: 1e-9 } });
    const task = await finished(drover, 'touch x');
    await drover.restart();
    await drover.api.refreshReview();
    assert.ok(existsSync(join(task.worktree, 'x')));
    assert.equal((await drover.get(task.id)).state, 'review');
  });

  it('happens by itself, branch and all, to commands that changed nothing', async () => {
    const drover = await start();
    await cleanedUp(drover, { id: await drover.add(running('true')), worktree: '' });
    assert.deepEqual([branchesOf(drover.repo), git(drover.repo, 'for-each-ref', 'refs/drover')], [['trunk'], '']);
  });

  it('does not happen to a follower that only undoes work which has not landed', async () => {
    const drover = await start();
    const first = await finished(drover, 'touch a b');
    const follower = await finished(drover, 'rm a', { after: first.id });
    await drover.api.refreshReview();
    assert.equal((await drover.get(follower.id)).state, 'review');
    git(drover.repo, 'merge', '-q', '--squash', follower.branch);
    git(drover.repo, 'commit', '-qm', 'Both');
    await drover.api.refreshReview();
    await drover.reach(follower.id, 'done');
  });

  it('happens to work found merged elsewhere, squashed or not, unless there is more of it', async () => {
    const drover = await start();
    const { repo } = drover;
    const { theirs } = withRemote(repo);
    const names = ['merged', 'squashed', 'remote', 'edited', 'unmerged'];
    const [merged, squashed, remote, edited, unmerged] = await Promise.all(
      names.map((name) => finished(drover, `echo 1 > ${name}`)),
    );
    git(repo, 'merge', '-q', '--no-ff', '-m', 'Merge', merged.branch);
    commitFiles(repo, { squashed: '1\n', edited: '1\n' });
    commitFiles(repo, { squashed: 'changed again\n' });
    commitFiles(theirs, { remote: '1\n' });
    git(theirs, 'push', '-q');
    git(repo, 'fetch', '-q', 'hub');
    writeFiles(edited.worktree, { more: 'm' });

    await drover.api.refreshReview();
    for (const task of [merged, squashed, remote]) assert.ok((await cleanedUp(drover, task)).landed);
    assert.deepEqual(branchesOf(repo), [edited.branch, unmerged.branch, 'trunk'].sort());
    assert.deepEqual(await changedPaths(drover, merged), ['merged']);
  });

  it('waits while the user has a shell open there', async () => {
    const drover = await start();
    const task = await finished(drover, 'touch x');
    const shell = await drover.api.addSession({ task: task.id });
    await landOne(drover, task);
    writeFiles(task.worktree, { afterwards: 'a' });
    await drover.api.endSession({ session: shell.id });
    await cleanedUp(drover, task);
    await drover.api.restore({ task: task.id });
    assert.deepEqual(await changedPaths(drover, task), ['afterwards']);
  });
});
