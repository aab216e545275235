import * as z from 'zod';
import { head, oneLine, plainText, tail } from '../../base/text';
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

/** As Drover keeps it, where its id starts with its session's. */
export type KeptEntry = AgentEntry & { readonly session: string };

/** An entry with a later one of the same id taken in. */
export function updated<Entry extends AgentEntry>(earlier: Entry | undefined, later: Entry): Entry {
  if (earlier?.kind !== later.kind) return later;
  const given = Object.entries(later).filter(([, value]) => value !== undefined);
  return { ...earlier, ...Object.fromEntries(given), atMs: earlier.atMs };
}

/** The largest prompt fits whole. A night of tool calls at these sizes still fits in a task's files. */
const MOST = { words: 256 << 10, title: 300, input: 8000, output: 16_000, diff: 16_000, items: 100 };

/** A command says most at its start and at its end. */
const bothEnds = (text: string, max: number): string =>
  text.length <= max
    ? text
    : `${head(text, max / 2)}\n[${text.length - max} characters left out]\n${tail(text, max / 2)}`;

/** An entry that is fit to keep. Texts are masked first, since a cut could fall inside a secret. */
export function fitToKeep(entry: AgentEntry, mask: (text: string) => string): AgentEntry {
  const clean = (text: string) => mask(plainText(text));
  if (entry.kind === 'todos') {
    const todos = entry.todos.slice(0, MOST.items);
    return { ...entry, todos: todos.map(({ text, status }) => ({ status, text: oneLine(clean(text), MOST.title) })) };
  }
  if (entry.kind !== 'tool') return { ...entry, text: head(clean(entry.text), MOST.words) };
  const { text, input, output, edits } = entry;
  const whole = text && clean(text);
  const title = whole && oneLine(whole, MOST.title);
  const all = input ? clean(input) : title === whole?.trim() ? undefined : whole;
  return {
    ...entry,
    text: title,
    input: all && head(all, MOST.input),
    output: output && bothEnds(clean(output), MOST.output),
    edits: edits
      ?.slice(0, MOST.items)
      .map(({ path, diff, line }) => ({ path: clean(path), diff: head(clean(diff), MOST.diff), line })),
  };
}
