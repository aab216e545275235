import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { planJobs, testFiles } from '../../scripts/test/jobs.js';
import { runFiles, runJobs } from '../../scripts/test/run.js';
import { bareEnvironment, scratch, writeFiles } from '../support/scratch';

const root = join(import.meta.dirname, '../..');
const plan = (...filters) => planJobs(root, testFiles(root, { filters }));

describe('the test runner', () => {
  it('keeps the system suites apart, and runs every other file once', async () => {
    const files = testFiles(root);
    const jobs = await plan();
    assert.deepEqual(jobs.flatMap((job) => job.files).sort(), files);
    assert.ok(files.includes('test/scripts/runner.test.ts') && !files.some((file) => file.startsWith('test/systems/')));
    assert.deepEqual(testFiles(root, { systems: true, filters: ['full-disk'] }), ['test/systems/full-disk.test.ts']);
  });

  it('runs each file either as slow or as not', () => {
    const [usual, slow] = [false, true].map((slow) => testFiles(root, { slow }));
    assert.deepEqual([...usual, ...slow].sort(), testFiles(root));
    assert.ok(slow.includes('test/git/batch.slow.test.ts') && usual.includes('test/git/landing.test.ts'));
  });

  it('starts with the editor, ends with quick jobs, and gives the quick files of a folder one process', async () => {
    const jobs = await plan('test/host/', 'cli/install', 'test/unit/', 'editor/day');
    assert.deepEqual(
      jobs.map(({ name }) => name),
      ['test/editor/day.test.ts', 'test/unit', 'test/cli/install.test.ts', 'test/unit/respawn', 'test/host'],
    );
  });

  it('starts a demonstration early only in a run that lengthens it', async () => {
    const files = testFiles(root, { filters: ['test/user/', 'test/engine/turns', 'cli/run.test'] });
    const first = async (full) => (await planJobs(root, files, { full }))[0].name;
    assert.deepEqual([await first(false), await first(true)], ['test/cli/run.test.ts', 'test/user']);
  });

  it('gets only what the chosen files need', async () => {
    const needs = async (filter) => (await plan(filter)).flatMap((job) => [...job.needs]);
    assert.deepEqual(await needs('test/host/'), []);
    assert.deepEqual(await needs('agents/claude.test'), ['agents']);
    assert.deepEqual(await needs('editor/api'), ['editor', 'agents', 'command']);
    assert.deepEqual(await needs('editor/folders'), ['editor', 'vsix', 'command']);
  });

  it('runs one editor on two cores while other jobs wait, and two once none does', async () => {
    const jobs = ['editor 1', 'editor 2', 'editor 3', 'a', 'b', 'c', 'd'].map((name) => ({
      name,
      needs: new Set(name.split(' ')),
    }));
    const running = new Map();
    const results = runJobs(jobs, 2, ({ name }) => new Promise((resolve) => running.set(name, () => resolve(name))));
    async function finish(...names) {
      for (const name of names) {
        running.get(name)();
        running.delete(name);
        await setImmediate();
      }
      return [...running.keys()];
    }
    assert.deepEqual(await finish(), ['editor 1', 'a', 'b', 'c']);
    assert.deepEqual(await finish('a'), ['editor 1', 'b', 'c', 'd']);
    assert.deepEqual(await finish('b', 'c', 'd'), ['editor 1', 'editor 2']);
    assert.deepEqual(await finish('editor 1'), ['editor 2', 'editor 3']);
    await finish('editor 2', 'editor 3');
    assert.equal((await results).length, jobs.length);
  });

  it('skips a suite that the machine cannot run, with its reason, unless it is required', async () => {
    const folder = scratch();
    writeFiles(folder, {
      'plough.test.mjs': `import { describeSystem } from ${JSON.stringify(join(root, 'test/systems/describe-system.ts'))};
        const probe = () => { throw new Error('no horse'); };
        describeSystem('the plough', { needs: 'a horse', probe }, () => it('ploughs', () => {}));`,
    });
    const run = (maySkip) => runFiles([join(folder, 'plough.test.mjs')], { env: bareEnvironment(), maySkip });
    const [allowed, required] = await Promise.all([run(true), run(false)]);
    assert.deepEqual(
      [allowed.passed, allowed.failed, allowed.skipped],
      [0, 0, ['the plough: needs a horse (no horse)']],
    );
    assert.deepEqual([required.passed, required.failed], [0, 1]);
    assert.match(required.causes, /needs a horse/);
  });

  it('installs a program once when several suites want it at the same time', () => {
    const program = `const { installOnce } = await import('./scripts/programs/sources.js');
      const { mkdir, rm } = await import('node:fs/promises');
      let installs = 0;
      const source = { name: 'shed', command: (folder) => folder, install: (folder) => (installs++, mkdir(folder)) };
      const [folder] = await Promise.all([1, 2, 3].map(() => installOnce('harrow', [source], '')));
      await rm(folder, { recursive: true });
      console.log(installs);`;
    const options = { cwd: root, encoding: 'utf8' };
    assert.equal(spawnSync(process.execPath, ['--input-type=module', '--eval', program], options).stdout, '1\n');
  });

  it('says what to install when it cannot get a program itself', () => {
    const program = `const { fromDebian, installOnce } = await import('./scripts/programs/sources.js');
      const source = { name: 'debian', install: (folder) => fromDebian(folder, 'plough') };
      await installOnce('plough', [source], 'Buy one.').catch(({ message }) => console.log(message));`;
    const options = { cwd: root, env: { PATH: scratch() }, encoding: 'utf8' };
    assert.equal(
      spawnSync(process.execPath, ['--input-type=module', '--eval', program], options).stdout,
      'Could not install plough. Buy one.\n  From debian: There is no apt-get on PATH.\n',
    );
  });
});
