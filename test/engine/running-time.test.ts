import assert from 'node:assert/strict';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { turn, useFakeDrover } from '../support/fake-engine';

describe('running time, when the engine goes and another comes', () => {
  const start = useFakeDrover();

  /** Starts a command that takes an hour, and stops the engine under it after ten minutes. */
  async function leftRunning() {
    const drover = await start();
    const id = await drover.add({ steps: [{ run: 'sleep 3600' }] });
    await drover.pass(10 * MINUTE_MS);
    await drover.stop();
    const counted = async (state) => (await drover.reach(id, state)).results[0].durationMs;
    return { drover, counted };
  }

  it('is all counted for a command that runs on', async () => {
    const { drover, counted } = await leftRunning();
    await drover.pass(30 * MINUTE_MS);
    await drover.start();
    assert.equal(await counted('done'), HOUR_MS);
  });

  it('is counted up to the exit of a command that ended meanwhile, and no further', async () => {
    const { drover, counted } = await leftRunning();
    await drover.pass(5 * HOUR_MS);
    await drover.start();
    assert.equal(await counted('done'), HOUR_MS);
  });

  it('leaves out the time that the machine was off', async () => {
    const { drover, counted } = await leftRunning();
    await drover.pass(30 * MINUTE_MS);
    drover.processes()[0].killKeeper();
    await drover.pass(5 * HOUR_MS);
    await drover.start();
    assert.ok((await counted('failed')) <= 10 * MINUTE_MS);
  });

  it('keeps what an agent had used, and leaves out the wait of its finished turn', async () => {
    const write = { write: { path: 'a.txt', content: 'a' }, takesMs: 10 * MINUTE_MS };
    const drover = await start({ script: turn(write, { text: 'Wrote it.', takesMs: MINUTE_MS }) });
    const id = await drover.add({ prompt: 'Write a.txt' });
    await drover.until('its tool call', () => drover.read(id, 'a.txt'));
    await drover.stop();
    await drover.pass(5 * HOUR_MS);
    await drover.start();
    const [{ durationMs }] = (await drover.reach(id, 'review')).results;
    assert.equal(Math.round(durationMs / MINUTE_MS), 10);
  });
});
