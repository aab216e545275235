// The steps of a cycle, in order. Each either begins, or hands on to the next.
import { count, formatDuration, formatUsd } from '../../base/text';
import { sizeText } from '../review/review';
import { change, enter, isAtWork, tell, type Move } from './move';

export function beginCycle(move: Move): Move {
  return move.state.options.update === false ? refreshContext(move) : enter(move, 'updating', 'update');
}

export function refreshContext(before: Move): Move {
  const { options, forced } = before.state;
  // An agent that does not report its context use is taken to need a clear.
  const { contextPercent: used, can } = before.moment;
  const move = change(before, { forced: undefined });
  if (options.clear && (forced || used === undefined || used >= options.clearAbovePercent))
    return can.clear ? enter(move, 'clearing', 'clear') : enter(move, 'restarting');

  const percent = Math.round(used ?? 0);
  if (can.compact && used !== undefined && used >= options.compactAbovePercent)
    return enter(tell(move, 'decision', `Compacting: ${percent}% of the context is used.`), 'compacting', 'compact');
  if (!options.clear) return initialise(move);
  const why = `Skipped the clear: ${percent}% of the context is used, under ${options.clearAbovePercent}%.`;
  return afterKeptContext(tell(move, 'decision', why));
}

/** The CLI's own init would only read again what the context still holds. */
export const afterKeptContext = (move: Move): Move =>
  move.state.options.clear && move.state.options.init === true ? kickstart(move) : initialise(move);

export function initialise(move: Move): Move {
  const { init } = move.state.options;
  const possible = init === true ? move.moment.can.init : init !== false;
  return possible ? enter(move, 'initialising', 'init') : kickstart(move);
}

export function kickstart(move: Move): Move {
  if (isAtWork(move.moment)) {
    const noted = tell(move, 'decision', 'No kickstart: the agent is at work already.');
    return enter(completeCycle(noted), 'watching', 'watch');
  }
  if (move.state.options.kickstart === false) return enter(completeCycle(move), 'assessing');
  return enter(move, 'kickstarting', 'kickstart');
}

/** The figures of the work since the last cycle. */
export function tally({ state: { mark, verdict }, moment, nowMs }: Move) {
  const durationMs = nowMs - mark.atMs;
  const tokens = moment.tokens - mark.tokens;
  const costUsd = moment.costUsd === undefined ? undefined : moment.costUsd - (mark.costUsd ?? 0);
  const diff = verdict?.diff;
  const text = [
    formatDuration(durationMs),
    count(tokens, 'token'),
    ...(costUsd === undefined ? [] : [formatUsd(costUsd)]),
    ...(diff ? [`${sizeText(diff)} in all`] : []),
  ].join(', ');
  return { figures: { durationMs, tokens, costUsd, diff }, text };
}

export function completeCycle(move: Move): Move {
  const { state, moment, nowMs } = move;
  const cycle = state.cycle + 1;
  const outcome = state.verdict?.outcome ?? 'no_progress';
  const { figures, text } = tally(move);
  const mark = { atMs: nowMs, tokens: moment.tokens, costUsd: moment.costUsd };
  return {
    ...change(tell(move, 'cycle', `Cycle ${cycle}: ${outcome.replace('_', ' ')} (${text})`, state.note), {
      cycle,
      mark,
    }),
    events: [...move.events, { type: 'respawn.cycle', cycle, outcome, ...figures }],
  };
}
