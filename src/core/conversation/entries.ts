import * as z from 'zod';
import type { Stored } from '../stored';

const editSchema = z.object({
  /** An absolute path. */
  path: z.string(),
  /** Lines that start with `+`, `-`, a space or `@@`, as `diffOf` in `diff.ts` makes them. */
  diff: z.string(),
  /** The first line that changed, counted from 1, if that is known. */
  line: z.number().optional(),
});
export type Edit = Stored<typeof editSchema>;

const todoSchema = z.object({ text: z.string(), status: z.enum(['pending', 'in_progress', 'completed']) });
export type Todo = Stored<typeof todoSchema>;

const stamp = {
  /** Unique in its session, and the same whichever engine reads it. */
  id: z.string(),
  /** By the clock of the machine that the session is on. An entry keeps the time that it first came with. */
  atMs: z.number(),
};

/** One thing that an agent said or did. `FollowRequest.onEntries` says how to give them. */
export const agentEntrySchema = z.discriminatedUnion('kind', [
  /** A `reply` and a `thought` are Markdown. A `notice` is the program's own word, such as an error or a compaction. */
  z.object({ ...stamp, kind: z.enum(['prompt', 'reply', 'thought', 'notice']), text: z.string() }),
  z.object({
    ...stamp,
    kind: z.literal('tool'),
    /** One line, such as `Run npm test`. */
    text: z.string().optional(),
    status: z.enum(['running', 'done', 'failed']).optional(),
    /** The whole command or arguments, where `text` leaves some out. */
    input: z.string().optional(),
    output: z.string().optional(),
    edits: z.array(editSchema).optional(),
  }),
  /** The whole list as it now stands. With a new id for each change, each version stays in its place. */
  z.object({ ...stamp, kind: z.literal('todos'), todos: z.array(todoSchema) }),
]);
export type AgentEntry = Stored<typeof agentEntrySchema>;
