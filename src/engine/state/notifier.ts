import { Listeners } from '../../base/listeners';
import { scoped, unlessAborted } from '../../base/scope';
import type { Clock } from '../ports/system';
import { Alarm } from './alarm';

/**
 * Says that something has changed, to whoever waits for that. A task's id stands for the task, its sessions and its
 * questions; `undefined` stands for anything else, such as a setting or the queue.
 */
export class Notifier {
  readonly #listeners: Listeners<string | undefined>;
  readonly #pending = new Set<string | undefined>();

  constructor(
    private readonly clock: Clock,
    logFault: (error: unknown) => void,
  ) {
    this.#listeners = new Listeners(logFault);
  }

  /**
   * The ledger calls this for all that it stores, so other parts call it only for what they keep in memory. Listeners
   * hear once the caller has reached its next `await`, so they never see a change half made.
   */
  changed(task: string | undefined): void {
    if (this.#pending.size === 0) {
      queueMicrotask(() => {
        const tasks = [...this.#pending];
        this.#pending.clear();
        for (const each of tasks) this.#listeners.tell(each);
      });
    }
    this.#pending.add(task);
  }

  listen(listener: (task: string | undefined) => void, signal: AbortSignal): void {
    this.#listeners.add(listener, signal);
  }

  /** Resolves at the next change to the task or the queue, or at `atMs`. With no `task`, any change will do. */
  next(task: string | undefined, signal: AbortSignal, atMs?: number): Promise<void> {
    return scoped(signal, (scope) => {
      const next = new Promise<void>((resolve) => {
        this.listen((changed) => (!task || !changed || changed === task) && resolve(), scope.signal);
        new Alarm(this.clock, resolve, scope.signal).set(atMs);
      });
      return unlessAborted(next, signal);
    });
  }
}
