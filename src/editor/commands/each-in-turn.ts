import { DroverError, hasCode, messageOf } from '../../base/errors';
import type { TaskView } from '../../core/task/view';

/** Runs on each task, going on after an error and stopping at a cancel. The errors are thrown together at the end. */
export async function eachInTurn(
  tasks: readonly TaskView[],
  run: (id: string, task: TaskView) => Promise<unknown>,
): Promise<void> {
  const errors: unknown[] = [];
  for (const task of tasks) {
    try {
      await run(task.id, task);
    } catch (error) {
      if (hasCode(error, 'cancelled')) break;
      errors.push(error);
    }
  }
  if (errors.length === 1) throw errors[0];
  if (errors.length > 1)
    throw new DroverError(
      'several_refused',
      `${errors.length} of ${tasks.length} tasks refused. ${errors.map(messageOf).join(' ')}`,
    );
}
