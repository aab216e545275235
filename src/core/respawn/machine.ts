// The respawn controller: watching → assessing → update → clear → init → kickstart → watching.
import { formatDuration, head, oneLine, tail } from '../../base/text';
import type { TurnEnd } from '../task/progress';
import { afterTrip, assess, outOfTime } from './assessment';
import { discount } from './breaker';
import { afterKeptContext, completeCycle, initialise, kickstart, refreshContext } from './cycle';
import { LOOK_AGAIN_MS, nextTickMs } from './deadlines';
import { change, end, enter, isAtRest, isAtWork, tell, type Move, type Outcome } from './move';
import { afresh, MAX_RECOVERIES, observe, stallDueMs } from './stall';
import type { Moment, RespawnEvent, RespawnPhase, RespawnState } from './state';

type Rules = {
  readonly [Event in RespawnEvent as Event['type']]?: (move: Move, event: Event) => Move;
};

const MAX_NOTE_LENGTH = 12_000;
const MAX_MESSAGE_LENGTH = 12_000;

const controls = { pause, stop, now: (move: Move) => change(move, { forced: true }) } satisfies Rules;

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
    ended: (move, event) => (event.end.outcome === 'completed' ? emptied(move) : restart(move)),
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
    tick: fallback('Init is late.', (move) => (isAtWork(move.moment) ? initIsWork(move) : kickstart(move))),
  },
  kickstarting: {
    ...controls,
    taken: kickstarted,
    ended: (move, event) =>
      workEnded(event.end.outcome === 'completed' ? kickstarted(move) : completeCycle(move), event),
    tick: fallback('The kickstart was not taken, so the cycle counts as failed.', (move) =>
      interrupt(change(completeCycle(move), { work: { message: '', fault: 'The agent did not take the prompt.' } })),
    ),
  },
  interrupting: { ...controls, settled: afterInterrupt },
  paused: {
    resume,
    stop: (move) => stop(unpause(move)),
    now: (move) => resume(change(move, { forced: true })),
  },
  tripped: { stop, answered: afterTrip },
  stopping: {
    ended: (move, event) =>
      end(isWork(move.state) ? change(move, { work: workOf(event.end) }) : move, { outcome: 'stopped' }),
  },
  ended: {},
};

export function advance(state: RespawnState, event: RespawnEvent, moment: Moment): Outcome {
  const rule = transitions[state.phase][event.type] as ((move: Move, event: RespawnEvent) => Move) | undefined;
  const early = event.type === 'tick' && moment.runningMs < (nextTickMs(state) ?? Infinity);
  const move: Move = { state, moment, nowMs: moment.runningMs - state.offsetMs, notes: [], events: [] };
  const { state: next, notes, events } = rule && !early ? rule(move, event) : move;
  return { state: next, notes, events };
}

const isWork = ({ turn }: RespawnState): boolean => turn === 'goal' || turn === 'watch' || turn === 'kickstart';

const workOf = ({ outcome, message }: TurnEnd): RespawnState['work'] =>
  outcome === 'completed'
    ? { message: tail(message, MAX_MESSAGE_LENGTH) }
    : { message: '', fault: oneLine(message, 500) };

function workEnded(move: Move, event: { end: TurnEnd }): Move {
  if (event.end.outcome === 'skipped') return end(move, { outcome: 'skipped' });
  return enter(change(move, { work: workOf(event.end) }), 'assessing');
}

function noteWritten(before: Move, { end: turn }: { end: TurnEnd }): Move {
  const { state, moment } = before;
  const written = turn.outcome === 'completed' && turn.message.trim() !== '';
  const move = written
    ? change(before, { note: head(turn.message.trim(), MAX_NOTE_LENGTH), forgetful: false })
    : tell(before, 'decision', 'No hand-over note came, so the last one stands.', turn.message);
  // With no kickstart, this turn is where the work is done. Otherwise whatever it wrote is a note, and not progress.
  if (state.options.kickstart === false) return refreshContext(change(move, { work: workOf(turn) }));
  if (moment.tree === undefined) return refreshContext(move);
  const stall = { ...state.stall, tree: moment.tree };
  return refreshContext(change(move, { breaker: discount(state.breaker, moment.tree), stall }));
}

function restart(move: Move): Move {
  return enter(tell(move, 'decision', 'The clear was not confirmed, so the agent is started afresh.'), 'restarting');
}

function emptied(move: Move): Move {
  return initialise(change(move, { forgetful: true }));
}

function compacted(move: Move): Move {
  return afterKeptContext(change(move, { forgetful: true }));
}

function initEnded(move: Move, { end: turn }: { end: TurnEnd }): Move {
  if (turn.outcome !== 'completed') return kickstart(tell(move, 'decision', 'Init failed; going on.', turn.message));
  if (move.state.options.init === true) return kickstart(move);
  // The user's own init prompt carries the memory, so the agent may have got on with the job.
  const briefed = change(move, { forgetful: false, work: workOf(turn) });
  if (!turn.changed) return kickstart(briefed);
  return enter(completeCycle(tell(briefed, 'decision', 'No kickstart: init set the agent working.')), 'assessing');
}

function initIsWork(move: Move): Move {
  return change(completeCycle(tell(move, 'decision', 'No kickstart: init set the agent working.')), {
    phase: 'watching',
  });
}

function kickstarted(move: Move): Move {
  return change(completeCycle(move), { phase: 'watching', forgetful: false, lookAgainMs: undefined });
}

function interrupt(move: Move): Move {
  return change(enter(move, 'interrupting'), { interrupted: move.state.phase });
}

function afterInterrupt(move: Move): Move {
  if (move.state.interrupted === 'updating') return refreshContext(move);
  return move.state.interrupted === 'compacting' ? compacted(move) : enter(move, 'assessing');
}

/** An interrupt is a key press, so it too must not meet a dialog, a CLI that is retrying, or a person. */
const mayIntervene = (moment: Moment): boolean => !moment.userTyping && (isAtWork(moment) || isAtRest(moment));

const lookAgain = (move: Move): Move => change(move, { lookAgainMs: move.nowMs + LOOK_AGAIN_MS });

function fallback(why: string, then: (move: Move) => Move) {
  return (move: Move): Move => {
    if (move.nowMs >= move.state.options.durationMs) return outOfTime(move);
    return mayIntervene(move.moment) ? then(tell(move, 'decision', why)) : lookAgain(move);
  };
}

function watchTheClock(before: Move, { tree }: { tree?: string }): Move {
  const { nowMs, state, moment } = before;
  if (nowMs >= state.options.durationMs) return outOfTime(before);
  const stall = observe(state.stall, tree, nowMs);
  const move = change(before, { stall });
  if (nowMs < stallDueMs(stall, state.options.stuckAfterMs)) return move;

  const idleFor = `No file has changed for ${formatDuration(nowMs - stall.sinceMs)}`;
  if (!stall.warned) return change(tell(move, 'warning', `${idleFor}.`), { stall: { ...stall, warned: true } });
  if (!mayIntervene(moment)) return lookAgain(move);
  if (stall.recoveries >= MAX_RECOVERIES)
    return end(move, { outcome: 'stuck', detail: `${idleFor}, after ${MAX_RECOVERIES} recoveries.` });
  const recoveries = stall.recoveries + 1;
  const noted = tell(move, 'decision', `${idleFor}: interrupting (recovery ${recoveries} of ${MAX_RECOVERIES}).`);
  return interrupt(
    change(noted, { stall: { ...afresh(stall, nowMs), recoveries }, work: { message: '', stuck: true } }),
  );
}

/** A cycle never starts on a working agent, so its turn is ended first. In a dialog, the turn's own end will do. */
function cycleNow(before: Move): Move {
  const move = change(tell(before, 'decision', 'You asked for a cycle now.'), { forced: true });
  return mayIntervene(move.moment) ? interrupt(change(move, { work: { message: '' } })) : move;
}

function pause(move: Move): Move {
  const paused = { phase: move.state.phase, atMs: move.nowMs };
  return change(tell(move, 'decision', 'You paused respawn.'), { phase: 'paused', pause: paused });
}

/** The run's clock goes back to where it stood at the pause. */
function unpause(move: Move): Move {
  const { offsetMs, pause: { phase, atMs } = { phase: 'assessing', atMs: move.nowMs } } = move.state;
  return { ...change(move, { phase, pause: undefined, offsetMs: offsetMs + move.nowMs - atMs }), nowMs: atMs };
}

function resume(paused: Move): Move {
  const move = tell(unpause(paused), 'decision', 'You resumed respawn.');
  return move.state.forced && move.state.phase === 'watching' && isAtWork(move.moment) ? cycleNow(move) : move;
}

function stop(before: Move): Move {
  const move = tell(before, 'decision', 'You stopped respawn.');
  return move.state.turn ? change(move, { phase: 'stopping' }) : end(move, { outcome: 'stopped' });
}
