import type { Status, Task } from '../../core/task/task';
import { noUsage } from '../../core/task/usage';

/** Short enough to type. A clash, about one in ten million for each thousand stored tasks, is looked for. */
export const TASK_ID_LENGTH = 7;

let lastCreatedAtMs = 0;

export type TaskSeed = Pick<Task, 'id' | 'spec' | 'batch' | 'after' | 'agent' | 'fallbacks' | 'workspace' | 'warning'>;

export function newTask(seed: TaskSeed, status: Status): Task {
  // Age breaks ties in the queue, so tasks made in the same millisecond still need an order.
  lastCreatedAtMs = Math.max(Date.now(), lastCreatedAtMs + 0.001);
  const empty = {
    attempts: 0,
    followUps: [],
    grants: [],
    review: {},
    assumptions: [],
    usage: noUsage,
    requestKeys: [],
  };
  return {
    ...seed,
    ...empty,
    status,
    firstAgents: [seed.agent, ...seed.fallbacks],
    createdAtMs: lastCreatedAtMs,
    stateSinceMs: Date.now(),
  };
}

/** The same task as new, with nothing of what the original has done. */
export function copyOf({ spec, batch, after, firstAgents, workspace }: Task, id: string, status: Status): Task {
  const [agent, ...fallbacks] = firstAgents;
  return newTask(
    { id, spec, batch, after, agent, fallbacks, workspace: { repos: workspace.repos, inventory: [] } },
    status,
  );
}
