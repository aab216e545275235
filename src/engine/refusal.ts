import { DroverError } from '../core/errors';
import type { Task } from '../core/task';
import { oneLine } from '../core/text';

/** A call that does not fit the task's state. */
export const refusal = (verb: string, { spec, status, shelf }: Task, advice: string): DroverError => {
  const standing =
    shelf === 'removed' ? 'has been removed' : `is ${status.state === 'review' ? 'in review' : status.state}`;
  return new DroverError('wrong_state', `Cannot ${verb} "${oneLine(spec.title)}": it ${standing}. ${advice}`);
};
