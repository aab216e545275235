import type { Settings } from '../settings';
import type { QueueReason, Task } from '../task/task';

/** An account that is at its usage limit, or needs a person. */
export interface AccountHold {
  readonly account: string;
  readonly text: string;
  readonly untilMs?: number;
}

export interface Queue {
  /** Every unfinished task, in the order of creation. */
  readonly tasks: readonly Task[];
  /** Finds a task that one of them follows. */
  readonly lookUp: (id: string) => Task | undefined;
  readonly nowMs: number;
  readonly paused: boolean;
  readonly diskFull: boolean;
  readonly settings: Pick<Settings, 'concurrency' | 'agentConcurrency' | 'dailyBudget'>;
  readonly spentTodayUsd: number;
  /** When the daily budget starts afresh. */
  readonly dayEndsAtMs: number;
  readonly holds: readonly AccountHold[];
}

/** Why a queued task does not start. */
export interface QueueWait {
  readonly reason: QueueReason;
  readonly detail: string;
  /** It is behind a task that cannot finish without a person. */
  readonly blocked?: boolean;
  readonly startsAtMs?: number;
}
