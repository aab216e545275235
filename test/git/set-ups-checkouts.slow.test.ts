import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { useDrover } from '../support/engine';
import { commitFiles, git, repository, scratch, writeFiles } from '../support/scratch';
import { changedPaths, configured, finished, hook, landOne, read, running } from './repositories';

const outcomeOf = async (drover, { id }) => (await drover.api.report()).tasks.find((task) => task.id === id).outcome;

describe("the user's checkout", () => {
  const start = useDrover();

  it('may be sparse: a file outside its folders is saved, restored and landed, and nothing is deleted', async () => {
    const drover = await start({ files: { 'app/a.txt': 'a', 'tests/old.txt': 'old' } });
    git(drover.repo, 'sparse-checkout', 'set', 'app');
    const task = await finished(drover, 'test ! -e tests && mkdir tests && echo new > tests/new.txt', {
      check: 'test -e tests/new.txt',
    });
    assert.deepEqual(await changedPaths(drover, task), ['tests/new.txt']);
    writeFiles(task.worktree, { 'tests/new.txt': 'edited', 'docs/mine.txt': 'mine' });
    await drover.api.restoreCheckpoint({ task: task.id, checkpoint: 1 });
    assert.deepEqual(await changedPaths(drover, task), ['tests/new.txt']);

    writeFiles(task.worktree, { 'tests/new.txt': 'edited', 'docs/mine.txt': 'mine' });
    await drover.api.remove({ task: task.id });
    await drover.api.restore({ task: task.id });
    assert.equal(await drover.read(task.id, 'docs/mine.txt'), 'mine');
    commitFiles(drover.repo, { 'app/b.txt': 'b' });
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    assert.equal(git(drover.repo, 'show', '--format=', '--name-status', 'trunk'), 'A\tdocs/mine.txt\nA\ttests/new.txt');
    assert.equal(git(drover.repo, 'show', 'trunk:tests/new.txt'), 'edited');
  });

  it('may be unlocked with git-crypt: a task reads plain text, and all that it saves is encrypted', async () => {
    const drover = await start();
    const { repo } = drover;
    git(repo, 'crypt', 'init');
    commitFiles(repo, { '.gitattributes': '*.key filter=git-crypt diff=git-crypt\n', 'a.key': 'secret\n' });
    hook(repo, 'post-checkout', 'echo "$3" > checked-out');
    const task = await finished(drover, 'cat a.key checked-out > b.key; rm checked-out');
    assert.deepEqual(await changedPaths(drover, task), ['b.key']);
    commitFiles(repo, { 'a.key': 'newer\n' });
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    assert.equal(read(repo, 'b.key'), 'secret\n1\n');
    assert.match(git(repo, 'cat-file', 'blob', 'trunk:b.key'), /^\0GITCRYPT/);
    assert.deepEqual([existsSync(task.worktree), git(repo, 'status', '--porcelain')], [false, '']);
  });

  it('may be a worktree of a bare repository, whose own folder names it', async () => {
    const root = scratch();
    git(root, 'clone', '-q', '--bare', repository(), '.bare');
    writeFiles(root, { '.git': 'gitdir: .bare\n' });
    const repo = join(root, 'trunk');
    const drover = await start({ repo });
    const from = (folder) => drover.submit(running('touch a'), { folder });
    await assert.rejects(from(root), { code: 'not_a_repository', message: /git worktree add/ });
    git(root, 'worktree', 'add', '-q', 'trunk');
    for (const folder of [root, join(root, '.bare')])
      await assert.rejects(from(folder), ({ message }) => message.endsWith(`Use one of its worktrees: ${repo}.`));
    assert.equal((await landOne(drover, await finished(drover, 'touch a'))).outcome, 'landed');
    assert.ok(existsSync(join(repo, 'a')));
  });

  it('does not hide a change behind skip-worktree or assume-unchanged, but for what setup changed', async () => {
    const setup = 'echo local > c; git update-index --skip-worktree c';
    const drover = await start({ files: { a: 'a', b: 'b', c: 'c', ...configured({ setup }) } });
    const marks = 'git update-index --skip-worktree a; git update-index --assume-unchanged b';
    const task = await finished(drover, `${marks}; echo new | tee a b`);
    assert.equal(git(drover.repo, 'diff', '--name-only', 'trunk', task.branch), 'a\nb');
  });

  it('may have a submodule, and a task is not ready while its edits there are uncommitted', async () => {
    const drover = await start();
    const task = await finished(drover, `git clone -q ${repository()} lib; echo edit > lib/README.md`, {
      check: 'true',
    });
    assert.deepEqual([task.check, await outcomeOf(drover, task)], ['passed', 'flagged']);
    assert.match(task.caveats[0], /edits in lib are committed/);
    git(join(task.worktree, 'lib'), 'checkout', '.');
    await drover.api.list();
    assert.equal((await drover.get(task.id)).caveats, undefined);
  });
});
