import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { installedFolders } from '../../src/core/workspace/installed';
import { useDrover } from '../support/engine';
import { commitFiles, git, scratch, writeFiles } from '../support/scratch';
import { changedPaths, configured, finished, landOne, read, running } from './repositories';

const INSTALL = [
  'mkdir -p node_modules/a env/lib tests',
  'touch node_modules/a/index.js env/pyvenv.cfg tests/data.bin',
  'echo installed >> package-lock.json',
  'echo new > uv.lock',
  'rm -f stale.txt',
].join(' && ');
const project = (setup = INSTALL) => ({ 'package-lock.json': 'v1\n', 'stale.txt': 'x', ...configured({ setup }) });
const landedPaths = (repo) => git(repo, 'show', '--format=', '--name-only', 'trunk').split('\n');

describe('what setup and copy put in a worktree', () => {
  const start = useDrover();

  it('is in no diff and does not land, even if the task commits it or adds to its packages', async () => {
    const drover = await start({ files: project() });
    const idle = await drover.reach(await drover.add(running('true')), 'done');
    assert.match((await drover.decisions(idle.id)).join(), /setup wrote it: env\/, node_modules\/, package-lock/);

    const work = 'touch tests/new.js node_modules/b.js env/lib/c.pyc && git add -A && git commit -qm All';
    const task = await finished(drover, work, {
      check: 'test -e node_modules/b.js && grep installed package-lock.json',
    });
    assert.deepEqual([await changedPaths(drover, task), task.check], [['tests/new.js'], 'passed']);
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    assert.deepEqual(landedPaths(drover.repo), ['tests/new.js']);
  });

  it('counts once the task changes a file of it, also after the worktree is built again', async () => {
    const drover = await start({ files: project() });
    const task = await finished(drover, 'echo left-pad >> package-lock.json; echo more >> uv.lock');
    assert.deepEqual(await changedPaths(drover, task), ['package-lock.json', 'uv.lock']);
    await drover.api.remove({ task: task.id });
    await drover.api.restore({ task: task.id });
    assert.equal((await landOne(drover, task)).outcome, 'landed');
    assert.deepEqual(landedPaths(drover.repo), ['package-lock.json', 'uv.lock']);
    assert.equal(read(drover.repo, 'package-lock.json'), 'v1\ninstalled\nleft-pad\n');
  });

  it('makes way for a base that has changed the same files, and takes nothing out of that base', async () => {
    const drover = await start({ files: project() });
    const task = await finished(drover, 'touch work', { check: 'grep installed package-lock.json' });
    const theirs = { 'package-lock.json': 'v2\n', 'uv.lock': 'theirs\n', 'node_modules/a/index.js': 'patched' };
    commitFiles(drover.repo, theirs);
    const landed = await landOne(drover, task);
    assert.equal(landed.outcome, 'landed', landed.detail);
    assert.deepEqual(landedPaths(drover.repo), ['work']);
  });

  it('stays out when setup fails first, and when the task changes what git ignores', async () => {
    const flag = join(scratch(), 'tried');
    const setup = `test -e ${flag} || { touch ${flag} half; exit 1; }; mkdir dist node_modules; touch dist/a dist/b node_modules/c`;
    const drover = await start({ files: { ...project(setup), '.gitignore': 'dist\n' } });
    const id = await drover.add(running('echo node_modules > .gitignore; echo mine > dist/b'));
    await drover.reach(id, 'failed');
    await drover.api.retry({ task: id });
    assert.deepEqual(await changedPaths(drover, await drover.reach(id, 'review')), ['.gitignore', 'dist/b']);
  });

  it('includes every copy, however many there are', async () => {
    const drover = await start({ files: configured({ copy: ['data'] }) });
    writeFiles(drover.repo, Object.fromEntries(Array.from({ length: 250 }, (_, index) => [`data/${index}`, 'x'])));
    const task = await finished(drover, 'touch data/mine');
    assert.ok(existsSync(join(task.worktree, 'data/249')));
    assert.deepEqual(await changedPaths(drover, task), ['data/mine']);
  });

  it('is known by folder where a tool owns the folder', () => {
    const paths = ['a/node_modules/b/node_modules/c', 'py/pyvenv.cfg', 'target/CACHEDIR.TAG', 'src/vendor', 'src/x.ts'];
    assert.deepEqual(installedFolders(paths), ['a/node_modules/', 'py/', 'target/']);
  });
});
