// Tasks that belong together: the candidates for one prompt, and a task with those that its agent queued.
import type { Task } from '../task/task';

export type LookUp = (id: string) => Task | undefined;

/** A task's fellow candidates, itself included, in the order in which they were written. */
export const candidatesOf = ({ candidate }: Task, lookUp: LookUp): Task[] =>
  candidate?.of.flatMap((id) => lookUp(id) ?? []) ?? [];

export const awaitsChoice = ({ candidate }: Task): boolean => candidate !== undefined && candidate.choice === undefined;

/** Why a candidate that is not the pick can neither land nor get a pull request. */
export const pickItFirst = ({ id }: Task): string =>
  `It is one of several candidates, so pick it first: \`drover pick ${id}\`.`;

/** Whether it may land or get a pull request. Among candidates only the one that is picked may. */
export const mayGoOnAlone = ({ candidate }: Task): boolean => !candidate || candidate.choice === 'picked';

export const pickedAmong = (task: Task, lookUp: LookUp): Task | undefined =>
  candidatesOf(task, lookUp).find(({ candidate }) => candidate?.choice === 'picked');

export const subtasksOf = ({ subtasks = [] }: Task, lookUp: LookUp): Task[] =>
  subtasks.flatMap((id) => lookUp(id) ?? []);

/** The tasks that share one budget, itself included. */
export function familyOf(task: Task, lookUp: LookUp): Task[] {
  if (task.candidate) return candidatesOf(task, lookUp);
  const parent = (task.parent && lookUp(task.parent.id)) ?? task;
  return [parent, ...subtasksOf(parent, lookUp)];
}

/** What has been spent of a task's budget. */
export const spentUsd = (task: Task, lookUp: LookUp): number =>
  familyOf(task, lookUp).reduce((sum, { usage }) => sum + (usage.costUsd ?? 0), 0);

export const isBudgetSpent = (task: Task, lookUp: LookUp): boolean =>
  task.spec.budgetUsd !== undefined && spentUsd(task, lookUp) >= task.spec.budgetUsd;
