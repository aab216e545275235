import * as z from 'zod';
import type { TaskView } from '../../core/task/view';
import { change, task } from '../method';

export const respawnActions = ['start', 'pause', 'resume', 'stop', 'now'] as const;

export const respawnMethods = {
  /** `start` switches respawn on for a live task, with a preset or options as in a task file. `now` begins a cycle. */
  respawn: change({
    task,
    action: z.enum(respawnActions),
    options: z.unknown().optional(),
  }).returns<TaskView>(),
};
