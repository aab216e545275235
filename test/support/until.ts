import { setTimeout } from 'node:timers/promises';

/** Waits until `probe` gives something truthy, and returns it. */
export async function until(what, probe, timeoutMs = 45_000) {
  const startedAtMs = Date.now();
  for (;;) {
    const value = await probe();
    if (value) return value;
    const waitedMs = Date.now() - startedAtMs;
    if (waitedMs > timeoutMs)
      throw new Error(`Gave up waiting for ${typeof what === 'function' ? await what() : what}`);
    // Asking takes the processor from what is waited for, so a long wait asks less often.
    await setTimeout(Math.min(20 + waitedMs / 20, 100));
  }
}
