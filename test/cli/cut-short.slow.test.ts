import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { hook, read, withRemote } from '../git/repositories';
import { gate, trace } from '../support/engine';
import { commitFiles, git, repository, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { dismissUsers, shell, user } from './drover';

const OLD = { 'a.txt': 'old\n', 'b.txt': 'old\n', gone: 'old\n', 'm.bin': 'old\n', 'z.txt': 'old\n', mine: 'old\n' };
const CHANGE =
  'for f in a.txt b.txt m.bin z.txt; do echo new > $f; done; rm gone; mkdir gone fresh; touch gone/f; echo new > fresh/f';

/** A task in review whose landing runs a filter halfway through the checkout, where the user has an edit of their own. */
async function beforeLanding() {
  const me = user({ repo: repository({ ...OLD, '.gitattributes': '*.bin filter=odd\n' }) });
  const [id] = await me.run(shell('Work', CHANGE));
  writeFiles(me.repo, { mine: 'edited\n' });
  const [held, groups] = [gate(), trace()];
  const filter = (command) => {
    git(me.repo, 'config', 'filter.odd.smudge', `[ "$PWD" != ${me.repo} ] || { ${command}; }; cat`);
    git(me.repo, 'config', 'filter.odd.clean', 'cat');
    git(me.repo, 'config', 'filter.odd.required', 'true');
  };
  filter(`${groups.add('$PPID')}; ${held.wait}; echo progress >&2`);
  return {
    ...me,
    id,
    filter,
    open: held.open,
    /** Starts the landing, and gives it with git's process group once that is in the filter. */
    async inFilter() {
      const landing = me.start(['land', id], { detached: true });
      return { landing, group: Number(await until('the filter', () => groups.lines()[0])) };
    },
    state: () => [git(me.repo, 'log', '-1', '--format=%s'), git(me.repo, 'status', '--porcelain')],
  };
}

describe('a landing that is cut short', function () {
  this.timeout(60_000);
  afterEach(dismissUsers);

  for (const signal of ['SIGINT', 'SIGKILL']) {
    it(`is finished after ${signal} to its host, by a next engine that finds git still running`, async () => {
      const me = await beforeLanding();
      const { landing } = await me.inFilter();
      process.kill(-landing.pid, signal);
      await landing.ended;
      await me.ok('list');
      const serve = me.drover('serve', '--until-empty');
      me.open();
      await serve;
      assert.deepEqual([me.state(), (await me.json('list'))[0].state], [['Work', ' M mine'], 'done']);
    });
  }

  it('is called off by Ctrl+C during its check, though the command was the host', async () => {
    const me = user();
    const [held, runs] = [gate(), trace()];
    const check = `if [ -e late ]; then ${runs.add('ran')}; ${held.wait}; fi`;
    const [id] = await me.run({ ...shell('Work', 'touch x'), check });
    const tip = commitFiles(me.repo, { late: '' });
    const landing = me.start(['land', id], { detached: true });
    await until('the check', () => runs.lines().length);
    process.kill(-landing.pid, 'SIGINT');
    await landing.ended;
    held.open();
    await me.ok('serve', '--until-empty');
    assert.deepEqual([(await me.json('list'))[0].state, git(me.repo, 'rev-parse', 'HEAD')], ['review', tip]);
  });

  it('is finished after git was killed too', async () => {
    const me = await beforeLanding();
    const { landing, group } = await me.inFilter();
    for (const pid of [landing.pid, group]) process.kill(-pid, 'SIGKILL');
    await landing.ended;
    assert.ok(existsSync(join(me.repo, '.git/index.lock')));
    writeFiles(me.repo, { 'b.txt': 'ne' });
    me.open();
    await me.ok('serve', '--until-empty');
    assert.deepEqual([me.state(), read(me.repo, 'b.txt')], [['Work', ' M mine'], 'new\n']);
  });

  it('is undone, but for what the user has edited since, if that is in its way', async () => {
    const me = await beforeLanding();
    const { landing, group } = await me.inFilter();
    for (const pid of [landing.pid, group]) process.kill(-pid, 'SIGKILL');
    await landing.ended;
    writeFiles(me.repo, { 'a.txt': 'since\n', 'z.txt': 'since\n' });
    me.open();
    await me.drover('serve', '--until-empty');
    assert.deepEqual(me.state(), ['Start', ' M a.txt\n M mine\n M z.txt']);
    assert.deepEqual([read(me.repo, 'a.txt'), read(me.repo, 'z.txt')], ['since\n', 'since\n']);
  });

  for (const rewrites of [false, true]) {
    it(`is undone when a filter fails, as the base ${rewrites ? 'is rebased' : 'moves on'}`, async () => {
      const me = await beforeLanding();
      if (rewrites) {
        const { theirs } = withRemote(me.repo);
        commitFiles(theirs, { theirs: '' });
        git(theirs, 'push', '-q');
        git(me.repo, 'commit', '-q', '--allow-empty', '-m', 'Start');
      }
      me.filter('echo no such object >&2; exit 1');
      const before = [me.state(), readdirSync(me.repo)];
      const { code, err } = await me.drover('land', me.id, ...(rewrites ? ['--push'] : []));
      assert.deepEqual([code, /no such object/.test(err)], [1, true], err);
      assert.deepEqual([me.state(), readdirSync(me.repo)], before);
      me.filter('true');
      await me.ok('land', me.id);
    });
  }

  it('cannot be cancelled once the base is moving, and `cancel` says so', async () => {
    const me = await beforeLanding();
    const { landing } = await me.inFilter();
    const cancel = me.drover('cancel', me.id);
    await me.ok('show', me.id);
    me.open();
    assert.match((await cancel).err, /Cannot cancel "Work".*Its work has landed/);
    assert.deepEqual([(await landing.ended).code, me.state()[0]], [0, 'Work']);
  });
});

describe('a task whose commit hook is running', function () {
  this.timeout(60_000);
  afterEach(dismissUsers);

  for (const [signal, gitToo] of [['SIGINT'], ['SIGKILL'], ['SIGHUP', true]]) {
    it(`reaches review after ${signal} to its host${gitToo ? ' and to git' : ''}`, async () => {
      const me = user();
      const [held, runs] = [gate(), trace()];
      hook(me.repo, 'pre-commit', `${runs.add('$PPID')}; ${held.wait}; echo checked`);
      const run = me.start(['run', me.file(shell('Work', 'touch x'))], { detached: true });
      const group = Number(await until('the hook', () => runs.lines()[0]));
      for (const pid of gitToo ? [group, run.pid] : [run.pid]) process.kill(-pid, signal);
      await run.ended;
      await me.ok('list');
      const serve = me.drover('serve', '--until-empty');
      held.open();
      await serve;
      const [{ state, branch }] = await me.json('list');
      assert.deepEqual([state, git(me.repo, 'log', '--format=%s', branch)], ['review', 'Work\nStart']);
      if (!gitToo) assert.equal(runs.lines().length, 1);
    });
  }
});
