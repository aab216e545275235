import { z } from 'zod';
import { landStrategies } from '../../core/task-spec';
import type { TaskView } from '../../core/task-view';
import { change, environment, task } from '../method';

export const reviewMethods = {
  land: change({
    tasks: z.array(task).min(1),
    strategy: z.enum(landStrategies).optional(),
    message: z.string().optional(),
  }).returns<TaskView[]>(),
  remove: change({ task }).returns<TaskView>(),
  restore: change({ task, environment }).returns<TaskView>(),
};
