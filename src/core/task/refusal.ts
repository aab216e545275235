import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { isLanding } from './lifecycle';
import type { Task } from './task';

export const UNTIL_IT_ENDS = 'Wait until it has ended, or cancel it.';

/** A call that does not fit the task's state. */
export const refusal = (verb: string, { spec, status, shelf }: Task, advice: string): DroverError => {
  const state = isLanding(status) ? 'landing' : status.state === 'review' ? 'in review' : status.state;
  const standing = shelf === 'removed' ? 'has been removed' : `is ${state}`;
  return new DroverError('wrong_state', `Cannot ${verb} "${oneLine(spec.title)}": it ${standing}. ${advice}`);
};
