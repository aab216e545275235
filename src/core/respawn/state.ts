import * as z from 'zod';
import { diffSizeSchema, type DiffSize } from '../review/review';
import type { Activity } from '../session/reading';
import type { Stored } from '../stored';
import type { TurnEnd } from '../task/progress';
import { breakerSchema, newBreaker, stallSchema } from './breaker';
import { respawnOptionsSchema, type RespawnOptions } from './options';

const respawnPhaseSchema = z.enum([
  'watching',
  /** The agent is idle, and its work is being measured and checked. */
  'assessing',
  'updating',
  'clearing',
  /** The agent's process is replaced, for want of a clear. */
  'restarting',
  'compacting',
  'initialising',
  'kickstarting',
  'interrupting',
  'paused',
  /** The breaker is open, and the user has been asked. */
  'tripped',
  /** Switched off, with the agent's turn still to end. */
  'stopping',
  'ended',
]);
export type RespawnPhase = Stored<typeof respawnPhaseSchema>;

/** What a turn begins with. `watch` types nothing: the agent is at work already. */
const instructionSchema = z.enum(['goal', 'watch', 'update', 'clear', 'compact', 'init', 'kickstart']);
export type Instruction = Stored<typeof instructionSchema>;

const respawnEndingSchema = z.discriminatedUnion('outcome', [
  /** `review` is the user's choice at an open breaker. */
  z.object({ outcome: z.enum(['done', 'stopped', 'review', 'skipped']) }),
  z.object({ outcome: z.enum(['unfinished', 'stuck']), detail: z.string() }),
]);
export type RespawnEnding = Stored<typeof respawnEndingSchema>;

/** Times in here are on respawn's own clock: the attempt's running time, less `offsetMs`. */
export const respawnStateSchema = z.object({
  options: respawnOptionsSchema,
  phase: respawnPhaseSchema,
  /** How many cycles are complete. */
  cycle: z.number(),
  /** Names the action at hand. It grows with each new one, so that no action is done twice. */
  serial: z.number(),
  /** Set while that action is a turn. */
  turn: instructionSchema.optional(),
  actionSinceMs: z.number(),
  /** When to look again at a deadline that passed during a dialog, a retry or the user's typing. */
  lookAgainMs: z.number().optional(),
  /** The running time before respawn began, plus the time that it has been paused. */
  offsetMs: z.number(),
  pause: z.object({ phase: respawnPhaseSchema, atMs: z.number() }).optional(),
  /** The phase whose turn is being interrupted. */
  interrupted: respawnPhaseSchema.optional(),
  /** Respawn Now: the next cycle clears however little context is used. */
  forced: z.boolean().optional(),

  /** The context has been cleared, and the agent has not been told its goal and notes again yet. */
  forgetful: z.boolean(),
  /** The latest hand-over note. */
  note: z.string().optional(),
  /** How the latest stretch of work ended. */
  work: z.object({ message: z.string(), fault: z.string().optional(), stuck: z.boolean().optional() }),
  checkFailure: z.string().optional(),
  /** The user's latest follow-ups, which a clear must not make the agent forget. */
  followUps: z.array(z.string()),
  /** What the user wrote when the breaker asked. It goes into the next prompt for work. */
  guidance: z.string().optional(),

  breaker: breakerSchema,
  stall: stallSchema,
  /** When the cycle at hand began, and what had been spent by then. */
  mark: z.object({ atMs: z.number(), tokens: z.number(), costUsd: z.number().optional() }),
  /** What the assessment made of this cycle's work. */
  verdict: z
    .object({ outcome: z.enum(['progress', 'no_progress', 'stuck', 'error']), diff: diffSizeSchema.optional() })
    .optional(),
  ending: respawnEndingSchema.optional(),
});
export type RespawnState = Stored<typeof respawnStateSchema>;

interface Spent {
  readonly tokens: number;
  readonly costUsd?: number;
}

/** What is known of the task and its agent when an event happens. */
export interface Moment extends Spent {
  /** The attempt's running time, which stands still at a limit and while the task waits. */
  readonly runningMs: number;
  /** Absent when the agent has no process. */
  readonly activity?: Activity;
  readonly userTyping: boolean;
  readonly contextPercent?: number;
  /** The fingerprint of the trees, as last measured. */
  readonly tree?: string;
  readonly can: { readonly clear: boolean; readonly init: boolean; readonly compact: boolean };
}

export interface Assessment {
  readonly tree: string;
  readonly diff?: DiffSize;
  readonly check?: { readonly passed: boolean; readonly output: string };
  /** The trees or the agent moved on while it was being made. */
  readonly outdated?: boolean;
}

export type BreakerChoice = 'continue' | 'review' | 'fail';

export type RespawnEvent =
  /** The CLI confirmed the turn's input. */
  | { readonly type: 'taken' }
  | { readonly type: 'ended'; readonly end: TurnEnd }
  /** An interrupt or a restart is over. */
  | { readonly type: 'settled' }
  | ({ readonly type: 'assessed' } & Assessment)
  /** A deadline has come. `tree` was measured just now. */
  | { readonly type: 'tick'; readonly tree?: string }
  | { readonly type: 'answered'; readonly choice: BreakerChoice; readonly guidance?: string }
  | { readonly type: 'pause' }
  | { readonly type: 'resume' }
  | { readonly type: 'stop' }
  | { readonly type: 'now' };

export const isRespawning = (state: RespawnState | undefined): boolean => state !== undefined && !state.ending;

/** Names the action at hand, for whatever must do it only once. */
export const actionKey = ({ serial }: RespawnState): string => `respawn:${serial}`;

/** `goal` gives the agent its prompt, `watch` takes over a turn under way, and with neither the agent is idle. */
export function beginRespawn(
  options: RespawnOptions,
  turn: 'goal' | 'watch' | undefined,
  moment: Moment,
  serial = 0,
): RespawnState {
  return {
    options,
    phase: turn ? 'watching' : 'assessing',
    cycle: 0,
    serial,
    turn,
    actionSinceMs: 0,
    offsetMs: moment.runningMs,
    forgetful: false,
    work: { message: '' },
    followUps: [],
    breaker: newBreaker(turn && moment.tree),
    stall: { sinceMs: 0, tree: moment.tree, warned: false, recoveries: 0 },
    mark: { atMs: 0, tokens: moment.tokens, costUsd: moment.costUsd },
  };
}
