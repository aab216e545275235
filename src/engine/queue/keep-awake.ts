import { Scope } from '../../base/scope';
import type { Task } from '../../core/task/task';
import type { OverviewParts } from '../handlers/parts';
import { isAtWork, willStart } from './workload';

/** Holds off sleep while tasks run, and also while they wait for something that passes by itself, such as a limit. */
export function keepAwakeWhileBusy({ ledger, views, system, settings }: OverviewParts, signal: AbortSignal): void {
  let hold: Scope | undefined;

  const answersItself = ({ id, status }: Task): boolean =>
    status.state === 'waiting' &&
    ledger.store.questions({ task: id }).some(({ state, deadline }) => state === 'open' && deadline);

  function isBusy(): boolean {
    const active = ledger.active();
    if (active.some(isAtWork) || active.some(answersItself)) return true;
    if (!active.some((task) => willStart(task, ledger))) return false;
    const { paused, dispatching } = views.queue();
    return dispatching && !paused;
  }

  function update(): void {
    if (settings().keepAwake && isBusy()) {
      if (!hold) system.keepAwake((hold = new Scope(signal)).signal);
    } else {
      hold?.end();
      hold = undefined;
    }
  }

  ledger.changes.add(update, signal);
  // The engine is still being put together, so it cannot yet be asked about the queue.
  ledger.touch(undefined);
}
