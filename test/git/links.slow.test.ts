import assert from 'node:assert/strict';
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { useDrover } from '../support/engine';
import { git, scratch, writeFiles } from '../support/scratch';
import { changedPaths, finished, landOne, read, running } from './repositories';

describe('a task that breaks its .git', () => {
  const start = useDrover();
  const ways = {
    replaced: 'rm .git; git init -q; git add .; git commit -qm Fresh',
    deleted: 'rm .git',
    'pointed at the checkout': 'echo "gitdir: $DROVER_CHECKOUT/.git" > .git',
  };

  for (const [way, command] of Object.entries(ways)) {
    it(`fails clearly with its files saved, and can be removed, restored or repaired (${way})`, async () => {
      const drover = await start();
      const ids = await drover.submit({ tasks: [0, 1].map(() => running(`${command}; echo work > a`)) });
      const [removed, repaired] = await Promise.all(ids.map((id) => drover.reach(id, 'failed')));
      assert.match(removed.detail, /has had its \.git deleted, replaced or pointed elsewhere\. Repair/);
      assert.deepEqual(await changedPaths(drover, removed), ['a']);

      writeFiles(removed.worktree, { b: 'mine' });
      await drover.api.remove({ task: removed.id });
      assert.equal(existsSync(removed.worktree), false);
      const { worktree } = await drover.api.restore({ task: removed.id });
      assert.deepEqual([read(worktree, 'a'), read(worktree, 'b')], ['work\n', 'mine']);

      await drover.api.repairWorkspace({ task: repaired.id });
      assert.equal(git(repaired.worktree, 'status', '--porcelain', '--branch'), `## ${repaired.branch}\n?? a`);
      if (way === 'replaced') assert.equal(git(`${repaired.worktree}-replaced-1.git`, 'log', '--format=%s'), 'Fresh');
      assert.deepEqual([git(drover.repo, 'log', '--format=%s'), git(drover.repo, 'status', '-s')], ['Start', '']);
    });
  }
});

describe('a repository that was moved', () => {
  const start = useDrover();

  it('is said to be, and its tasks follow it to the new place but not to a clone', async () => {
    const drover = await start();
    const { repo: from } = drover;
    const [task, removed] = await Promise.all([finished(drover, 'echo a > a'), finished(drover, 'touch b')]);
    await drover.api.addComment({ task: task.id, path: 'a', line: 1, text: 'Why?' });
    await drover.api.remove({ task: removed.id });
    const [to, clone] = [join(scratch(), 'moved'), scratch()];
    git(clone, 'clone', '-q', '--no-local', '--single-branch', from, '.');
    renameSync(from, to);

    const moved = { code: 'repository_moved', message: /no longer at .*drover relocate/, data: { path: from } };
    await assert.rejects(drover.api.changes({ task: task.id }), moved);
    mkdirSync(from);
    await assert.rejects(drover.api.restore({ task: removed.id }), moved);
    assert.equal((await landOne(drover, task)).code, 'repository_moved');
    await assert.rejects(drover.api.relocateRepository({ from, to: clone }), { code: 'repo_unknown' });

    assert.equal((await drover.api.relocateRepository({ to })).length, 2);
    assert.equal((await drover.api.comments({ task: task.id }))[0].repo, to);
    await drover.api.restore({ task: removed.id });
    assert.equal((await drover.api.list({ folders: [to] })).length, 2);
    await drover.api.land({ tasks: [task.id, removed.id] });
    assert.equal(git(to, 'ls-files'), 'README.md\na\nb');
  });
});
