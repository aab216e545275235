import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openTaskFiles } from '../../src/store/task-files';
import { dismissUsers, gate, shell, user } from '../cli/drover';
import { open, recordingLogger, sampleTask } from '../store/samples';
import { commitFiles, git, scratch } from '../support/scratch';
import { until } from '../support/until';
import { describeSystem } from './describe-system';

const mounted = [];

/** A new folder with only `size` of room, such as `2m`. */
function smallDisk(size) {
  const folder = scratch('disk');
  execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${size}`, 'tmpfs', folder], { stdio: 'pipe' });
  mounted.push(folder);
  return folder;
}

function unmountAll() {
  for (const folder of mounted.splice(0)) execFileSync('umount', ['-l', folder]);
}

const mounting = {
  needs: 'the right to mount a tmpfs, which root has on Linux',
  probe() {
    smallDisk('1m');
    unmountAll();
  },
};

describeSystem('the store, on a full disk', mounting, () => {
  afterEach(unmountAll);

  it('saves a cancellation, opens again, and carries on when there is room', async () => {
    const home = smallDisk('2m');
    const [store, files] = [
      await open(home),
      await openTaskFiles({ home, logger: recordingLogger(), report: assert.fail }),
    ];
    const summary = 'long '.repeat(2000);
    store.write({ tasks: [sampleTask('a', { state: 'running' })] });
    await store.save();
    await files.writePrivate('a', { env: { KEPT: '1' }, mcpServers: {} });
    assert.throws(() => writeFileSync(join(home, 'filler'), Buffer.alloc(3 << 20)), { code: 'ENOSPC' });

    await assert.rejects(files.writePrivate('a', { env: {}, mcpServers: {} }), { code: 'disk_full' });
    assert.deepEqual(await files.readPrivate('a'), { env: { KEPT: '1' }, mcpServers: {} });
    store.write({ tasks: [sampleTask('a', { state: 'cancelled', summary })] });
    await assert.rejects(store.save(), { code: 'disk_full', message: /is full.*Free some space/ });
    await assert.rejects(store.save(), { code: 'disk_full' });
    await store.close();

    const next = await open(home);
    assert.deepEqual(next.task('a'), sampleTask('a', { state: 'cancelled', summary }));
    next.write({ tasks: [sampleTask('large', { summary: 'x'.repeat(400_000) })] });
    await assert.rejects(next.save(), { code: 'disk_full' });
    rmSync(join(home, 'filler'));
    await next.save();
    await next.close();

    const last = await open(home);
    assert.deepEqual([last.notices, last.task('large').summary.length], [[], 400_000]);
    await last.close();
  });
});

describeSystem('the drover command, on a full disk', mounting, function () {
  this.timeout(120_000);
  afterEach(() => dismissUsers().finally(unmountAll));

  it('does nothing later that it has refused', async () => {
    const disk = smallDisk('40m');
    const { run, drover, ok, json, repo } = user({ home: join(disk, 'home') });
    const [id] = await run(shell('Work', 'touch a'));
    assert.throws(() => writeFileSync(join(disk, 'filler'), Buffer.alloc(40 << 20)), { code: 'ENOSPC' });
    for (const command of ['land', 'remove']) {
      const { code, err } = await drover(command, id);
      assert.deepEqual([code, /is full.*Nothing was changed/.test(err)], [1, true], err);
    }
    rmSync(join(disk, 'filler'));
    await ok('serve', '--until-empty');
    assert.deepEqual([(await json('list'))[0].state, git(repo, 'log', '--format=%s')], ['review', 'Start']);
  });

  it('leaves the checkout as it was when a landing does not fit', async () => {
    const repo = smallDisk('2m');
    git(repo, 'init', '-qb', 'trunk');
    commitFiles(repo, { a: 'old', z: 'old' }, 'Start');
    const { run, drover } = user({ repo });
    const [id] = await run(shell('Work', 'echo new > a; yes | head -c 3000000 > m; echo new > z'));
    assert.equal((await drover('land', id)).code, 1);
    assert.deepEqual([git(repo, 'log', '--format=%s'), git(repo, 'status', '--porcelain')], ['Start', '']);
  });

  it('takes no new work, and still cancels', async () => {
    const disk = smallDisk('40m');
    const { start, drover, ok, json, file } = user({ home: join(disk, 'home') });
    const run = start(['run', file(shell('Long', `echo work > a.txt; ${gate().wait}`))]);
    const [, id] = await run.prints(/ (\w+) Long: started/);
    await until('its output', async () => (await drover('logs', id)).out.includes('at the gate'));
    run.kill('SIGKILL');
    assert.throws(() => writeFileSync(join(disk, 'filler'), Buffer.alloc(40 << 20)), { code: 'ENOSPC' });

    const refused = await drover('run', file(shell('New', 'true')));
    assert.deepEqual([refused.code, /is full/.test(refused.err)], [1, true], refused.err);
    await ok('cancel', id);
    rmSync(join(disk, 'filler'));
    const [{ state, worktree, session }, ...others] = await json('list');
    assert.deepEqual([state, session, others], ['cancelled', undefined, []]);
    assert.equal(readFileSync(join(worktree, 'a.txt'), 'utf8'), 'work\n');
  });
});
