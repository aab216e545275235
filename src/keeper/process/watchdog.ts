import type { Limits } from '../../engine/ports/sessions';

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Ends a session at its deadline or after a silence. Output does not reset the timer: it checks again when it fires. */
export class Watchdog {
  readonly #expire: (cause: 'deadline' | 'silence') => void;
  #limits: Limits = {};
  #watchers = 0;
  #quietSinceMs = performance.now();
  #timer: NodeJS.Timeout | undefined;

  constructor(expire: (cause: 'deadline' | 'silence') => void) {
    this.#expire = expire;
  }

  limit(limits: Limits): void {
    this.#limits = limits;
    this.#check();
  }

  heard(): void {
    this.#quietSinceMs = performance.now();
  }

  /** Silence does not count until `left` resolves. */
  watchedUntil(left: Promise<void>): void {
    this.#watchers++;
    void left.then(() => {
      this.#watchers--;
      this.heard();
      this.#check();
    });
  }

  #check(): void {
    clearTimeout(this.#timer);
    const { deadlineAtMs = Infinity, silenceMs = Infinity } = this.#limits;
    const toDeadlineMs = deadlineAtMs - Date.now();
    const toSilenceMs = this.#watchers > 0 ? Infinity : this.#quietSinceMs + silenceMs - performance.now();
    const waitMs = Math.min(toDeadlineMs, toSilenceMs);
    if (waitMs <= 0) this.#expire(toDeadlineMs <= 0 ? 'deadline' : 'silence');
    else if (waitMs < Infinity) this.#timer = setTimeout(() => this.#check(), Math.min(waitMs, LONGEST_TIMER_MS));
  }
}
