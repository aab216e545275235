import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gate, trace, useDrover } from '../support/engine';
import { commitFiles, git } from '../support/scratch';
import { until } from '../support/until';
import { branchesOf, configured, hook, running, withRemote } from './repositories';

const log = (repo) => git(repo, 'log', '--first-parent', '--reverse', '--format=%s', 'trunk').split('\n').slice(1);
const moves = (repo) => git(repo, 'reflog', '--format=%H', 'trunk').split('\n').slice(0, -1);
const filesAt = (repo, commit) => git(repo, 'ls-tree', '--name-only', commit).split('\n');

describe('landing several tasks', function () {
  this.timeout(180_000);
  const start = useDrover();

  /** Each task adds the file of its name. `runs` gets a line for each run of a check from here on. */
  async function inReview(tasks, { check = 'true', ...options } = {}) {
    const drover = await start({ ...options, settings: { concurrency: 4 } });
    const ran = trace();
    const ids = await drover.submit(
      tasks.map((task) => {
        const {
          title,
          run = `echo ${title} > ${title}`,
          ...fields
        } = typeof task === 'string' ? { title: task } : task;
        return running(run, { id: title, title, ...fields, check: `${ran.add('run')}; ${fields.check ?? check}` });
      }),
    );
    for (const id of ids) await drover.reach(id, 'review');
    writeFileSync(ran.file, '');
    const land = async (more = {}) =>
      (await drover.api.land({ tasks: ids, ...more })).map(({ outcome, code }) => code ?? outcome);
    return { ...drover, ids, land, runs: () => ran.lines().length };
  }

  const TEN = [...'abcdefghij'];

  it('checks ten once, moves the base once, gives each its commit, and says what it is doing', async () => {
    const { repo, api, ids, land, runs, home } = await inReview(TEN);
    const steps = new Set();
    api.watch(({ tasks }) => tasks.forEach(({ landing }) => steps.add(landing)));
    assert.deepEqual(await land(), Array(10).fill('landed'));
    assert.deepEqual([runs(), moves(repo).length, log(repo)], [1, 1, TEN]);
    assert.equal(git(repo, 'show', '--format=', '--name-only', 'trunk~7'), 'c');
    assert.equal((await api.get({ task: ids[2] })).workspace.inventory[0].landed, git(repo, 'rev-parse', 'trunk~7'));
    assert.match([...steps].join('\n'), /^Checking 10 tasks together: echo run/m);
    assert.deepEqual([branchesOf(repo), git(repo, 'status', '--porcelain')], [['trunk'], '']);
    assert.deepEqual(
      [git(repo, 'worktree', 'list').split('\n').length, existsSync(join(home, 'setup-cache'))],
      [1, false],
    );
  });

  it('finds the one of ten at fault in at most eight runs, and moves the base only to what has passed', async () => {
    const check = '! { test -e b && test -e h; }';
    const { repo, api, ids, land, runs } = await inReview(TEN, { check });
    assert.deepEqual(
      await land(),
      TEN.map((name) => (name === 'h' ? 'check_failed' : 'landed')),
    );
    assert.ok(runs() <= 8, `${runs()} runs`);
    assert.deepEqual(log(repo), [...'abcdefgij']);
    for (const commit of moves(repo)) assert.ok(!filesAt(repo, commit).includes('h'));
    const { state, check: standing } = await api.get({ task: ids[7] });
    assert.deepEqual([state, standing], ['review', 'failed']);
  });

  it('runs each distinct check once, and stops a task that breaks only another’s', async () => {
    const tasks = [{ title: 'a', check: '! test -e c' }, 'b', 'c'];
    const { repo, api, ids, runs } = await inReview([...tasks, 'd', { title: 'e', check: 'test 1' }]);
    await api.land({ tasks: ids.slice(3) });
    assert.equal(runs(), 2);
    const results = await api.land({ tasks: ids.slice(0, 3) });
    assert.match(results[2].detail, /it breaks ".*! test -e c", the check of a task that was landing with it/);
    assert.deepEqual(log(repo), [...'deab']);
  });

  it('stops a task that passes only with an ignored file of its own, wherever it is in the batch', async () => {
    const files = { '.gitignore': 'package\n', ...configured({ setup: 'true' }) };
    const forgot = { title: 'forgot', run: 'touch forgot package' };
    const check = 'test ! -e forgot || cat package';
    for (const tasks of [
      ['a', forgot],
      [forgot, 'a'],
    ]) {
      const { repo, api, ids } = await inReview(tasks, { check, files });
      const { detail } = (await api.land({ tasks: ids }))[tasks.indexOf(forgot)];
      assert.match(detail, /fails in a fresh worktree \(cat: package: No such file/);
      assert.deepEqual(log(repo), ['a']);
    }
  });

  it('keeps tasks with another env, and one that conflicts with its follower, out of the batch', async () => {
    const { repo, land } = await inReview([
      { title: 'a', run: 'echo a > shared' },
      { title: 'b', env: { KIND: 'other' }, check: 'test $KIND = other' },
      { title: 'c', run: 'echo c > shared' },
      { title: 'd', after: 'c' },
      { title: 'e', after: 'a', run: 'echo e >> shared' },
    ]);
    assert.deepEqual(await land(), ['landed', 'landed', 'conflict', 'unlanded_predecessors', 'landed']);
    assert.deepEqual([log(repo), moves(repo).length], [[...'aeb'], 2]);
    assert.equal(git(repo, 'show', 'trunk:shared'), 'a\ne');
  });

  for (const [strategy, parents] of [
    ['merge', 2],
    ['rebase', 1],
  ]) {
    it(`gives each task its own commits with "${strategy}", and pushes only the result`, async () => {
      const { repo, land, runs } = await inReview([...'abc']);
      const { remote } = withRemote(repo);
      git(remote, 'config', 'core.logAllRefUpdates', 'true');
      assert.deepEqual(await land({ strategy, push: true }), Array(3).fill('landed'));
      assert.deepEqual([runs(), log(repo)], [1, [...'abc']]);
      assert.equal(git(repo, 'show', '-s', '--format=%P', 'trunk').split(' ').length, parents);
      assert.equal(git(remote, 'reflog', '--format=%H', 'trunk'), git(repo, 'rev-parse', 'trunk'));
    });
  }

  it('checks again when the base moves, and refuses only a task that is edited meanwhile', async () => {
    const door = gate();
    const { repo, api, ids, land, runs } = await inReview([...'abc'], {
      check: `if [ -e a -a -e c ]; then ${door.wait}; fi`,
    });
    const landing = land();
    await until('the check', () => runs() === 1);
    commitFiles(repo, { mine: 'x' }, 'Mine');
    writeFileSync(join((await api.get({ task: ids[1] })).worktree, 'b'), 'edited');
    door.open();
    assert.deepEqual(await landing, ['landed', 'changed_while_landing', 'landed']);
    assert.deepEqual([runs(), log(repo)], [2, ['Mine', 'a', 'c']]);
  });

  it('lands the others when one is cancelled, also after a restart', async () => {
    const door = gate();
    const drover = await inReview([...'abc'], { check: `if [ -e a -a -e c ]; then ${door.wait}; fi` });
    const { repo, api, ids, runs } = drover;
    drover.land().catch(() => undefined);
    await until('the check', () => runs() === 1);
    await api.cancel({ task: ids[1] });
    await until('the check without it', () => runs() === 2);
    await drover.restart();
    door.open();
    for (const id of [ids[0], ids[2]]) await drover.reach(id, 'done');
    assert.deepEqual([log(repo), moves(repo).length], [['a', 'c'], 1]);
    await until('no scratch worktree', () => git(repo, 'worktree', 'list').split('\n').length === 2);
  });

  it('lands nothing twice when the engine goes as the base moves', async () => {
    const [door, reached] = [gate(), trace()];
    const drover = await inReview([...'abc']);
    hook(drover.repo, 'post-merge', `${reached.add('moved')}; ${door.wait}`);
    drover.land().catch(() => undefined);
    await until('the move', () => reached.lines().length);
    await drover.stop();
    door.open();
    await drover.start();
    for (const id of drover.ids) await drover.reach(id, 'done');
    assert.deepEqual([log(drover.repo), drover.runs()], [[...'abc'], 1]);
  });

  it('lands them one by one if the check needs what only their own worktrees have, or rewrites files', async () => {
    const installs = (title) => ({ title, run: `echo true > tool; chmod +x tool; touch ${title}` });
    const own = await inReview([...'ab'].map(installs), { check: './tool', files: { '.gitignore': 'tool\n' } });
    assert.deepEqual([await own.land(), moves(own.repo).length], [['landed', 'landed'], 2]);
    assert.match(
      (await own.decisions(own.ids[0])).join(),
      /could not land together: its check ".*tool" exited with code 127/,
    );

    const check = 'if [ -e a -a -e b ]; then echo mended > a; fi';
    const mending = await inReview([...'ab'], { check, files: configured({ setup: 'true' }) });
    assert.deepEqual(await mending.land(), ['landed', 'changed_while_landing']);
  });
});
