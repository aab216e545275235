import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Loads now, and returns a function that asks to load again. Loads never overlap and are `restMs` apart, however many
 * are asked for, and one always follows the last request.
 */
export function refresher(load: () => Promise<void>, restMs: number, signal: AbortSignal): () => void {
  let wanted = false;
  let running = false;

  async function run(): Promise<void> {
    running = true;
    while (wanted && !signal.aborted) {
      wanted = false;
      await load();
      await sleep(restMs, undefined, { signal }).catch(() => undefined);
    }
    running = false;
  }

  function refresh(): void {
    wanted = true;
    if (!running) void run();
  }

  refresh();
  return refresh;
}
