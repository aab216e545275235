import { setImmediate } from 'node:timers/promises';
import FakeTimers from '@sinonjs/fake-timers';
import { HOUR_MS } from '../../../src/base/time';
import type { Clock } from '../../../src/engine/ports/system';

/** In local time, as is the day that a daily budget covers. */
const EVENING_MS = new Date(2030, 2, 4, 21).getTime();

/**
 * A clock that moves only while a test waits, and then only when nothing else can happen. No fake port does real I/O,
 * so one turn of the event loop runs all that is ready.
 */
export class FakeTime implements Clock {
  readonly #timers = FakeTimers.createClock(EVENING_MS);
  /** Each says whether its wait is over. */
  readonly #waits = new Set<() => unknown>();
  #isDriving = false;

  /** For ports that do real I/O after all: `runOneCall` finishes one waiting call, and says whether there was any. */
  constructor(private readonly runOneCall = undefined) {}

  now = () => this.#timers.now;

  setTimer = (delayMs, ring) => {
    const timer = this.#timers.setTimeout(ring, delayMs);
    return () => this.#timers.clearTimeout(timer);
  };

  /** Lets time pass until `probe` gives something truthy, and returns it. */
  until = (what, probe, timeoutMs = 12 * HOUR_MS) => {
    const endMs = this.now() + timeoutMs;
    const giveUp = async () => {
      throw new Error(`Gave up waiting for ${typeof what === 'function' ? await what() : what}`);
    };
    return new Promise((resolve, reject) => {
      const cancel = this.setTimer(timeoutMs, () => undefined);
      const look = async () => {
        try {
          const value = (await probe()) || (this.now() >= endMs && (await giveUp()));
          if (!value) return;
          resolve(value);
        } catch (error) {
          reject(error);
        }
        cancel();
        this.#waits.delete(look);
      };
      this.#add(look);
    });
  };

  pass = (durationMs) => this.during(new Promise((resolve) => this.setTimer(durationMs, resolve)));

  /** Lets time pass for as long as `work` needs, which may be not at all. */
  async during(work) {
    const wait = () => undefined;
    this.#add(wait);
    try {
      return await work;
    } finally {
      await setImmediate();
      this.#waits.delete(wait);
    }
  }

  #add(wait) {
    this.#waits.add(wait);
    if (!this.#isDriving) void this.#drive();
  }

  async #drive() {
    this.#isDriving = true;
    while (this.#waits.size > 0) {
      const waits = [...this.#waits];
      // Twice, since a call that has ended takes one turn to leave the set.
      await setImmediate();
      await setImmediate();
      for (const look of waits) await look();
      const unchanged = waits.length === this.#waits.size && waits.every((wait) => this.#waits.has(wait));
      if (unchanged && !(this.runOneCall && (await this.runOneCall()))) this.#timers.next();
    }
    this.#isDriving = false;
  }
}
