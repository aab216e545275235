import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import { scratch } from '../support/scratch';
import { anything, closeWithSnapshot, ids, open, sampleTask } from './samples';

const writer = ['--import=tsx', join(import.meta.dirname, 'writer.ts')];

async function assertHolds(home, acknowledged) {
  const store = await open(home);
  const round = store.value('round', anything);
  assert.deepEqual(store.notices, []);
  assert.ok(round >= acknowledged, `round ${acknowledged} was acknowledged, and ${round} is stored`);
  assert.deepEqual([store.lastSeq, store.tasks({ idPrefix: 't' }).length], [round, round]);
  assert.equal(store.task('latest').summary, `${round} `.repeat(5000));
  await store.close();
}

describe('the store, when killed', () => {
  it('keeps all that it acknowledged, and no half of a write', async function () {
    this.timeout(600_000);
    const home = scratch('home');
    const numRuns = process.env.DROVER_TEST_FULL ? 150 : 8;
    for (const delayMs of fc.sample(fc.noBias(fc.nat(150)), { seed: 11, numRuns })) {
      const child = spawn(process.execPath, [...writer, home, 'kill'], { stdio: ['ignore', 'pipe', 'inherit'] });
      let acknowledged = 0;
      const lines = createInterface(child.stdout).on('line', (line) => (acknowledged = Math.max(acknowledged, +line)));
      await once(lines, 'line');
      await setTimeout(delayMs);
      child.kill('SIGKILL');
      await once(child, 'close');
      await assertHolds(home, acknowledged);
    }
    assert.deepEqual(
      readdirSync(join(home, 'store')).filter((name) => /unfinished|damaged/.test(name)),
      [],
    );
  });

  it('acknowledges nothing once another process has opened it', async () => {
    const home = scratch('home');
    let told = false;
    const first = await open(home, { displaced: () => (told = true) });
    const second = await open(home);
    second.write({ tasks: [sampleTask('second')] });
    await second.save();
    first.write({ tasks: [sampleTask('first')] });
    await assert.rejects(first.save(), { code: 'store_displaced' });
    await closeWithSnapshot(first);
    await second.close();

    const third = await open(home);
    assert.deepEqual([told, ids(third.tasks({}))], [true, ['second']]);
    await third.close();
  });
});

describe('the store, out of space', () => {
  it('reports a limit on file size as a full disk, and keeps all that it acknowledged', async () => {
    const home = scratch('home');
    const limited = ['-c', 'ulimit -f 1000; exec "$@"', 'sh', process.execPath, ...writer, home, 'fill'];
    const lines = spawnSync('sh', limited, { encoding: 'utf8' }).stdout.trim().split('\n');
    assert.equal(lines.at(-1), 'disk_full');
    await assertHolds(home, Number(lines.at(-2)));
  });
});
