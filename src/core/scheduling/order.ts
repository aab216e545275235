import { DAY_MS, HOUR_MS } from '../../base/time';
import { priorities } from '../task/spec';
import type { Task } from '../task/task';

/** A task gains a level for each hour that it waits, up to `high`, so that `urgent` still goes first after a night. */
const AGEING_STEP_MS = HOUR_MS;
/** After a day even a steady stream of urgent tasks no longer passes it. */
const STARVED_MS = DAY_MS;

function level({ spec, status, stateSinceMs }: Task, nowMs: number): number {
  const dueAtMs = status.state === 'queued' ? status.notBefore?.atMs : undefined;
  const waitedMs = Math.max(0, nowMs - Math.max(stateSinceMs, dueAtMs ?? 0));
  const own = priorities.indexOf(spec.priority);
  const ceiling = priorities.indexOf(waitedMs < STARVED_MS ? 'high' : 'urgent');
  return Math.max(own, Math.min(ceiling, own + Math.floor(waitedMs / AGEING_STEP_MS)));
}

/** Run Now, then tasks that have started, then priority, then age. Ties keep their order. */
export function inStartOrder(tasks: readonly Task[], nowMs: number): Task[] {
  return tasks
    .map((task) => ({ task, lead: task.runNow ? 2 : task.progress ? 1 : 0, level: level(task, nowMs) }))
    .sort((a, b) => b.lead - a.lead || b.level - a.level || a.task.createdAtMs - b.task.createdAtMs)
    .map(({ task }) => task);
}
