import { folded } from '../../base/text';
import { flagsOf } from '../../core/report/report';
import type { TaskView } from '../../core/task/view';

/** Whether a search finds a task: by its id, or by words that its row or its tooltip can show. */
export function mentions(task: TaskView, search: string): boolean {
  const { id, title, detail, warning, permission, summary, description } = task;
  const wanted = folded(search);
  const texts = [title, detail, warning, permission, description ?? summary, ...flagsOf(task)];
  return id === wanted || texts.some((text) => text !== undefined && folded(text).includes(wanted));
}
