import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gate, trace, useDrover } from '../support/engine';
import { held, turn } from '../support/model';
import { isRunning, kill } from '../support/processes';
import { until } from '../support/until';

/** Longer than an engine takes to start, so that time counted wrongly cannot hide in that. */
const SPELL_MS = 1500;

function spell() {
  const endMs = Date.now() + SPELL_MS;
  return until('time to pass', () => Date.now() > endMs);
}

// Each bound is two readings of the clock around what must be counted, so a slow machine cannot break it.
describe('running time, when the engine goes and another comes', () => {
  const start = useDrover();

  /** Starts a command, and stops the engine under it. */
  async function leftRunning() {
    const [drover, pids, door] = [await start(), trace(), gate()];
    const queuedAtMs = Date.now();
    const id = await drover.add({ steps: [{ run: `${pids.add('$PPID')}; ${door.wait}` }] });
    const keeper = Number(await until('the command', () => pids.lines()[0]));
    const runningAtMs = Date.now();
    await drover.stop();
    const counted = async (state) => (await drover.reach(id, state)).results[0].durationMs;
    return { drover, door, keeper, queuedAtMs, runningAtMs, counted };
  }

  it('is all counted for a command that runs on', async () => {
    const { drover, door, runningAtMs, counted } = await leftRunning();
    await spell();
    await drover.start();
    const ranMs = Date.now() - runningAtMs;
    door.open();
    assert.ok((await counted('done')) >= ranMs);
  });

  it('is counted up to the exit of a command that ended meanwhile, and no further', async () => {
    const { drover, door, keeper, queuedAtMs, runningAtMs, counted } = await leftRunning();
    await spell();
    const ranMs = Date.now() - runningAtMs;
    door.open();
    await until('its end', () => !isRunning(keeper));
    await spell();
    await drover.start();
    const countedMs = await counted('done');
    assert.ok(countedMs >= ranMs);
    assert.ok(countedMs <= Date.now() - queuedAtMs - SPELL_MS);
  });

  it('leaves out the time that the machine was off', async () => {
    const { drover, keeper, queuedAtMs, counted } = await leftRunning();
    kill(keeper);
    await spell();
    await drover.start();
    assert.ok((await counted('failed')) <= Date.now() - queuedAtMs - SPELL_MS);
  });

  it('keeps what an agent had used, and leaves out the wait of its finished turn', async () => {
    const [first, last] = [held(), held()];
    const drover = await start({ script: turn(first.reply, last.reply) });
    const queuedAtMs = Date.now();
    const id = await drover.add({ prompt: 'Write a.txt' });
    await until('the turn', () => drover.model.requests.length > 0);
    await spell();
    first.release({ write: { path: 'a.txt', content: 'a' } });
    await until('its tool call', async () =>
      (await drover.api.timeline({ task: id })).some(({ kind }) => kind === 'tool'),
    );
    const { session } = await drover.get(id);
    await drover.stop();
    last.release('Wrote it.');
    const journal = join(drover.home, 'sessions', session.id, 'journal.000001.jsonl');
    await until('the end of its turn', () => readFileSync(journal, 'utf8').includes('"Stop"'));
    await spell();
    await drover.start();
    const [{ durationMs }] = (await drover.reach(id, 'review')).results;
    assert.ok(durationMs >= SPELL_MS);
    assert.ok(durationMs <= Date.now() - queuedAtMs - SPELL_MS);
  });
});
