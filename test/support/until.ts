import { setTimeout } from 'node:timers/promises';

/** Waits until `probe` gives something truthy, and returns it. */
export async function until(what, probe, timeoutMs = 45_000) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline)
      throw new Error(`Gave up waiting for ${typeof what === 'function' ? await what() : what}`);
    await setTimeout(20);
  }
}
