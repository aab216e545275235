// The order in which queued tasks start. The tree sorts by it too, so that it needs no word from the engine as time passes.
import { DAY_MS, HOUR_MS } from '../../base/time';
import { priorities } from '../task/spec';
import type { Task } from '../task/task';

/** A task gains a level for each hour that it waits, up to `high`, so that `urgent` still goes first after a night. */
const AGEING_STEP_MS = HOUR_MS;
/** After a day even a steady stream of urgent tasks no longer passes it. */
const STARVED_MS = DAY_MS;

/** All that the order depends on. */
export interface QueuePlace {
  /** 2 after Run Now, 1 for a task that has started, and else 0. */
  readonly lead: number;
  readonly priority: (typeof priorities)[number];
  readonly waitsSinceMs: number;
  /** With the fraction that keeps the tasks of one file in their order. */
  readonly createdAtMs: number;
}

export const queuePlaceOf = ({ spec, status, stateSinceMs, createdAtMs, runNow, progress }: Task): QueuePlace => ({
  lead: runNow ? 2 : progress ? 1 : 0,
  priority: spec.priority,
  waitsSinceMs: Math.max(stateSinceMs, (status.state === 'queued' ? status.notBefore?.atMs : undefined) ?? 0),
  createdAtMs,
});

function level({ priority, waitsSinceMs }: QueuePlace, nowMs: number): number {
  const waitedMs = Math.max(0, nowMs - waitsSinceMs);
  const own = priorities.indexOf(priority);
  const ceiling = priorities.indexOf(waitedMs < STARVED_MS ? 'high' : 'urgent');
  return Math.max(own, Math.min(ceiling, own + Math.floor(waitedMs / AGEING_STEP_MS)));
}

/** Run Now, then tasks that have started, then priority, then age. */
export const byStartOrder = (a: QueuePlace, b: QueuePlace, nowMs: number): number =>
  b.lead - a.lead || level(b, nowMs) - level(a, nowMs) || a.createdAtMs - b.createdAtMs;
