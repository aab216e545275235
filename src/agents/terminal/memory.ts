import * as z from 'zod';
import { askSchema, type Ask } from '../../core/question/question';
import { exitSchema } from '../../core/session/exit';
import { readingSchema, type Activity, type Reading } from '../../core/session/reading';
import { faultIn } from '../../core/stored';
import { backgroundWorkSchema, screenStateSchema, type ScreenState } from '../screen/screen';
import { complaintSchema } from '../trouble';
import { noSpending, spendingSchema, spent } from './spending';

const text = z.string().optional();
const flag = z.boolean().optional();
const time = z.number().optional();
// The detector changes its memory in place, but never an ask or a screen state, so those keep their read-only types.
const ask: z.ZodType<Ask> = askSchema;
const onScreen: z.ZodType<ScreenState> = screenStateSchema;

/** An `aside` is typed by the session itself, such as the reason for a refusal. The engine is never told of it. */
export const inputKinds = ['prompt', 'clear', 'init', 'compact', 'aside'] as const;
export type InputKind = (typeof inputKinds)[number];
const inputSchema = z.object({ id: z.string(), kind: z.enum(inputKinds) });

const turnSchema = z.object({
  atMs: z.number(),
  /** When the automatic input that began it was submitted. */
  inputAtMs: time,
  /** A hook has told of its beginning, under `id` if the CLI gives one. */
  announced: flag,
  id: text,
  seenWorking: flag,
  /** A further prompt came in during it, so another turn may follow at once. */
  queued: flag,
  /** When a hook told of its end. */
  endedAtMs: time,
  /** The CLI has been back at its prompt since it began. */
  over: flag,
  interrupted: flag,
  /** It stopped after a key from the user, with text in the box. With no message, that is a prompt taken back. */
  takenBack: flag,
  /** Its final message: by a hook or the transcript, and as the screen showed it. */
  message: text,
  shownMessage: text,
  complaint: complaintSchema.optional(),
  /** What a hook said was left running. Its absence from the screen counts only once `backgroundShown`. */
  background: backgroundWorkSchema.optional(),
  backgroundShown: flag,
  doing: text,
});
export type SeenTurn = z.output<typeof turnSchema>;

/** An ask that came by a hook, which waits for the answer. `hook` is its number in the journal. */
const hookAskSchema = z.object({
  hook: z.number(),
  ask,
  call: text,
  body: z.unknown().optional(),
  /** The CLI has been seen to stop for it, so work after that means that it was answered in the terminal. */
  shown: flag,
});

const verdictSchema = readingSchema.pick({ activity: true, evidence: true, trouble: true, background: true }).extend({
  ask: ask.optional(),
  /** A hook is waiting for an answer, and this verdict ends when the hook does. */
  byHook: z.literal(true).optional(),
});
export type Verdict = z.output<typeof verdictSchema>;

/** All that a detector knows. It is stored in the session's bookmark, so a new field must be optional. */
const memorySchema = z.object({
  verdict: verdictSchema,
  title: z.string(),
  notification: text,
  memo: z.unknown().optional(),
  onScreen,
  /** Since when the screen has shown this activity and this ask. */
  onScreenSinceMs: z.number(),
  /** Counts the asks seen on the screen, to give each a key of its own. */
  asksSeen: z.number(),
  outputAtMs: z.number(),
  userInputAtMs: time,

  /** Some hook has been heard. */
  hooked: z.boolean(),
  /** A hook has said that the CLI is at its prompt, and nothing has happened since. */
  vouched: z.boolean(),
  /** The CLI has been at its prompt at least once, so start-up is over. */
  everRested: z.boolean(),
  hookAsks: z.array(hookAskSchema),
  hookClosedAtMs: time,
  /** The ask whose hook has just gone away unanswered, as it does when the CLI is ended. */
  abandoned: ask.optional(),
  /** The ask on the screen, completed from the transcript. */
  inFull: ask.optional(),
  /** The id of the latest turn in the transcript. */
  recordedTurn: text,
  /** What a judge made of an `unknown` screen, and that screen's text. */
  judged: z.object({ activity: z.enum(['idle', 'plan']), evidence: z.string(), text: z.string() }).optional(),

  turns: z.number(),
  turn: turnSchema.optional(),
  /** The id of the input whose text is in the box, waiting for its Enter. */
  typed: text,
  /** Input that was submitted and is not yet confirmed. With `stirred`, the CLI has looked busy since. */
  pending: inputSchema.extend({ atMs: z.number(), stirred: flag }).optional(),
  /** The latest inputs that were confirmed, oldest first. */
  taken: z.array(inputSchema),
  /** This conversation has had a prompt. */
  prompted: z.boolean(),
  clearedAtMs: time,

  conversation: text,
  transcript: text,
  /** The time of the latest entry that the transcript has given for the conversation. */
  enteredAtMs: time,
  conversationMissing: z.boolean(),
  lastEdited: text,
  /** The ids of the latest tool calls that were noted. */
  tools: z.array(z.string()),
  spending: spendingSchema,
  contextPercent: z.number().optional(),
  exit: exitSchema.optional(),
});
export type DetectorMemory = z.output<typeof memorySchema>;

/** Four fields are stored under the names that 0.1.0 gave them, since its engine may hand over or take over. */
export function toStored(memory: DetectorMemory): unknown {
  const { onScreen: sight, onScreenSinceMs: sightAtMs, hookAsks: held, ...rest } = structuredClone(memory);
  const { byHook, ...verdict } = rest.verdict;
  return { ...rest, sight, sightAtMs, held, verdict: { ...verdict, held: byHook } };
}

/** The reverse of `toStored`. Throws if it is not a whole memory. */
export function fromStored(stored: unknown): DetectorMemory {
  const { sight, sightAtMs, held, ...rest } = { ...(structuredClone(stored) as Record<string, unknown>) };
  const { held: byHook, ...verdict } = { ...(rest.verdict as Record<string, unknown>) };
  const memory = {
    ...rest,
    onScreen: sight,
    onScreenSinceMs: sightAtMs,
    hookAsks: held,
    verdict: { ...verdict, byHook },
  };
  const fault = faultIn(memorySchema, memory);
  if (fault) throw new Error(fault);
  return memory as DetectorMemory;
}

export const blankMemory = (atMs: number): DetectorMemory => ({
  verdict: { activity: 'starting', evidence: 'it has not shown its prompt yet' },
  title: '',
  onScreen: { activity: 'unknown', evidence: 'nothing is on the screen' },
  onScreenSinceMs: atMs,
  asksSeen: 0,
  outputAtMs: 0,
  hooked: false,
  vouched: false,
  everRested: false,
  hookAsks: [],
  turns: 0,
  taken: [],
  prompted: false,
  conversationMissing: false,
  tools: [],
  spending: noSpending,
});

export const isWorking = (activity: Activity): boolean => activity === 'working' || activity === 'retrying';

/** The turn is over, well or badly, or none has begun. */
export const isAtPrompt = (activity: Activity): boolean => ['idle', 'background', 'limit', 'error'].includes(activity);

export const openTurn = ({ turn }: DetectorMemory): SeenTurn | undefined => (turn?.over ? undefined : turn);

/** The key of the ask that is on the screen now. */
export const screenKey = ({ asksSeen }: DetectorMemory): string => `screen-${asksSeen}`;

export function readingOf(memory: DetectorMemory): Reading {
  const { turn, exit } = memory;
  const { ask, byHook, ...verdict } = memory.verdict;
  return {
    ...verdict,
    ...(exit && { activity: 'exited', evidence: 'its process has ended', beforeExit: verdict.activity, exit }),
    screenOnly: !memory.hooked,
    doing: verdict.activity === 'working' ? turn?.doing : undefined,
    taken: memory.taken.findLast(({ kind }) => kind !== 'aside')?.id,
    turns: memory.turns,
    interrupted: turn?.interrupted === true || (turn?.takenBack === true && turn.message === undefined),
    message: turn?.message ?? turn?.shownMessage ?? (exit && memory.onScreen.message),
    asks: ask ? [ask] : memory.hookAsks.map((each) => each.ask),
    conversation: memory.conversation,
    conversationMissing: memory.conversationMissing,
    lastEdited: memory.lastEdited,
    usage: spent(memory.spending),
    contextPercent: memory.contextPercent,
    userInputAtMs: memory.userInputAtMs,
  };
}
