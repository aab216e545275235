import * as z from 'zod';
import type { ToolResult } from '../../core/opinions/tools';
import type { Compared } from '../../core/opinions/wording';
import type { TaskView } from '../../core/task/view';
import { absolutePath, change, environment, query, task } from '../method';

const name = z.string().trim().min(1).max(4096);

export const opinionMethods = {
  /**
   * Starts an agent's review of a task that is in review, on its files as they are. The agent is the task's reviewer from
   * then on. What is left out is as its reviewer had it.
   */
  reviewWithAgent: change({
    task,
    agent: name.optional(),
    model: name.optional(),
    rounds: z.int().min(0).max(20).optional(),
    instructions: z.string().trim().min(1).max(20_000).optional(),
    environment,
  }).returns<TaskView>(),

  /** A task and its fellow candidates, the best first. */
  compare: query({ task }).returns<Compared[]>(),
  /** Chooses a candidate, and discards the others. One of those can be picked instead, once it has been restored. */
  pick: change({ task }).returns<TaskView>(),

  /**
   * One call of an MCP tool, for an agent in `folder`. It is a task's agent if `task` says so, or if the folder is in a
   * task's worktree, and else the user's own. The engine decides by that what it may do and see.
   */
  callTool: change({
    folder: absolutePath,
    task: task.optional(),
    tool: z.string().max(200),
    args: z.unknown().default({}),
    environment,
  }).returns<ToolResult>(),
};
