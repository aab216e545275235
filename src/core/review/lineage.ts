import type { Task } from '../task/task';

/** The task has commits of its own that its base has not been given. */
export const hasUnlandedWork = ({ review, spec }: Task): boolean =>
  spec.isolation === 'worktree' && !review.landed && (review.diff?.files ?? 0) > 0;

/**
 * The tasks whose unlanded work a task builds on, however indirectly, each after those that it follows. A removed
 * task is left out, since it need not land first.
 */
export function unlandedPredecessors(task: Task, lookUp: (id: string) => Task | undefined): Task[] {
  const seen = new Set<string>();
  const repos = new Set(task.workspace.repos.map(({ path }) => path));
  const visit = (id: string): Task[] => {
    const predecessor = seen.has(id) ? undefined : lookUp(id);
    seen.add(id);
    if (!predecessor || predecessor.review.landed) return [];
    const shared = predecessor.workspace.repos.some(({ path }) => repos.has(path));
    const counts = shared && hasUnlandedWork(predecessor) && predecessor.shelf !== 'removed';
    return [...predecessor.after.flatMap(visit), ...(counts ? [predecessor] : [])];
  };
  return task.after.flatMap(visit);
}

/** Whether a task that it started from has changed since. */
export const isStale = ({ workspace }: Task, lookUp: (id: string) => Task | undefined): boolean =>
  Object.entries(workspace.followed ?? {}).some(([id, work]) => lookUp(id)?.review.work !== work);

/** Whether it is in review, and the forecast has yet to try every merge of its files as they are. */
export const awaitsForecast = (task: Task): boolean =>
  task.status.state === 'review' &&
  hasUnlandedWork(task) &&
  task.workspace.port !== undefined &&
  task.review.forecastOf !== task.review.tree;
