import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { gate, trace, useDrover } from '../support/engine';
import { turn } from '../support/model';
import { commitFiles, git, repository, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import {
  branchesOf,
  changedPaths,
  configured,
  finished,
  hook,
  landOne,
  program,
  read,
  running,
  withRemote,
} from './repositories';

const subjects = (repo, ...range) => git(repo, 'log', '--format=%s', ...range).split('\n');
const commit = (name) => `touch ${name}; git add ${name}; git commit -qm ${name}`;

/** A check that passes at once in the task's run, and waits when the file `late` has come from the base. */
function slowCheck() {
  const [held, runs] = [gate(), trace()];
  const check = `if [ -e late ]; then ${runs.add('$(ls | wc -l)')}; ${held.wait}; fi`;
  return { check, open: held.open, runs: runs.lines, begun: () => until('the check', () => runs.lines().length) };
}

/** Lands a task that made the file `x`, while the user writes `files` in its worktree during the check. */
async function landWhileWriting(drover, files) {
  const { check, open, begun } = slowCheck();
  const task = await finished(drover, 'echo task > x', { check });
  commitFiles(drover.repo, { late: '' }, 'Late');
  const landing = landOne(drover, task);
  await begun();
  writeFiles(task.worktree, files);
  open();
  return { task, result: await landing };
}

describe('landing', () => {
  const start = useDrover();

  it("squashes with the user's message, keeps their own edits byte for byte, and cleans up", async () => {
    const ran = trace();
    const files = {
      'a.txt': 'a\n',
      'b.txt': 'b\n',
      ...configured({ teardown: `test -e one && ${ran.add('teardown')}` }),
    };
    const drover = await start({ files });
    const { repo } = drover;
    const task = await finished(drover, `${commit('one')}; ${commit('two')}`);
    writeFiles(task.worktree, { three: 'added in review' });
    writeFiles(repo, { 'a.txt': 'staged\r\n' });
    git(repo, 'add', 'a.txt');
    writeFiles(repo, { 'a.txt': 'unstaged\0\r\n', 'b.txt': 'edited', untracked: 'u' });
    const mine = () => [
      git(repo, 'status', '--porcelain'),
      git(repo, 'diff', '--cached'),
      read(repo, 'a.txt'),
      read(repo, 'b.txt'),
    ];
    const before = mine();
    hook(repo, 'commit-msg', 'echo "Hook-ran: yes" >> "$1"');

    const call = { message: '--amend `id`\n\n# Why', key: 'once' };
    const result = await landOne(drover, task, call);
    assert.deepEqual([result.outcome, await landOne(drover, task, call)], ['landed', result]);
    assert.deepEqual(subjects(repo), ['--amend `id`', 'Start']);
    assert.equal(git(repo, 'log', '-1', '--format=%b'), '# Why\nHook-ran: yes');
    assert.deepEqual([mine(), read(repo, 'three')], [before, 'added in review']);

    const landed = await drover.get(task.id);
    assert.deepEqual([landed.state, landed.landed, existsSync(task.worktree)], ['done', true, false]);
    assert.deepEqual([branchesOf(repo), ran.lines()], [['trunk'], ['teardown']]);
    assert.deepEqual(await changedPaths(drover, task), ['one', 'three', 'two']);
    const events = drover.events.filter(({ type }) => type === 'task.landed');
    assert.deepEqual(
      events.map(({ commits }) => commits),
      [[{ repo, branch: 'trunk', commit: git(repo, 'rev-parse', 'trunk') }]],
    );
  });

  it('merges or rebases, onto a base that is not checked out', async () => {
    const drover = await start();
    const { repo } = drover;
    const [merged, rebased] = await Promise.all([
      finished(drover, commit('m'), { title: 'Merged', land: { strategy: 'merge' } }),
      finished(drover, `${commit('r1')}; GIT_AUTHOR_NAME=Other; export GIT_AUTHOR_NAME; ${commit('r2')}`),
    ]);
    git(repo, 'checkout', '-qb', 'elsewhere');
    await landOne(drover, merged);
    await landOne(drover, rebased, { strategy: 'rebase' });
    assert.deepEqual(subjects(repo, '--first-parent', 'trunk'), ['r2', 'r1', 'Merged', 'Start']);
    assert.deepEqual(
      [subjects(repo, '-1', 'trunk~2^2'), git(repo, 'log', '-1', '--format=%an', 'trunk')],
      [['m'], 'Other'],
    );
    assert.deepEqual([git(repo, 'ls-files'), git(repo, 'status', '--porcelain')], ['README.md', '']);
  });

  it('refuses, naming the files or the hook, and lands the others', async () => {
    const drover = await start();
    const tasks = await Promise.all([
      finished(drover, 'echo theirs > README.md', { title: 'Fix login' }),
      finished(drover, 'touch b', { title: 'WIP' }),
      finished(drover, 'touch c'),
    ]);
    writeFiles(drover.repo, { 'README.md': 'mine' });
    hook(drover.repo, 'commit-msg', 'if grep -q WIP "$1"; then echo "no WIP here"; exit 1; fi');
    const [dirty, hooked, fine] = await drover.api.land({ tasks: tasks.map(({ id }) => id) });
    assert.match(dirty.detail, /^Cannot land "Fix login": README\.md has uncommitted changes/);
    assert.match(hooked.detail, /no WIP here/);
    assert.deepEqual([dirty.outcome, hooked.outcome, fine.outcome], ['refused', 'refused', 'landed']);
    const { state, warning } = await drover.get(tasks[0].id);
    assert.deepEqual([state, warning, read(drover.repo, 'README.md')], ['review', dirty.detail, 'mine']);
  });

  it('checks again if the base moves during the check', async () => {
    const drover = await start();
    const { check, open, begun, runs } = slowCheck();
    const task = await finished(drover, 'touch x', { check });
    commitFiles(drover.repo, { late: '' }, 'Late');
    const landing = landOne(drover, task);
    await begun();
    commitFiles(drover.repo, { later: '' }, 'Later');
    open();
    assert.equal((await landing).outcome, 'landed');
    assert.deepEqual(
      [subjects(drover.repo), runs().map(Number)],
      [
        ['Work', 'Later', 'Late', 'Start'],
        [3, 4],
      ],
    );
  });

  it('refuses if a file is edited during the check, and lands the edit the next time', async () => {
    const drover = await start();
    const { task, result } = await landWhileWriting(drover, { x: 'mine' });
    assert.equal(result.code, 'changed_while_landing');
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    assert.equal(read(drover.repo, 'x'), 'mine');
  });

  it('names a file that was added during the check, counts only what landed, and can bring it back', async () => {
    const drover = await start();
    const { task, result } = await landWhileWriting(drover, { notes: 'mine' });
    assert.match(result.detail, /^Landed .* not landed: notes\./);
    const { diff, check: standing } = await drover.get(task.id);
    assert.deepEqual([diff.files, standing, existsSync(join(drover.repo, 'notes'))], [1, 'passed', false]);
    await drover.api.restore({ task: task.id });
    assert.equal(read((await drover.get(task.id)).worktree, 'notes'), 'mine');
  });

  it('never lands what a check mended before it passed, and takes a file that it stamps each time', async () => {
    const drover = await start();
    const check = 'echo good > x; echo $$ > stamp';
    const task = await finished(drover, 'echo bad > x; touch stamp', { check, land: 'auto' });
    assert.deepEqual([task.state, task.check], ['review', 'stale']);
    writeFiles(task.worktree, { x: 'bad\n', stamp: '' });
    assert.equal((await landOne(drover, task)).code, 'changed_while_landing');
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    assert.equal(read(drover.repo, 'x'), 'good\n');
  });

  it('is carried on by the next engine, with the same check', async () => {
    const drover = await start();
    const { check, open, begun, runs } = slowCheck();
    const tasks = await Promise.all(['x', 'y'].map((title) => finished(drover, `touch ${title}`, { check, title })));
    commitFiles(drover.repo, { late: '' }, 'Late');
    const cutOff = drover.api.land({ tasks: tasks.map(({ id }) => id) }).catch(() => undefined);
    await begun();
    await drover.restart();
    await cutOff;
    open();
    await drover.reach(tasks[1].id, 'done');
    assert.deepEqual([subjects(drover.repo), runs().length], [['y', 'x', 'Late', 'Start'], 2]);
  });

  it('lands once if its engine stopped just after the base had moved', async () => {
    const drover = await start();
    const task = await finished(drover, 'touch x');
    const [held, seen] = [gate(), trace()];
    hook(drover.repo, 'post-merge', `${seen.add('moved')}; ${held.wait}`);
    const cutOff = landOne(drover, task).catch(() => undefined);
    await until('the move', () => seen.lines().length);
    await drover.restart();
    await drover.reach(task.id, 'done');
    held.open();
    await cutOff;
    assert.deepEqual(subjects(drover.repo), ['Work', 'Start']);
    assert.equal(drover.eventsOf(task.id).filter((type) => type === 'task.landed').length, 1);
  });

  it('moves nothing when it is called off, or its task is cancelled, during the check', async () => {
    const drover = await start();
    const { check, runs } = slowCheck();
    const task = await finished(drover, 'touch x', { check });
    const tip = commitFiles(drover.repo, { late: '' });
    const isReadyForInput = (wanted) => (now) => now.state === wanted && now.sessions.every(({ exit }) => exit);

    const caller = new AbortController();
    const calledOff = assert.rejects(drover.api.land({ tasks: [task.id] }, caller.signal));
    await until('the check', () => runs().length === 1);
    caller.abort();
    await calledOff;
    await drover.reach(task.id, isReadyForInput('review'));

    const landing = landOne(drover, task);
    await until('the second check', () => runs().length === 2);
    await drover.api.cancel({ task: task.id });
    assert.equal((await landing).outcome, 'refused');
    await drover.reach(task.id, isReadyForInput('cancelled'));
    assert.equal(git(drover.repo, 'rev-parse', 'trunk'), tip);
  });

  it('leaves a conflict to the user if the task has no agent, and never lands the markers', async () => {
    const drover = await start();
    const task = await finished(drover, 'echo task > README.md');
    commitFiles(drover.repo, { 'README.md': 'base\n', other: 'o' });
    for (let tries = 0; tries < 2; tries++)
      assert.match((await landOne(drover, task)).detail, /conflicts with trunk in README\.md/);
    assert.deepEqual(await changedPaths(drover, task), ['README.md']);

    writeFiles(task.worktree, { 'README.md': 'both\n' });
    assert.match((await drover.get(task.id)).warning, /^Cannot land/);
    await drover.api.check({ task: task.id, command: 'true' });
    assert.equal((await drover.reach(task.id, 'review')).warning, undefined);
    assert.equal((await landOne(drover, task, { strategy: 'rebase' })).outcome, 'landed');
    assert.deepEqual(
      [read(drover.repo, 'README.md'), git(drover.repo, 'rev-list', '--merges', 'trunk')],
      ['both\n', ''],
    );
  });

  it('runs setup again before the check when the base has a new lockfile', async () => {
    const files = { 'go.sum': '1', '.gitignore': 'installed\n', ...configured({ setup: 'cp go.sum installed' }) };
    const drover = await start({ files });
    const task = await finished(drover, 'touch x', { check: 'cmp go.sum installed' });
    commitFiles(drover.repo, { 'go.sum': '2' });
    assert.equal((await landOne(drover, task)).outcome, 'landed');
  });

  describe('by itself', () => {
    it('lands a chain whose checks pass, without what the checks left lying about', async () => {
      const drover = await start();
      const [, second, failing] = await drover.submit({
        defaults: { land: 'auto', check: 'touch litter; test ! -e bad' },
        tasks: [
          running('touch a', { id: 'a', title: 'A' }),
          running('cp a b', { after: 'a', title: 'B' }),
          running('touch bad'),
        ],
      });
      await Promise.all([drover.reach(second, 'done'), drover.reach(failing, 'failed')]);
      assert.deepEqual([subjects(drover.repo), git(drover.repo, 'ls-files')], [['B', 'A', 'Start'], 'README.md\na\nb']);
    });

    it('waits for a predecessor that the user has to land', async () => {
      const drover = await start();
      const first = await finished(drover, 'touch a');
      const follower = await finished(drover, 'touch b', { after: first.id, land: 'auto' });
      assert.deepEqual(subjects(drover.repo), ['Start']);
      await landOne(drover, first);
      await drover.reach(follower.id, 'done');
    });

    it('gives a conflict back to the agent three times at most', async () => {
      const repo = repository();
      const write = () => {
        commitFiles(repo, { 'x.txt': 'base\n' });
        return { write: { path: 'x.txt', content: 'task\n' } };
      };
      const script = (request) => (request.prompts.length === 1 ? turn(write, 'Done.')(request) : 'I did nothing.');
      const drover = await start({ repo, script });
      const id = await drover.add({ prompt: 'Write', land: 'auto' });
      const { warning } = await drover.reach(id, ({ state, warning }) => state === 'review' && warning);
      assert.match(warning, /conflicts with trunk in x\.txt/);
      assert.deepEqual([drover.model.requests.at(-1).prompts.length, read(repo, 'x.txt')], [4, 'base\n']);
    });
  });

  describe('with a remote', () => {
    it("rebases on the remote's branch, checks that, and pushes", async () => {
      const drover = await start();
      const { repo } = drover;
      const { remote, theirs } = withRemote(repo);
      commitFiles(repo, { unpushed: '' }, 'Unpushed');
      const seen = trace();
      const task = await finished(drover, 'touch x', { check: `ls > ${seen.file}`, land: { push: true } });
      commitFiles(theirs, { pushed: '' }, 'Pushed');
      git(theirs, 'push', '-q');
      writeFiles(repo, { staged: 's', 'README.md': 'mine' });
      git(repo, 'add', 'staged');

      assert.match((await landOne(drover, task)).detail, /pushed it/);
      assert.deepEqual(subjects(remote), ['Work', 'Unpushed', 'Pushed', 'Start']);
      assert.deepEqual(seen.lines().sort(), ['README.md', 'pushed', 'unpushed', 'x']);
      assert.equal(git(repo, 'status', '--porcelain', '--branch'), '## trunk...hub/trunk\n M README.md\nA  staged');
    });

    it('never forces: if the remote moves on, it lands here and says that it was not pushed', async () => {
      const drover = await start();
      const task = await finished(drover, 'touch x');
      assert.equal((await landOne(drover, task, { push: true })).code, 'no_remote');
      const { remote, theirs } = withRemote(drover.repo);
      const theirCommit = commitFiles(theirs, { pushed: '' });
      hook(drover.repo, 'post-merge', `env -u GIT_DIR git -C ${theirs} push -q`);

      const { outcome, code } = await landOne(drover, task, { push: true });
      assert.deepEqual([outcome, code, git(remote, 'rev-parse', 'trunk')], ['landed', 'push_failed', theirCommit]);
      assert.match((await drover.get(task.id)).warning, /could not be pushed/);
    });

    it('opens a pull request through gh, and pushes nothing if there is none', async () => {
      const drover = await start();
      const { remote } = withRemote(drover.repo);
      const task = await finished(drover, 'touch x', { title: '--web $(id)' });
      const noGh = { ...drover.env, PATH: program('git', 'exec /usr/bin/git "$@"') };
      await assert.rejects(drover.api.createPullRequest({ task: task.id, environment: noGh }), { code: 'gh_missing' });
      assert.deepEqual(branchesOf(remote), ['trunk']);

      const got = join(scratch(), 'got');
      const gh = program('gh', `{ printf '%s\\n' "$@"; cat; } > ${got}; echo https://example.com/pull/1`);
      const environment = { ...drover.env, PATH: `${gh}:${drover.env.PATH}` };
      const opened = await drover.api.createPullRequest({ task: task.id, body: 'Why', draft: true, environment });
      assert.deepEqual(opened, [{ repo: drover.repo, url: 'https://example.com/pull/1' }]);
      const args = [`--head=${task.branch}`, '--base=trunk', '--title=--web $(id)', '--body-file=-', '--draft'];
      assert.deepEqual(read(got).split('\n'), ['pr', 'create', ...args, 'Why']);
      assert.equal(git(remote, 'rev-parse', task.branch), git(drover.repo, 'rev-parse', task.branch));
    });
  });
});
