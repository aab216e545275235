import { describe, withEntry, type HistoryEntry } from '../../core/review/description';
import type { Task } from '../../core/task/task';
import type { Change } from './change';
import { stored, type Values } from './values';

/** Adds to the history of a task's files, and describes the task from it. With no `entry`, it only describes. */
export function historyChange(
  values: Values,
  task: Task,
  entry?: HistoryEntry,
  before = historyOf(values, task),
): Change {
  const history = entry ? withEntry(before, entry) : before;
  return { values: stored.history(task.id).set(history), task: { description: describe(history) } };
}

/** Release 0.1.0 kept no history, so for its tasks the summary is the first account. */
export function historyOf(
  values: Values,
  { id, description, summary, review, progress }: Task,
): readonly HistoryEntry[] {
  const { checkpoints: checkpoint = 0, tree = '', checkpointed = tree, diff } = review;
  const hasWork = !description && summary && diff?.files && progress?.conversations.length;
  return values.get(stored.history(id)) ?? (hasWork ? [{ checkpoint, tree: checkpointed, account: summary }] : []);
}
