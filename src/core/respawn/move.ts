// What the rules are written with. A rule takes a move and returns it changed; `advance` makes an outcome of it.
import type { EventBody } from '../task/events';
import type { TimelineNote } from '../task/timeline';
import type { RespawnEnding, Instruction, Moment, RespawnPhase, RespawnState } from './state';

/** A new state, and what is to be stored in the same transaction. */
export interface Outcome {
  readonly state: RespawnState;
  readonly notes: readonly TimelineNote[];
  readonly events: readonly EventBody[];
}

export interface Move extends Outcome {
  readonly moment: Moment;
  /** On the run's own clock. */
  readonly nowMs: number;
}

export const change = (move: Move, fields: Partial<RespawnState>): Move => ({
  ...move,
  state: { ...move.state, ...fields },
});

export const tell = (move: Move, kind: TimelineNote['kind'], text: string, detail?: string): Move => ({
  ...move,
  notes: [...move.notes, { kind, text, detail }],
});

/** Begins a new action, and so abandons the one at hand. */
export const enter = (move: Move, phase: RespawnPhase, turn?: Instruction): Move =>
  change(move, {
    phase,
    turn,
    serial: move.state.serial + 1,
    actionSinceMs: move.nowMs,
    lookAgainMs: undefined,
    interrupted: undefined,
  });

export const end = (move: Move, ending: RespawnEnding): Move =>
  change(enter(move, 'ended'), { ending, pause: undefined });

export const isAtWork = ({ activity }: Moment): boolean => activity === 'working' || activity === 'background';

/** The agent is at its prompt or has no process, so a new step cannot land in a turn or a dialog. */
export const isAtRest = ({ activity }: Moment): boolean =>
  activity === undefined || activity === 'idle' || activity === 'error' || activity === 'exited';
