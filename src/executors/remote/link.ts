import { setTimeout as delay } from 'node:timers/promises';
import { DroverError, hasCode, messageOf } from '../../base/errors';
import { Listeners } from '../../base/listeners';
import { Scope, scoped, unlessAborted } from '../../base/scope';
import type { OutOfReach } from '../../core/task/placement';
import type { Connection } from './connection';

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 15_000;
/** A try that has gone on for this long is reported as trouble, though it may yet succeed. */
const SLOW_TRY_MS = 12_000;

export const pauseAfter = (failures: number): number => Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** failures);

/** How one caller would connect. Callers differ in their environments, and whoever needs a connection first makes it. */
export interface Dialler {
  open(signal: AbortSignal): Promise<Connection>;
  howGone(signal: AbortSignal): Promise<string | undefined>;
}

/** The way to one host or pod: a connection that is made again, with back-off, for as long as somebody waits for it. */
export class Link {
  readonly #scope: Scope;
  readonly #troubles = new Listeners<OutOfReach>(() => undefined);
  #connection: Connection | undefined;
  #trying: Promise<Connection> | undefined;
  #trouble: OutOfReach | undefined;
  #failures = 0;
  #nextTryAtMs = 0;

  constructor(signal: AbortSignal) {
    this.#scope = new Scope(signal);
  }

  /** One try, unless there is a connection. Rejects with `out_of_reach` or `place_gone`. */
  tryOnce(dialler: Dialler): Promise<Connection> {
    if (this.#connection?.closed.aborted === false) return Promise.resolve(this.#connection);
    return (this.#trying ??= this.#try(dialler).finally(() => (this.#trying = undefined)));
  }

  /** Waits for as long as it takes, and says meanwhile what the trouble is. Rejects with `place_gone`. */
  reach(dialler: Dialler, onTrouble: (trouble: OutOfReach) => void, parent: AbortSignal): Promise<Connection> {
    return scoped(parent, async ({ signal }) => {
      this.#troubles.add(onTrouble, signal);
      if (this.#trouble) onTrouble(this.#trouble);
      for (;;) {
        const pauseMs = Math.min(LONGEST_PAUSE_MS, this.#nextTryAtMs - Date.now());
        if (pauseMs > 0) await delay(pauseMs, undefined, { signal }).catch(() => undefined);
        signal.throwIfAborted();
        try {
          return await unlessAborted(this.tryOnce(dialler), signal);
        } catch (error) {
          if (!hasCode(error, 'out_of_reach')) throw error;
        }
      }
    });
  }

  close(): void {
    this.#scope.end(new DroverError('place_gone', 'its pod was deleted'));
  }

  async #try(dialler: Dialler): Promise<Connection> {
    const { signal } = this.#scope;
    const sinceMs = Date.now();
    const slow = setTimeout(() => this.#report(sinceMs, this.#trouble?.reason ?? 'it does not answer'), SLOW_TRY_MS);
    try {
      const connection = (this.#connection = await dialler.open(signal));
      [this.#trouble, this.#failures, this.#nextTryAtMs] = [undefined, 0, 0];
      connection.closed.addEventListener('abort', () => {
        if (connection.wentSilent) this.#report(Date.now(), messageOf(connection.closed.reason));
      });
      return connection;
    } catch (error) {
      signal.throwIfAborted();
      const how = await dialler.howGone(signal);
      if (how !== undefined) throw new DroverError('place_gone', how);
      this.#nextTryAtMs = Date.now() + pauseAfter(this.#failures++);
      this.#report(sinceMs, messageOf(error));
      throw hasCode(error, 'out_of_reach') ? error : new DroverError('out_of_reach', messageOf(error));
    } finally {
      clearTimeout(slow);
    }
  }

  #report(sinceMs: number, reason: string): void {
    this.#trouble = { sinceMs: this.#trouble?.sinceMs ?? sinceMs, reason };
    this.#troubles.tell(this.#trouble);
  }
}
