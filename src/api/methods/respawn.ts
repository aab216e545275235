import { z } from 'zod';
import type { TaskView } from '../../core/task-view';
import { change, task } from '../method';

export const respawnMethods = {
  /** `start` switches respawn on for a live task, with a preset or options as in a task file. `now` begins a cycle. */
  respawn: change({
    task,
    action: z.enum(['start', 'pause', 'resume', 'stop', 'now']),
    options: z.unknown().optional(),
  }).returns<TaskView>(),
};
