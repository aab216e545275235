import { unlessAborted } from '../../base/scope';
import { MINUTE_MS } from '../../base/time';
import type { Clock } from '../ports/system';

/** Timers stand still while a laptop sleeps, so a long wait looks at the wall clock again this often. */
const LONGEST_WAIT_MS = MINUTE_MS;

/** One timer, set to a time on the wall clock. It never rings early, nor after its signal has aborted. */
export class Alarm {
  #cancel: (() => void) | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly ring: () => void,
    private readonly signal: AbortSignal,
  ) {}

  /** Replaces the time set before. `undefined` switches it off. */
  set(atMs: number | undefined): void {
    const { clock } = this;
    this.#clear();
    if (atMs === undefined || !Number.isFinite(atMs) || this.signal.aborted) return;
    this.signal.addEventListener('abort', this.#clear);
    this.#cancel = clock.setTimer(Math.min(Math.max(0, atMs - clock.now()), LONGEST_WAIT_MS), () => {
      if (clock.now() < atMs) return this.set(atMs);
      this.#clear();
      this.ring();
    });
  }

  setAfter(delayMs: number): void {
    this.set(this.clock.now() + delayMs);
  }

  readonly #clear = (): void => {
    this.#cancel?.();
    this.signal.removeEventListener('abort', this.#clear);
  };
}

/** Rejects as soon as `signal` aborts. */
export const sleep = (clock: Clock, durationMs: number, signal: AbortSignal): Promise<void> =>
  unlessAborted(new Promise((resolve) => new Alarm(clock, resolve, signal).setAfter(durationMs)), signal);
