import { priorities } from '../../core/task/spec';
import type { TaskView } from '../../core/task/view';

type Order = (a: TaskView, b: TaskView) => number;

const oldestFirst: Order = (a, b) => a.createdAtMs - b.createdAtMs;
const longestWaitingFirst: Order = (a, b) => a.stateSinceMs - b.stateSinceMs;
const latestFirst: Order = (a, b) => b.stateSinceMs - a.stateSinceMs;
const rank = (task: TaskView): number => (task.state === 'draft' ? -1 : priorities.indexOf(task.priority));
const nextToStartFirst: Order = (a, b) => rank(b) - rank(a) || oldestFirst(a, b);

/** Tasks are grouped by what they need, in the order in which the tree shows them. */
export const groupKinds = {
  needsYou: { title: 'Needs you', order: longestWaitingFirst },
  running: { title: 'Running', order: oldestFirst },
  queued: { title: 'Queued', order: nextToStartFirst },
  review: { title: 'Review', order: latestFirst },
  finished: { title: 'Finished', order: latestFirst },
  archived: { title: 'Archived', order: latestFirst },
} as const;

export type GroupId = keyof typeof groupKinds;

export interface Group {
  readonly id: GroupId;
  /** The pages shown so far. */
  readonly tasks: readonly TaskView[];
  readonly more: boolean;
  /** Absent when only the store knows. */
  readonly total?: number;
}

export function groupOf(task: TaskView): GroupId {
  if (task.shelf) return 'archived';
  if (task.state === 'waiting' || task.questions > 0) return 'needsYou';
  if (task.state === 'draft' || task.state === 'queued') return 'queued';
  return task.state === 'running' || task.state === 'review' ? task.state : 'finished';
}
