import type { Task } from '../task/task';

export type LookUp = (id: string) => Task | undefined;

/** What has been spent of a task's budget. */
export const spentUsd = (task: Task, _lookUp: LookUp): number => task.usage.costUsd ?? 0;

export const isBudgetSpent = (task: Task, lookUp: LookUp): boolean =>
  task.spec.budgetUsd !== undefined && spentUsd(task, lookUp) >= task.spec.budgetUsd;
