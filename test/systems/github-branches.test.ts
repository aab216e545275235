// What becomes of a pull request's branch, on real git with the real engine. The tasks are commands, which start quickly.
import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { changedPaths, read, running } from '../git/repositories';
import { useDrover } from '../support/engine';
import { commitFiles, git, repository, writeFiles } from '../support/scratch';
import { describeGitHub, PATIENCE_MS } from './github/fixture';

describeGitHub("a pull request's branch", 'recent', (startHub) => {
  const startDrover = useDrover();

  async function start(hosting = [{}]) {
    const hub = await startHub();
    const checkout = repository({ 'a.txt': 'one\n' });
    const [repo] = hosting.map((each) => hub.host(checkout, each));
    const drover = await startDrover({ repo: checkout, env: hub.withGh, settings: { pullRequestSeconds: 1 } });
    const reach = (id, wanted) => drover.reach(id, wanted, PATIENCE_MS);
    async function pullOf(id) {
      const { pullRequests } = await reach(id, (task) => task.pullRequests);
      return repo.pulls.find(({ url }) => url === pullRequests[0].url);
    }
    const since = (pull) => `${repo.tip('trunk')}..${repo.headOf(pull)}`;
    return {
      ...{ hub, drover, repo, reach, pullOf },
      subjectsOf: (pull) => git(repo.bare, 'log', '--format=%s', since(pull)).split('\n'),
      filesOf: (pull) => git(repo.bare, 'diff', '--name-only', since(pull).replace('..', '...')).split('\n'),
      /** Waits until the task has taken in the branch as it is now, and has been checked if that is due. */
      takenIn(id, pull) {
        const head = repo.headOf(pull);
        return reach(
          id,
          ({ state, workspace }) => state === 'review' && workspace.inventory[0].published.last.commit === head,
        );
      },
    };
  }

  it("holds only a follower's own work after a squash, from a fork too", async () => {
    const { drover, repo, reach, pullOf, subjectsOf, filesOf, takenIn } = await start([
      { remote: 'upstream' },
      { owner: 'me' },
    ]);
    const [first, second] = await drover.submit({
      defaults: { pr: true, check: 'true' },
      tasks: [
        running('echo two >> a.txt; touch b', { id: 'b', title: 'First' }),
        running('echo three >> a.txt', { after: 'b', title: 'Second' }),
      ],
    });
    const earlier = await pullOf(first);
    await reach(second, ({ publishing }) => publishing?.waitsFor === 'First');
    assert.equal(repo.pulls.length, 1);
    earlier.from.push(earlier.branch, { b: 'reviewed\n' });
    repo.merge(earlier);

    const pull = await pullOf(second);
    assert.deepEqual([filesOf(pull), subjectsOf(pull).includes('First')], [['a.txt'], false]);
    const { worktree, check } = await reach(second, 'review');
    assert.deepEqual([read(worktree, 'b'), check, (await reach(first, 'done')).landed], ['reviewed\n', 'passed', true]);

    const suggestion = pull.from.push(pull.branch, { theirs: '' });
    await takenIn(second, pull);
    writeFiles(worktree, { mine: '' });
    await drover.api.createPullRequest({ task: second });
    git(repo.bare, 'merge-base', '--is-ancestor', suggestion, repo.headOf(pull));
    assert.deepEqual([filesOf(pull), subjectsOf(pull).includes('First')], [['a.txt', 'mine', 'theirs'], false]);
    assert.deepEqual(await changedPaths(drover, { id: second }), ['a.txt', 'mine', 'theirs']);
  });

  it("holds only a follower's own work when its predecessor was merged without a late edit", async () => {
    const { drover, repo, reach, pullOf, filesOf } = await start();
    const [first, second] = await drover.submit({
      defaults: { pr: true, check: 'true' },
      tasks: [running('touch b', { id: 'b', title: 'First' }), running('touch c', { after: 'b' })],
    });
    const earlier = await pullOf(first);
    await reach(second, ({ publishing }) => publishing?.waitsFor === 'First');
    writeFiles((await drover.get(first)).worktree, { late: '' });
    repo.push('trunk', { elsewhere: '' });
    repo.merge(earlier);

    assert.deepEqual(filesOf(await pullOf(second)), ['c']);
    assert.deepEqual(await changedPaths(drover, { id: second }), ['c']);
    assert.match((await reach(first, 'review')).warning, /merged without the task's later work/);
  });

  it('takes in a merge of the base and a forced push, and never brings back what that took out', async () => {
    const { drover, repo, pullOf, filesOf, takenIn } = await start();
    const id = await drover.add(running('touch b leak', { pr: true }));
    const pull = await pullOf(id);
    repo.push('trunk', { elsewhere: '' });
    const theirs = repo.checkOut(pull.branch);
    git(theirs, 'merge', '-q', '--no-edit', 'origin/trunk');
    git(theirs, 'push', '-q', 'origin', pull.branch);
    const { worktree } = await takenIn(id, pull);
    assert.deepEqual(await changedPaths(drover, { id }), ['b', 'leak']);

    git(theirs, 'reset', '-q', '--hard', 'origin/trunk');
    commitFiles(theirs, { b: '', clean: '' }, 'Without the leak');
    git(theirs, 'push', '-qf', 'origin', pull.branch);
    await takenIn(id, pull);
    writeFiles(worktree, { mine: '' });
    await drover.api.createPullRequest({ task: id });
    assert.deepEqual(filesOf(pull), ['b', 'clean', 'mine']);
    assert.equal(git(repo.bare, 'log', '--format=%h', pull.branch, '--', 'leak'), '');
  });

  it('is made in each repository, and the task ends when all have merged', async () => {
    const { hub, drover, repo, reach } = await start();
    const checkout = repository();
    const other = hub.host(checkout, { name: 'roof' });
    repo.openIssue({ title: 'Both leak' });
    const fields = { issue: 1, pr: true, repos: ['.', checkout] };
    const id = await drover.add(running(`touch b ../${basename(checkout)}/c`, fields));
    await reach(id, ({ pullRequests }) => pullRequests?.length === 2);
    assert.deepEqual(
      [repo, other].map(({ pulls: [{ body }] }) => body.split('\n\n')[1]),
      ['Closes #1', `Part of ${repo.issues[0].url}`],
    );
    repo.merge(repo.pulls[0]);
    assert.equal(
      (await reach(id, ({ workspace }) => workspace.inventory.some((row) => row.pullRequest.settled))).state,
      'review',
    );
    other.merge(other.pulls[0]);
    assert.equal((await reach(id, 'done')).landed, true);
  });

  it('is pushed to by hand past a suggestion, is never forced, and leaves later work for another', async () => {
    const { drover, repo, reach, pullOf, filesOf } = await start();
    const { id, worktree } = await reach(await drover.add(running('touch b')), 'review');
    const push = () => drover.api.createPullRequest({ task: id });
    await push();
    const pull = await pullOf(id);
    writeFiles(worktree, { mine: '' });
    await reach(id, ({ pullRequests }) => pullRequests[0].unpushed);
    repo.push(pull.branch, { theirs: '' });
    assert.deepEqual(await push(), [{ repo: drover.repo, url: pull.url }]);
    assert.deepEqual(filesOf(pull), ['b', 'mine', 'theirs']);

    const pushed = repo.headOf(pull);
    git(worktree, 'commit', '-q', '--amend', '-m', 'Another message');
    await assert.rejects(push(), { code: 'push_failed', message: /never forces/ });
    assert.equal(repo.headOf(pull), pushed);
    git(worktree, 'reset', '-q', '--hard', pushed);

    commitFiles(worktree, { later: '' }, 'Later');
    repo.merge(pull);
    await reach(id, ({ warning }) => /merged without the task's later work/.test(warning));
    await push();
    assert.deepEqual(filesOf(repo.pulls[1]), ['later']);
    repo.merge(repo.pulls[1]);
    assert.equal((await reach(id, ({ worktree }) => !worktree)).landed, true);
  });
});
