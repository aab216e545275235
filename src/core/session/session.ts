import * as z from 'zod';
import type { Stored } from '../stored';
import { usageSchema } from '../task/usage';
import { exitSchema, type Exit } from './exit';
import { activities, readingSchema } from './reading';

/** One process in a pseudo-terminal. */
const sessionViewSchema = z.object({
  id: z.string(),
  task: z.string(),
  attempt: z.number(),
  kind: z.enum(['agent', 'run', 'setup', 'check', 'teardown', 'script', 'shell']),
  /** The agent's name, or the command. */
  label: z.string(),
  /** A script's name in the repository's settings. */
  name: z.string().optional(),
  /** A session that the user opened is never typed in or ended for being idle. */
  owner: z.enum(['task', 'user']),
  startedAtMs: z.number(),
  activity: z.enum(activities),
  activitySinceMs: z.number(),
  evidence: z.string(),
  screenOnly: z.boolean().optional(),
  /** Its agent speaks a protocol and draws nothing, so its conversation is all that there is to watch. */
  screenless: z.boolean().optional(),
  doing: z.string().optional(),
  contextPercent: z.number().optional(),
  usage: usageSchema.optional(),
  endedAtMs: z.number().optional(),
  exit: exitSchema.optional(),
});
export type SessionView = Stored<typeof sessionViewSchema>;

/** How far a session's journal has been read, and what the detector made of it up to there. */
const bookmarkSchema = z.object({
  cursor: z.number(),
  memory: z.unknown().optional(),
});
export type Bookmark = Stored<typeof bookmarkSchema>;

export const sessionSchema = sessionViewSchema.extend({
  model: z.string().optional(),
  /** The id of the prompt that went in on the command line. */
  launchedWith: z.string().optional(),
  bookmark: bookmarkSchema.optional(),
  /** When there was last news of it. */
  seenAtMs: z.number().optional(),
  /** The conversation that its agent last had. */
  conversation: z.string().optional(),
  /** Its agent's last reading, once it has ended. */
  lastReading: readingSchema.optional(),
});
export type Session = Stored<typeof sessionSchema>;

/** What a viewer of a session receives. A `snapshot` replaces all that came before it. */
export type Frame =
  | { readonly type: 'snapshot'; readonly cols: number; readonly rows: number; readonly data: string }
  | { readonly type: 'output'; readonly data: string }
  | { readonly type: 'resize'; readonly cols: number; readonly rows: number }
  | { readonly type: 'end'; readonly exit: Exit };

/** While the promise is pending no frame is sent. A viewer that falls far behind starts again from a snapshot. */
export type Viewer = (frame: Frame) => void | Promise<void>;

export const sessionView = ({
  model,
  launchedWith,
  bookmark,
  seenAtMs,
  conversation,
  lastReading,
  ...view
}: Session): SessionView => view;

/** A step, a check, a setup or a teardown, as opposed to an agent or something that the user opened. */
export const isTaskCommand = ({ kind, owner }: Session): boolean => kind !== 'agent' && owner === 'task';
