// The respawn controller: watching → assessing → update → clear → init → kickstart → watching.
import { formatDuration, head, oneLine, tail } from '../../base/text';
import type { TurnEnd } from '../task/progress';
import { afterTrip, assess, outOfTime } from './assessment';
import { resetStall, discount, MAX_RECOVERIES, resetStallIfChanged, stallDueMs } from './breaker';
import { afterKeptContext, completeCycle, initialise, kickstart, refreshContext } from './cycle';
import { LOOK_AGAIN_MS, nextTickMs } from './deadlines';
import { change, end, enter, isAtWork, isReadyForInput, tell, type Machine, type RespawnChange } from './machine';
import type { Moment, RespawnEvent, RespawnPhase, RespawnState } from './state';

type Rules = {
  readonly [Event in RespawnEvent as Event['type']]?: (machine: Machine, event: Event) => Machine;
};

const MAX_NOTE_LENGTH = 12_000;
const MAX_MESSAGE_LENGTH = 12_000;

const controls = { pause, stop, now: (machine: Machine) => change(machine, { forced: true }) } satisfies Rules;

/** Every transition. An event that a phase does not list changes nothing. */
export const transitions: Readonly<Record<RespawnPhase, Rules>> = {
  watching: { ...controls, ended: workEnded, tick: watchTheClock, now: cycleNow },
  assessing: { ...controls, assessed: assess },
  updating: {
    ...controls,
    ended: noteWritten,
    tick: fallback('The hand-over note is late, so the last one stands.', interrupt),
  },
  clearing: {
    ...controls,
    ended: (machine, event) => (event.end.outcome === 'completed' ? emptied(machine) : restart(machine)),
    tick: fallback('The clear is late.', restart),
  },
  restarting: { ...controls, settled: emptied },
  compacting: {
    ...controls,
    ended: compacted,
    tick: fallback('The compaction is late, so the cycle goes on without it.', interrupt),
  },
  initialising: {
    ...controls,
    ended: initEnded,
    tick: fallback('Init is late.', (machine) => (isAtWork(machine.moment) ? initIsWork(machine) : kickstart(machine))),
  },
  kickstarting: {
    ...controls,
    taken: kickstarted,
    ended: (machine, event) =>
      workEnded(event.end.outcome === 'completed' ? kickstarted(machine) : completeCycle(machine), event),
    tick: fallback('The kickstart was not taken, so the cycle counts as failed.', (machine) =>
      interrupt(change(completeCycle(machine), { work: { message: '', fault: 'The agent did not take the prompt.' } })),
    ),
  },
  interrupting: { ...controls, settled: afterInterrupt },
  paused: {
    resume,
    stop: (machine) => stop(unpause(machine)),
    now: (machine) => resume(change(machine, { forced: true })),
  },
  tripped: { stop, answered: afterTrip },
  stopping: {
    ended: (machine, event) =>
      end(isWork(machine.state) ? change(machine, { work: workOf(event.end) }) : machine, { outcome: 'stopped' }),
  },
  ended: {},
};

export function advance(state: RespawnState, event: RespawnEvent, moment: Moment): RespawnChange {
  const rule = transitions[state.phase][event.type] as ((machine: Machine, event: RespawnEvent) => Machine) | undefined;
  const early = event.type === 'tick' && moment.runningMs < (nextTickMs(state) ?? Infinity);
  const machine: Machine = { state, moment, nowMs: moment.runningMs - state.offsetMs, notes: [], events: [] };
  const { state: next, notes, events } = rule && !early ? rule(machine, event) : machine;
  return { state: next, notes, events };
}

const isWork = ({ turn }: RespawnState): boolean => turn === 'goal' || turn === 'watch' || turn === 'kickstart';

const workOf = ({ outcome, message }: TurnEnd): RespawnState['work'] =>
  outcome === 'completed'
    ? { message: tail(message, MAX_MESSAGE_LENGTH) }
    : { message: '', fault: oneLine(message, 500) };

function workEnded(machine: Machine, event: { end: TurnEnd }): Machine {
  if (event.end.outcome === 'skipped') return end(machine, { outcome: 'skipped' });
  return enter(change(machine, { work: workOf(event.end) }), 'assessing');
}

function noteWritten(before: Machine, { end: turn }: { end: TurnEnd }): Machine {
  const { state, moment } = before;
  const written = turn.outcome === 'completed' && turn.message.trim() !== '';
  const machine = written
    ? change(before, { note: head(turn.message.trim(), MAX_NOTE_LENGTH), forgetful: false })
    : tell(before, 'decision', 'No hand-over note came, so the last one stands.', turn.message);
  // With no kickstart, this turn is where the work is done. Otherwise whatever it wrote is a note, and not progress.
  if (state.options.kickstart === false) return refreshContext(change(machine, { work: workOf(turn) }));
  if (moment.tree === undefined) return refreshContext(machine);
  const stall = { ...state.stall, tree: moment.tree };
  return refreshContext(change(machine, { breaker: discount(state.breaker, moment.tree), stall }));
}

function restart(machine: Machine): Machine {
  return enter(tell(machine, 'decision', 'The clear was not confirmed, so the agent is started afresh.'), 'restarting');
}

function emptied(machine: Machine): Machine {
  return initialise(change(machine, { forgetful: true }));
}

function compacted(machine: Machine): Machine {
  return afterKeptContext(change(machine, { forgetful: true }));
}

function initEnded(machine: Machine, { end: turn }: { end: TurnEnd }): Machine {
  if (turn.outcome !== 'completed') return kickstart(tell(machine, 'decision', 'Init failed; going on.', turn.message));
  if (machine.state.options.init === true) return kickstart(machine);
  // The user's own init prompt includes the goal, so the agent may have worked on it.
  const briefed = change(machine, { forgetful: false, work: workOf(turn) });
  if (!turn.changed) return kickstart(briefed);
  return enter(completeCycle(tell(briefed, 'decision', 'No kickstart: init set the agent working.')), 'assessing');
}

function initIsWork(machine: Machine): Machine {
  return change(completeCycle(tell(machine, 'decision', 'No kickstart: init set the agent working.')), {
    phase: 'watching',
  });
}

function kickstarted(machine: Machine): Machine {
  return change(completeCycle(machine), { phase: 'watching', forgetful: false, lookAgainMs: undefined });
}

function interrupt(machine: Machine): Machine {
  return change(enter(machine, 'interrupting'), { interrupted: machine.state.phase });
}

function afterInterrupt(machine: Machine): Machine {
  if (machine.state.interrupted === 'updating') return refreshContext(machine);
  return machine.state.interrupted === 'compacting' ? compacted(machine) : enter(machine, 'assessing');
}

/** An interrupt is a key press, so it waits while a dialog is open, the CLI is retrying or the user is typing. */
const mayIntervene = (moment: Moment): boolean => !moment.userTyping && (isAtWork(moment) || isReadyForInput(moment));

const lookAgain = (machine: Machine): Machine => change(machine, { lookAgainMs: machine.nowMs + LOOK_AGAIN_MS });

function fallback(why: string, then: (machine: Machine) => Machine) {
  return (machine: Machine): Machine => {
    if (machine.nowMs >= machine.state.options.durationMs) return outOfTime(machine);
    return mayIntervene(machine.moment) ? then(tell(machine, 'decision', why)) : lookAgain(machine);
  };
}

function watchTheClock(before: Machine, { tree }: { tree?: string }): Machine {
  const { nowMs, state, moment } = before;
  if (nowMs >= state.options.durationMs) return outOfTime(before);
  const stall = resetStallIfChanged(state.stall, tree, nowMs);
  const machine = change(before, { stall });
  if (nowMs < stallDueMs(stall, state.options.stuckAfterMs)) return machine;

  const idleFor = `No file has changed for ${formatDuration(nowMs - stall.sinceMs)}`;
  if (!stall.warned) return change(tell(machine, 'warning', `${idleFor}.`), { stall: { ...stall, warned: true } });
  if (!mayIntervene(moment)) return lookAgain(machine);
  if (stall.recoveries >= MAX_RECOVERIES)
    return end(machine, { outcome: 'stuck', detail: `${idleFor}, after ${MAX_RECOVERIES} recoveries.` });
  const recoveries = stall.recoveries + 1;
  const noted = tell(machine, 'decision', `${idleFor}: interrupting (recovery ${recoveries} of ${MAX_RECOVERIES}).`);
  return interrupt(
    change(noted, { stall: { ...resetStall(stall, nowMs), recoveries }, work: { message: '', stuck: true } }),
  );
}

/** A cycle never starts on a working agent, so it is interrupted first. In a dialog, the turn may just end. */
function cycleNow(before: Machine): Machine {
  const machine = change(tell(before, 'decision', 'You asked for a cycle now.'), { forced: true });
  return mayIntervene(machine.moment) ? interrupt(change(machine, { work: { message: '' } })) : machine;
}

function pause(machine: Machine): Machine {
  const paused = { phase: machine.state.phase, atMs: machine.nowMs };
  return change(tell(machine, 'decision', 'You paused respawn.'), { phase: 'paused', pause: paused });
}

/** Respawn's clock goes back to where it stood at the pause. */
function unpause(machine: Machine): Machine {
  const { offsetMs, pause: { phase, atMs } = { phase: 'assessing', atMs: machine.nowMs } } = machine.state;
  return { ...change(machine, { phase, pause: undefined, offsetMs: offsetMs + machine.nowMs - atMs }), nowMs: atMs };
}

function resume(paused: Machine): Machine {
  const machine = tell(unpause(paused), 'decision', 'You resumed respawn.');
  return machine.state.forced && machine.state.phase === 'watching' && isAtWork(machine.moment)
    ? cycleNow(machine)
    : machine;
}

function stop(before: Machine): Machine {
  const machine = tell(before, 'decision', 'You stopped respawn.');
  return machine.state.turn ? change(machine, { phase: 'stopping' }) : end(machine, { outcome: 'stopped' });
}
