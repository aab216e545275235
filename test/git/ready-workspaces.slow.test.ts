import assert from 'node:assert/strict';
import { existsSync, readdirSync, readlinkSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findingsOf } from '../../src/core/report/diagnosis';
import { openSetupCache } from '../../src/store/setup-cache';
import { user } from '../cli/drover';
import { gate, trace, useDrover } from '../support/engine';
import { commitFiles, git, scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { changedPaths, configured, finished, landOne, program, read, running } from './repositories';

const INSTALL =
  'mkdir -p node_modules/.bin && cp lock node_modules/a && chmod +x node_modules/a && ln -s ../a node_modules/.bin/a';

describe('a setup entry with inputs', () => {
  const start = useDrover();

  /** `entries` is given a command that leaves a line in the trace. */
  async function project(
    entries = (mark) => [{ run: `${mark('install')}; ${INSTALL}`, inputs: ['lock'] }],
    options = {},
  ) {
    const ran = trace();
    const files = { lock: 'one\n', '.gitignore': 'node_modules\n*.out\n', ...configured({ setup: entries(ran.add) }) };
    const drover = await start({ files, settings: { concurrency: 4 }, ...options });
    const timeline = async ({ id }) => (await drover.api.timeline({ task: id })).map(({ text }) => text).join('\n');
    return {
      ...drover,
      ran: ran.lines,
      timeline,
      task: (run = 'touch work', fields = {}) => finished(drover, run, fields),
    };
  }

  it('is run once for tasks that start together, each of which gets files of its own', async () => {
    const drover = await project();
    const ids = await drover.submit([1, 2, 3].map((n) => running(`echo ${n} >> node_modules/a; touch work`)));
    const tasks = [...(await Promise.all(ids.map((id) => drover.reach(id, 'review')))), await drover.task()];
    assert.deepEqual(drover.ran(), ['install']);
    const contents = tasks.map(({ worktree }) => read(worktree, 'node_modules/a'));
    assert.deepEqual(contents, ['one\n1\n', 'one\n2\n', 'one\n3\n', 'one\n']);
    const last = tasks[3];
    const { mode, nlink } = statSync(join(last.worktree, 'node_modules/a'));
    assert.deepEqual(
      [mode & 0o100, nlink, readlinkSync(join(last.worktree, 'node_modules/.bin/a'))],
      [0o100, 1, '../a'],
    );
    assert.deepEqual(await changedPaths(drover, last), ['work']);
    assert.match(await drover.timeline(last), /Copied node_modules from the cache/);
    const finding = findingsOf(await drover.api.doctor({})).find(({ subject }) => subject === 'Setup cache');
    assert.match(finding.text, /of 10.0 GB, from 1 run of setup/);
  });

  it('is run again for another input, env, settings file or version of the runtime', async () => {
    const version = join(scratch(), 'version');
    writeFileSync(version, '1');
    const withRuby = (env) => ({ ...env, PATH: `${program('ruby', `cat ${version}`)}:${env.PATH}` });
    const drover = await project(undefined, { env: withRuby });
    const changes = [
      () => commitFiles(drover.repo, { other: 'x' }),
      () => commitFiles(drover.repo, { lock: 'two\n' }),
      () => commitFiles(drover.repo, { '.nvmrc': '22' }),
      () => writeFileSync(version, '2'),
    ];
    await drover.task();
    for (const [index, change] of changes.entries()) {
      change();
      await drover.task();
      assert.equal(drover.ran().length, index + 1, String(change));
    }
    await drover.task(undefined, { env: { NODE_ENV: 'production' } });
    assert.equal(drover.ran().length, 5);
  });

  it('keeps entries in order, runs the plain ones each time, and keeps what one changes of another’s', async () => {
    const drover = await project((mark) => [
      { run: `${mark('install')}; ${INSTALL}`, inputs: 'lock' },
      {
        run: `${mark('generate')}; echo made >> node_modules/a; mkdir -p deep/er; touch deep/er/x.out`,
        inputs: '**/lock',
      },
      'export WORD=plain',
      mark('$WORD'),
    ]);
    await drover.task();
    const { worktree } = await drover.task();
    assert.deepEqual(drover.ran(), ['install', 'generate', 'plain', 'plain']);
    assert.deepEqual([read(worktree, 'node_modules/a'), read(worktree, 'deep/er/x.out')], ['one\nmade\n', '']);
  });

  for (const [run, why, inputs = 'lock'] of [
    ['mkdir node_modules; pwd > node_modules/path.pth', /not reused: node_modules.path.pth names its own worktree/],
    ['ln -s $PWD/lock x.out', /not reused: x.out names its own worktree/],
    ['touch x.out generated.js', /not reused: it wrote generated.js, which git does not ignore/],
    ['true', /not reused: it made no ignored file/],
    ['touch x.out', /cache is not used .* no file matches lokc/, 'lokc'],
  ]) {
    it(`is run each time, with the reason, for "${run}"`, async () => {
      const drover = await project((mark) => [{ run: `${mark('install')}; ${run}`, inputs }]);
      for (const task of [await drover.task(), await drover.task()]) assert.match(await drover.timeline(task), why);
      assert.equal(drover.ran().length, 2);
    });
  }

  it('is reused if it writes a copied file again as it was, and not if it changes one', async () => {
    for (const [text, runs] of [
      ['same', 1],
      ['other', 2],
    ]) {
      const drover = await project((mark) => [
        { run: `${mark('install')}; touch x.out; echo ${text} > hook.out`, inputs: 'lock' },
      ]);
      commitFiles(drover.repo, { '.worktreeinclude': 'hook.out\n' });
      writeFiles(drover.repo, { 'hook.out': 'same\n' });
      await drover.task();
      assert.deepEqual([read((await drover.task()).worktree, 'hook.out'), drover.ran().length], [`${text}\n`, runs]);
    }
  });

  it('has a mistyped input named by pre-flight', async () => {
    const { api, repo } = await project(() => [{ run: 'touch x.out', inputs: 'lokc' }]);
    const { findings } = await api.preflight({ folder: repo, source: { value: running('true') } });
    assert.match(
      findings.find(({ subject, level }) => subject === 'Setup' && level === 'warning').text,
      /matches lokc/,
    );
  });

  it('keeps nothing of a run that failed, was cancelled, or was retried in the same worktree', async () => {
    const [door, fails] = [gate(), join(scratch(), 'fails')];
    const drover = await project((mark) => [
      { run: `mkdir -p node_modules; ${mark('install')}; ${door.wait}; test ! -e ${fails}`, inputs: 'lock' },
    ]);
    const cancelled = await drover.add(running('touch work'));
    await until('setup', () => drover.ran().length === 1);
    await drover.api.cancel({ task: cancelled });
    writeFileSync(fails, '');
    door.open();
    const failed = await drover.reach(await drover.add(running('touch work')), 'failed');
    rmSync(fails);
    await drover.api.retry({ task: failed.id });
    await drover.reach(failed.id, 'review');
    assert.equal(existsSync(join(drover.home, 'setup-cache')), false);
  });

  it('is not filled from a task’s work, whether a follower or a landing is built on that', async () => {
    const drover = await project();
    const first = await drover.task('echo theirs > lock', { check: 'true' });
    const follower = await drover.task(undefined, { after: first.id, check: 'true' });
    assert.equal(read(follower.worktree, 'node_modules/a'), 'theirs\n');
    await drover.api.land({ tasks: [first.id, follower.id] });
    assert.deepEqual([drover.ran().length, readdirSync(join(drover.home, 'setup-cache')).length], [3, 1]);
  });

  it('is run again at landing when the base has changed an input', async () => {
    const drover = await project((mark) => [{ run: `${mark('install')}; cp lock x.out`, inputs: 'lock' }]);
    const task = await drover.task(undefined, { check: 'cmp lock x.out' });
    commitFiles(drover.repo, { lock: 'two\n' });
    assert.equal((await landOne(drover, task)).outcome, 'landed');
  });
});

describe('the setup cache', () => {
  const { signal } = new AbortController();
  const output = { paths: ['made'], replaces: [] };
  function worktree(files = {}) {
    const folder = join(scratch('task'), 'repo');
    writeFiles(folder, { README: '', ...files });
    return folder;
  }

  it('drops what was used longest ago to stay within its limit, and refuses what would not fit', async () => {
    const cache = openSetupCache(scratch('home'), 2500);
    const keep = (key, bytes = 1000) => cache.keep(key, worktree({ made: 'x'.repeat(bytes) }), output, signal);
    await keep('a');
    await keep('b');
    await cache.restore('a', worktree(), output, signal);
    await keep('c');
    assert.deepEqual(await Promise.all([...'abc'].map(cache.find)), [output, undefined, output]);
    assert.match((await keep('d', 3000)).refusal, /larger than the whole cache/);
    assert.equal((await cache.use()).bytes, 2000);
  });

  it('finds its worktree’s path across the pieces of a large file, and writes over nothing', async () => {
    const cache = openSetupCache(scratch('home'));
    const folder = worktree();
    writeFiles(folder, { made: `${'x'.repeat(2 ** 20 - 5)}${folder}` });
    assert.match((await cache.keep('a', folder, output, signal)).refusal, /names its own worktree/);
    await cache.keep('b', worktree({ made: 'kept' }), output, signal);
    await assert.rejects(cache.restore('b', worktree({ made: 'mine' }), output, signal), /made is there already/);
  });
});

describe('a large worktree', () => {
  const start = useDrover();

  it('is deleted in the background, unless git will not remove it', async () => {
    const drover = await start({ files: { '.gitignore': 'many\n' } });
    const { id, worktree } = await finished(drover, 'touch work; mkdir many; cd many; seq 1100 | xargs touch');
    git(drover.repo, 'worktree', 'lock', worktree);
    await assert.rejects(drover.api.remove({ task: id }), /locked/);
    assert.equal(readdirSync(join(worktree, 'many')).length, 1100);
    git(drover.repo, 'worktree', 'unlock', worktree);
    await drover.api.remove({ task: id });
    assert.deepEqual([existsSync(worktree), git(drover.repo, 'worktree', 'list').includes(id)], [false, false]);
    await until('the trash to be empty', () => readdirSync(join(drover.home, 'trash')).length === 0);
  });

  it('is flagged for packages and a huge file, which only the user’s landing commits', async () => {
    const drover = await start({ files: { 'old/node_modules/a.js': '' } });
    const run =
      'mkdir -p node_modules/a; touch work node_modules/a/b.js old/node_modules/b.js; truncate -s 51M dump.sql';
    const task = await finished(drover, run, { land: 'auto', check: 'true' });
    assert.match(task.caveats[0], /landing would commit: node_modules\/, dump.sql\./);
    assert.equal(git(drover.repo, 'show', '--format=', '--name-only', task.branch), 'old/node_modules/b.js\nwork');

    writeFiles(task.worktree, { '.gitignore': '*.sql\n' });
    assert.match((await drover.get(task.id)).caveats[0], /would commit: node_modules\/\./);
    const command = user({ repo: drover.repo, home: drover.home, env: drover.env });
    assert.match(await command.ok('list'), /would commit node_modules\//);
    const { code, err } = await command.drover('land', task.id);
    assert.equal(code, 0);
    assert.match(err, /^Landing "Work" commits installed packages or a huge file: node_modules\/\.\n/);
    assert.deepEqual(
      ['node_modules/a/b.js', 'dump.sql'].map((path) => existsSync(join(drover.repo, path))),
      [true, false],
    );
  });
});
