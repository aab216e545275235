// The tools that Drover offers to agents over MCP. Whatever is not here, no agent can do that way.
import * as z from 'zod';
import { DAY_MS } from '../../base/time';

const MAX_TASKS_A_CALL = 100;

const text = z.string().trim().min(1).max(100_000);
const name = z.string().trim().min(1).max(200);
const task = name.describe("The task's id.");

const subtaskSchema = z.strictObject({
  prompt: text.describe('What to do, in full. The agent that gets it knows nothing of this conversation.'),
  title: name.optional().describe('A short name for the task and its branch.'),
  id: name.optional().describe('A name of your own for this task, to use in "after".'),
  after: z
    .array(name)
    .max(MAX_TASKS_A_CALL)
    .optional()
    .describe(
      'Tasks that must finish first, and whose work this one starts from: by your names for them, or by their ids.',
    ),
});
export type Subtask = z.output<typeof subtaskSchema>;

const chatTaskSchema = subtaskSchema.extend({
  agent: name
    .optional()
    .describe("A built-in agent, such as claude or codex. Leave it out for the repository's default."),
  budget: z
    .number()
    .positive()
    .optional()
    .describe("The most to spend, in US dollars. It cannot exceed the repository's."),
});
export type ChatTask = z.output<typeof chatTaskSchema>;

const tool = <Shape extends z.ZodRawShape>(description: string, shape: Shape, reads = false) => ({
  description,
  input: z.strictObject(shape),
  reads,
});

const common = {
  get_task: tool(
    "Read a task's state and result: its summary, its check, its reviewer's findings and what to look at first.",
    { task },
    true,
  ),
  get_diff: tool(
    "Read a task's changes as a unified diff.",
    { task, offset: z.int().min(0).optional().describe('Where to go on in a long diff.') },
    true,
  ),
  send_follow_up: tool(
    "Send a further message to a task's agent. It cannot answer a question or grant a permission: only the user can.",
    { task, text },
  ),
};

const tasksOf = <Task extends z.ZodType>(each: Task) => ({ tasks: z.array(each).min(1).max(MAX_TASKS_A_CALL) });

/** By who is calling: the user's own chat agent, or the agent of a task. */
export const tools = {
  chat: {
    queue_tasks: tool(
      "Queue coding tasks in this repository. Each runs unattended in a git worktree of its own, with the repository's defaults. They may be stored as drafts, for the user to start.",
      tasksOf(chatTaskSchema),
    ),
    list_tasks: tool("List this repository's tasks, the latest change first.", {}, true),
    ...common,
  },
  task: {
    queue_tasks: tool(
      'Queue further tasks, each for an agent of its own. They start from your work once you have finished, so do not wait for them. Repeating a call queues nothing twice.',
      tasksOf(subtaskSchema),
    ),
    list_tasks: tool('List your own task and those that were queued with it.', {}, true),
    ...common,
  },
};

export type CallerKind = keyof typeof tools;

/** What a tool call gives back. A refusal is an answer too, which the model should read. */
export const toolResultSchema = z.object({ text: z.string(), isError: z.boolean().optional() });
export type ToolResult = z.output<typeof toolResultSchema>;

/** The MCP server's name in a task's session. It differs from what a user would call `drover mcp`, so both can be there. */
export const TASK_SERVER = 'drover_tasks';
/** While no engine runs, a call waits for one. */
export const TOOL_WAIT_MS = DAY_MS;
/** The hook channel by which that server reaches the engine. */
export const TOOL_CHANNEL = 'tool';
export const toolCallSchema = z.object({ tool: z.string(), args: z.unknown(), key: z.string().max(100) });
export type ToolCall = z.output<typeof toolCallSchema>;

export const delegationGuidance = (limit: number): string =>
  `You may hand parts of this task to other agents: queue up to ${limit} further tasks with the tool queue_tasks of the MCP server ${TASK_SERVER}. ` +
  'They start from your work after you have finished, so do not wait for them, and do not do their work yourself.';
