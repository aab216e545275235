import * as z from 'zod';
import { askSchema } from '../question/question';
import type { Stored } from '../stored';
import { usageSchema } from '../task/usage';
import { exitSchema } from './exit';

export const activities = [
  'starting',
  'working',
  'background',
  'retrying',
  'idle',
  'permission',
  'plan',
  'question',
  'dialog',
  'limit',
  'error',
  'exited',
  'unknown',
] as const;
export type Activity = (typeof activities)[number];

/** Why a turn ended badly. `login` and `credit` need a person; `api` is any other error. */
const troubleSchema = z.discriminatedUnion('kind', [
  z.object({
    kind: z.literal('limit'),
    text: z.string(),
    resetsAtMs: z.number().optional(),
    /** The CLI left out the seconds, so the reset may come up to a minute later. */
    rounded: z.boolean().optional(),
    resumesItself: z.boolean(),
  }),
  z.object({ kind: z.enum(['login', 'credit', 'api']), text: z.string() }),
]);
export type Trouble = Stored<typeof troubleSchema>;

/**
 * All that is known of an agent session at one moment. It is a state, not an event, so an engine that was away
 * needs only the latest reading to carry on.
 */
export const readingSchema = z.object({
  activity: z.enum(activities),
  /** What the activity rests on, as a phrase for a tooltip. */
  evidence: z.string(),
  /** No hook has been heard from this session. */
  screenOnly: z.boolean(),
  /** The tool or file at hand, while working. */
  doing: z.string().optional(),
  /**
   * The id of the latest automatic input that the CLI has confirmed: a prompt or init that began, a clear or
   * compaction that finished. From then on, `idle` means that this input's work is over.
   */
  taken: z.string().optional(),
  /** Turns begun in this session, whoever prompted them. */
  turns: z.number(),
  /** The latest turn was cut short from the terminal or by `interrupt`. */
  interrupted: z.boolean(),
  /** The agent's final message in the latest turn. */
  message: z.string().optional(),
  /** What waits for an answer now. */
  asks: z.array(askSchema),
  /** The id to resume by. Absent until the CLI has something to resume, so also just after a clear. */
  conversation: z.string().optional(),
  /** The CLI said that the conversation it was told to resume does not exist. */
  conversationMissing: z.boolean(),
  /** An absolute path. */
  lastEdited: z.string().optional(),
  /** Spent by this session alone: summed across clears, less what a resumed conversation had spent before. */
  usage: usageSchema,
  /** What the whole conversation has cost, from an agent that does not say so again when it is resumed. */
  conversationUsd: z.number().optional(),
  contextPercent: z.number().optional(),
  /** Present while the activity is `limit` or `error`. */
  trouble: troubleSchema.optional(),
  /** Present while the activity is `background`. */
  background: z.object({ shells: z.number(), agents: z.number() }).optional(),
  /** When a person last typed in the terminal. */
  userInputAtMs: z.number().optional(),
  /** Present once the process has ended. */
  exit: exitSchema.optional(),
  /** With `exit`: the activity just before it. `asks`, `trouble` and the rest stay as they were then. */
  beforeExit: z.enum(activities).optional(),
});
export type Reading = Stored<typeof readingSchema>;
