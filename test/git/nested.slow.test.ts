import assert from 'node:assert/strict';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { useDrover } from '../support/engine';
import { git, repository, scratch, writeFiles } from '../support/scratch';
import { branchesOf, changedPaths, finished, landOne, read, withGh, withRemote } from './repositories';

const LOCAL = ['-c', 'protocol.file.allow=always'];
const COMMIT_INSIDE = 'cd lib; echo two >> code; git commit -qam Two';

describe('work inside a submodule or a nested repository', () => {
  const start = useDrover();

  function withSubmodule() {
    const repo = repository();
    git(repo, ...LOCAL, 'submodule', 'add', '-q', repository({ code: 'one\n' }), 'lib');
    git(repo, 'config', '-f', '.gitmodules', 'submodule.lib.ignore', 'dirty');
    git(repo, 'commit', '-qam', 'Add lib');
    return start({ repo, env: { GIT_ALLOW_PROTOCOL: 'file' } });
  }

  it('shows in review whether committed or not, makes the check stale, and is saved before a restore', async () => {
    const drover = await withSubmodule();
    const task = await finished(drover, COMMIT_INSIDE, { check: 'true' });
    assert.deepEqual(task.diff, { files: 2, added: 2, removed: 1 });
    writeFiles(task.worktree, { 'lib/notes/new': 'mine\n' });
    const { check, repos } = await drover.api.changes({ task: task.id });
    assert.deepEqual(
      [check.standing, await changedPaths(drover, task)],
      ['stale', ['lib', 'lib/code', 'lib/notes/new']],
    );
    assert.match(
      await drover.api.patch({ task: task.id }),
      /b\/lib\/code\n[^]*\+two[^]*b\/lib\/notes\/new\n[^]*\+mine/,
    );
    const { base64 } = await drover.api.fileAt({ task: task.id, revision: repos[0].to, path: 'lib/notes/new' });
    assert.equal(atob(base64), 'mine\n');

    await drover.api.restoreCheckpoint({ task: task.id, checkpoint: 1 });
    assert.deepEqual(await changedPaths(drover, task), ['lib', 'lib/code']);
    const edits = (await drover.api.checkpoints({ task: task.id })).find(({ label }) => label === 'Your edits');
    await drover.api.restoreCheckpoint({ task: task.id, checkpoint: edits.number });
    assert.equal(read(task.worktree, 'lib/notes/new'), 'mine\n');
  });

  it('is not published until it is committed and pushed, and then can be checked out', async () => {
    const drover = await withSubmodule();
    const { remote } = withRemote(drover.repo);
    const task = await finished(drover, 'echo two >> lib/code');
    const lib = join(task.worktree, 'lib');
    assert.match((await landOne(drover, task)).detail, /at lib in .* has uncommitted changes/);
    git(lib, 'commit', '-qam', 'Two');
    assert.match((await landOne(drover, task)).detail, /points lib at the commit \w+, which exists only in/);
    await assert.rejects(drover.api.createPullRequest({ task: task.id, environment: withGh(drover) }), {
      code: 'unsaved_repository',
    });
    assert.deepEqual(branchesOf(remote), ['trunk']);

    // The amended commit is pushed, but the task's history still points at the first.
    git(lib, 'commit', '-q', '--amend', '-m', 'Second');
    git(lib, 'push', '-q', git(lib, 'remote', 'get-url', 'origin'), 'HEAD:refs/heads/work');
    assert.equal((await landOne(drover, task, { strategy: 'merge' })).code, 'unsaved_repository');
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    git(drover.repo, ...LOCAL, 'submodule', 'update', '-q');
    assert.equal(read(drover.repo, 'lib/code'), 'one\ntwo\n');
    assert.deepEqual(await changedPaths(drover, task), ['lib', 'lib/code']);
  });

  it('shows, and does not land, when the task made the repository itself', async () => {
    const drover = await start();
    const task = await finished(drover, 'git init -q app; echo a > app/a');
    assert.deepEqual(await changedPaths(drover, task), ['app', 'app/a']);
    git(join(task.worktree, 'app'), 'add', 'a');
    git(join(task.worktree, 'app'), 'commit', '-qm', 'A');
    assert.equal((await landOne(drover, task)).code, 'unsaved_repository');
    writeFiles(task.worktree, { 'app/b': 'b' });
    assert.deepEqual(await changedPaths(drover, task), ['app', 'app/a', 'app/b']);
  });

  it('is still there after the repository is moved', async () => {
    const drover = await withSubmodule();
    const task = await finished(drover, COMMIT_INSIDE);
    const to = join(scratch(), 'moved');
    renameSync(drover.repo, to);
    await drover.api.relocateRepository({ to });
    writeFiles(task.worktree, { 'lib/new': '' });
    assert.deepEqual(await changedPaths(drover, task), ['lib', 'lib/code', 'lib/new']);
  });
});
