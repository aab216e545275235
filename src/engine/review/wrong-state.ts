import { DroverError } from '../../core/errors';
import { isLanding } from '../../core/lifecycle';
import type { Task } from '../../core/task';

export const wrongState = ({ spec, status }: Task, verb: string): DroverError =>
  new DroverError(
    'wrong_state',
    `"${spec.title}" is ${isLanding(status) ? 'landing' : status.state === 'review' ? 'in review' : status.state}, so it cannot be ${verb}.`,
  );
