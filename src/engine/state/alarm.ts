import { MINUTE_MS } from '../../base/time';

/** Timers stand still while a laptop sleeps, so a long wait looks at the wall clock again this often. */
const LONGEST_WAIT_MS = MINUTE_MS;

/** One timer, set to a time on the wall clock. It never rings early, nor after its signal has aborted. */
export class Alarm {
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly ring: () => void,
    private readonly signal: AbortSignal,
  ) {}

  /** Replaces the time set before. `undefined` switches it off. */
  set(atMs: number | undefined): void {
    this.#clear();
    if (atMs === undefined || !Number.isFinite(atMs) || this.signal.aborted) return;
    this.signal.addEventListener('abort', this.#clear);
    this.#timer = setTimeout(
      () => {
        if (Date.now() < atMs) return this.set(atMs);
        this.#clear();
        this.ring();
      },
      Math.min(Math.max(0, atMs - Date.now()), LONGEST_WAIT_MS),
    );
  }

  readonly #clear = (): void => {
    clearTimeout(this.#timer);
    this.signal.removeEventListener('abort', this.#clear);
  };
}
