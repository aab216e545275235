import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { gate, trace, useDrover } from '../support/engine';
import { commitFiles, git, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { finished, hook, landOne, read, withGh, withRemote } from './repositories';

const filesOf = (repo, ref = 'trunk') => git(repo, 'ls-tree', '--name-only', ref).split('\n').join(' ');
const leak = (repo) => commitFiles(repo, { leak: 'oops' }, 'Leak');

/** No commit of the branch has the file, so neither the dropped commit nor any copy of it is there. */
function assertClean(repo, files, ref = 'trunk') {
  assert.equal(filesOf(repo, ref), files);
  for (const commit of git(repo, 'rev-list', ref).split('\n')) assert.doesNotMatch(filesOf(repo, commit), /leak/);
}

function purge(theirs, files = undefined) {
  git(theirs, 'pull', '-q');
  git(theirs, 'reset', '-q', '--hard', 'HEAD~1');
  if (files) commitFiles(theirs, files, 'Theirs');
  git(theirs, 'push', '-qf');
}

describe('commits that were dropped from a history', () => {
  const start = useDrover();

  async function withPushedLeak() {
    const drover = await start();
    leak(drover.repo);
    return { drover, repo: drover.repo, ...withRemote(drover.repo) };
  }

  for (const [strategy, fetched, replaced] of [
    ['squash', false, false],
    ['merge', true, true],
    ['rebase', true, false],
  ]) {
    it(`stay off a remote that was force-pushed, and unpushed commits stay on (${strategy})`, async () => {
      const { drover, repo, remote, theirs } = await withPushedLeak();
      commitFiles(repo, { mine: '' }, 'Mine');
      const task = await finished(drover, 'touch x');
      purge(theirs, replaced && { theirs: '' });
      if (fetched) git(repo, 'fetch', '-q');
      assert.match((await landOne(drover, task, { strategy, push: true })).detail, /pushed it/);
      for (const each of [repo, remote]) assertClean(each, `README.md mine ${replaced ? 'theirs ' : ''}x`);
      assert.equal(git(repo, 'status', '--porcelain'), '');
    });
  }

  it('stay off the remote from a fresh clone whose user has merged the rewritten branch', async () => {
    const { remote, theirs } = await withPushedLeak();
    const repo = scratch('fresh');
    git(repo, 'clone', '-q', remote, '.');
    const drover = await start({ repo });
    const task = await finished(drover, 'touch x');
    purge(theirs, { theirs: '' });
    git(repo, 'pull', '-q', '--no-rebase', '--no-edit');
    await landOne(drover, task, { strategy: 'merge', push: true });
    assertClean(remote, 'README.md theirs x');
  });

  it('are not pushed if they are force-pushed away during the check', async () => {
    const { drover, repo, remote, theirs } = await withPushedLeak();
    const [held, runs] = [gate(), trace()];
    const task = await finished(drover, 'touch x', { check: `[ ! -e late ] || { ${runs.add('run')}; ${held.wait}; }` });
    commitFiles(repo, { late: '' });
    const landing = landOne(drover, task, { push: true });
    await until('the check', () => runs.lines().length);
    purge(theirs);
    held.open();
    assert.equal((await landing).code, 'push_failed');
    assertClean(remote, 'README.md');
  });

  it('do not come back from the remote after the user has reset them away', async () => {
    const { drover, repo } = await withPushedLeak();
    const task = await finished(drover, 'touch x');
    git(repo, 'reset', '-q', '--hard', 'HEAD~1');
    assert.match((await landOne(drover, task, { push: true })).detail, /was dropped from trunk, but hub\/trunk still/);
    await landOne(drover, task, { strategy: 'merge' });
    assertClean(repo, 'README.md x');
  });

  it('never take with them what the user changed in an unpushed merge', async () => {
    const { drover, repo, theirs } = await withPushedLeak();
    const task = await finished(drover, 'touch x');
    purge(theirs, { theirs: '' });
    git(repo, 'pull', '-q', '--no-rebase', '--no-commit');
    const tip = commitFiles(repo, { 'in-merge': '' });
    assert.equal((await landOne(drover, task, { push: true })).code, 'base_diverged');
    assert.equal(git(repo, 'rev-parse', 'trunk'), tip);
  });

  it('stay off an amended base, whether a task started on them, merged them or rebased', async () => {
    const drover = await start();
    const { repo } = drover;
    const [merged, rebased] = await Promise.all([finished(drover, 'touch a'), finished(drover, 'touch b')]);
    commitFiles(repo, { leak: 'oops', kept: '' });
    const started = await finished(drover, 'touch c');
    git(merged.worktree, 'merge', '-q', '--no-edit', 'trunk');
    git(rebased.worktree, 'rebase', '-q', 'trunk');
    git(repo, 'rm', '-q', 'leak');
    git(repo, 'commit', '-q', '--amend', '--no-edit');
    await landOne(drover, merged, { strategy: 'merge' });
    await landOne(drover, rebased, { strategy: 'rebase' });
    await landOne(drover, started);
    assertClean(repo, 'README.md a b c kept');
  });

  it("land once a conflict with them is mended, and do not include the task's own undone merge", async () => {
    const drover = await start();
    const { repo } = drover;
    commitFiles(repo, { 'README.md': 'dropped\n', leak: '' });
    const task = await finished(drover, 'echo task > README.md; touch x');
    await drover.stop();
    git(repo, 'merge', '-q', task.branch);
    git(repo, 'reset', '-q', '--hard', 'HEAD~2');
    await drover.start();
    assert.equal((await landOne(drover, task)).code, 'conflict');
    writeFiles(task.worktree, { 'README.md': 'mended\n' });
    assert.equal((await landOne(drover, task, { strategy: 'merge' })).outcome, 'landed');
    assertClean(repo, 'README.md x');
    assert.equal(read(repo, 'README.md'), 'mended\n');
  });

  it('do not land again when the user resets a landing that its engine did not see to the end', async () => {
    const drover = await start();
    const task = await finished(drover, 'touch leak');
    const [held, seen] = [gate(), trace()];
    hook(drover.repo, 'post-merge', `${seen.add('moved')}; ${held.wait}`);
    const cutOff = landOne(drover, task).catch(() => undefined);
    await until('the move', () => seen.lines().length);
    await Promise.all([drover.stop(), cutOff]);
    git(drover.repo, 'reset', '-q', '--hard', 'HEAD~1');
    held.open();
    await drover.start();
    assert.match((await drover.reach(task.id, 'review')).warning, /taken off it since/);
    assertClean(drover.repo, 'README.md');
  });

  it('do not reach a follower, or come back through one', async () => {
    const drover = await start();
    const { repo } = drover;
    const leaker = await finished(drover, 'touch leak');
    const early = await finished(drover, 'touch a', { after: leaker.id });
    await landOne(drover, leaker);
    const onTop = await finished(drover, 'touch b');
    git(repo, 'reset', '-q', '--hard', 'HEAD~1');
    const late = await finished(drover, 'touch c', { after: [leaker.id, onTop.id] });
    assert.deepEqual(
      ['leak', 'b'].map((name) => existsSync(join(late.worktree, name))),
      [false, true],
    );
    await drover.api.land({ tasks: [early.id, onTop.id, late.id], strategy: 'merge' });
    assertClean(repo, 'README.md a b c');
  });

  it('are left out of a pull request, each time that it is pushed', async () => {
    const { drover, remote, theirs } = await withPushedLeak();
    const first = await finished(drover, 'touch a');
    const task = await finished(drover, 'touch x', { after: first.id });
    purge(theirs);
    const open = () => drover.api.createPullRequest({ task: task.id, environment: withGh(drover) });
    await open();
    assertClean(remote, 'README.md a x', task.branch);
    writeFiles(task.worktree, { y: '' });
    await open();
    assertClean(remote, 'README.md a x y', task.branch);
  });

  it("are the user's to decide on in an adopted worktree", async () => {
    const drover = await start();
    const { repo } = drover;
    const folder = join(scratch(), 'mine');
    leak(repo);
    git(repo, 'worktree', 'add', '-qb', 'mine', folder);
    git(repo, 'reset', '-q', '--hard', 'HEAD~1');
    commitFiles(folder, { x: '' });
    const { id } = await drover.api.newSession({ folder: repo, adopt: folder });
    await drover.reach(id, 'waiting');
    await drover.api.finish({ task: id });
    const task = await drover.reach(id, 'review');
    assert.match((await landOne(drover, task)).detail, /was dropped from trunk.*--force-rebase/);
    git(folder, 'rebase', '-q', '--force-rebase', '--committer-date-is-author-date', '--signoff', 'trunk');
    await landOne(drover, task);
    assert.equal(filesOf(repo), 'README.md leak x');
  });
});
