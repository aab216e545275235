import { Cron } from 'croner';
import { HOUR_MS } from '../../base/time';
import type { RetryPolicy, Schedule, TaskSpec } from '../task/spec';
import type { Status, Task } from '../task/task';

/** Growth stops here, or the twelfth exponential attempt would come the next day. A longer `delay` is still kept. */
const MAX_BACKOFF_MS = 6 * HOUR_MS;

/** The wait before the next attempt, after `failedAttempts` (at least 1) have failed. */
export function retryDelayMs({ delayMs, backoff }: RetryPolicy, failedAttempts: number): number {
  const factor = { fixed: 1, linear: failedAttempts, exponential: 2 ** (failedAttempts - 1) }[backoff];
  return Math.max(delayMs, Math.min(delayMs * factor, MAX_BACKOFF_MS));
}

/** The first firing later than `afterMs`. Callers pass the present time, so missed firings count as one. */
export function nextFiring(schedule: Schedule, afterMs: number): number | undefined {
  if (schedule.kind === 'once') return schedule.atMs > afterMs ? schedule.atMs : undefined;
  return new Cron(schedule.expression, { timezone: schedule.zone }).nextRun(new Date(afterMs))?.getTime();
}

/** When a task that was stopped before its time would have started. One that has run has passed its schedule on. */
export const missedStartMs = (
  { attempts, spec }: Pick<Task, 'attempts' | 'spec'>,
  nowMs: number,
): number | undefined => (attempts === 0 && spec.schedule ? nextFiring(spec.schedule, nowMs) : undefined);

/** The status of a task that joins the queue. */
export function queuedStatus({ schedule }: TaskSpec, nowMs: number): Status {
  const atMs = schedule?.kind === 'cron' ? nextFiring(schedule, nowMs) : schedule?.atMs;
  return { state: 'queued', notBefore: atMs === undefined ? undefined : { atMs, reason: 'time' } };
}
