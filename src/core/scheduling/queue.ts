import * as z from 'zod';
import { awaitsChoice } from '../opinions/family';
import type { Settings } from '../settings';
import type { Stored } from '../stored';
import { isInteractive, type QueueReason, type Task } from '../task/task';

/** An account that is at its usage limit, or needs a person. */
export const holdSchema = z.object({
  account: z.string(),
  agent: z.string(),
  text: z.string(),
  /** When the limit resets. Work that succeeds after this lifts the hold. */
  resetsAtMs: z.number().optional(),
  /** When one task may start, as a probe. Absent when only the user can release the hold. */
  untilMs: z.number().optional(),
  /** The task whose CLI is waiting out the limit by itself. */
  probe: z.string().optional(),
  /** The hold lasts for as long as this question is open. */
  question: z.string().optional(),
  /** Limits met in a row. */
  strikes: z.number(),
});
export type Hold = Stored<typeof holdSchema>;

export interface Queue {
  /** Every unfinished task, in the order of creation. */
  readonly tasks: readonly Task[];
  /** Finds a task that one of them follows. */
  readonly lookUp: (id: string) => Task | undefined;
  readonly nowMs: number;
  readonly paused: boolean;
  readonly diskFull: boolean;
  readonly settings: Pick<Settings, 'concurrency' | 'agentConcurrency' | 'dailyBudget' | 'executors'>;
  readonly spentTodayUsd: number;
  /** When the daily budget starts afresh. */
  readonly dayEndsAtMs: number;
  readonly holds: readonly Hold[];
}

/** Why a queued task does not start. */
export interface QueueWait {
  readonly reason: QueueReason;
  readonly detail: string;
  /** It is behind a task that cannot finish without a person. */
  readonly blocked?: boolean;
  readonly startsAtMs?: number;
}

/** An interactive session does not count: it can stay open for days, and someone is there when it matters. */
export const runsUnattended = (task: Task): boolean => task.status.state === 'running' && !isInteractive(task);

/** Whether it is queued and needs nothing from a person or another task. A schedule's next firing does not count. */
export function willStart({ status, after }: Task, lookUp: Queue['lookUp'], nowMs: number): boolean {
  if (status.state !== 'queued') return false;
  if (status.notBefore?.reason === 'time' && status.notBefore.atMs > nowMs) return false;
  return after
    .map((id) => lookUp(id))
    .every((earlier) => earlier && ['review', 'done'].includes(earlier.status.state) && !awaitsChoice(earlier));
}
