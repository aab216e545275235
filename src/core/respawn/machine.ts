// The building blocks of respawn's rules. Each rule takes the machine and returns it changed.
import type { EventBody } from '../task/events';
import type { TimelineNote } from '../task/timeline';
import type { Instruction, Moment, RespawnEnding, RespawnPhase, RespawnState } from './state';

/** A new state, and what is to be stored in the same transaction. */
export interface RespawnChange {
  readonly state: RespawnState;
  readonly notes: readonly TimelineNote[];
  readonly events: readonly EventBody[];
}

/** The change so far, with the facts that the rules read. */
export interface Machine extends RespawnChange {
  readonly moment: Moment;
  /** On respawn's own clock. */
  readonly nowMs: number;
}

export const change = (machine: Machine, fields: Partial<RespawnState>): Machine => ({
  ...machine,
  state: { ...machine.state, ...fields },
});

export const tell = (machine: Machine, kind: TimelineNote['kind'], text: string, detail?: string): Machine => ({
  ...machine,
  notes: [...machine.notes, { kind, text, detail }],
});

/** Begins a new action, and so abandons the one at hand. */
export const enter = (machine: Machine, phase: RespawnPhase, turn?: Instruction): Machine =>
  change(machine, {
    phase,
    turn,
    serial: machine.state.serial + 1,
    actionSinceMs: machine.nowMs,
    lookAgainMs: undefined,
    interrupted: undefined,
  });

export const end = (machine: Machine, ending: RespawnEnding): Machine =>
  change(enter(machine, 'ended'), { ending, pause: undefined });

export const isAtWork = ({ activity }: Moment): boolean => activity === 'working' || activity === 'background';

/** The agent is at its prompt or has no process, so a new step cannot land in a turn or a dialog. */
export const isReadyForInput = ({ activity }: Moment): boolean =>
  activity === undefined || activity === 'idle' || activity === 'error' || activity === 'exited';
