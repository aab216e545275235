// The steps of a cycle, in order. Each either begins, or hands on to the next.
import { count, formatDuration, formatUsd } from '../../base/text';
import { sizeText } from '../review/review';
import { change, enter, isAtWork, tell, type Machine } from './machine';

export function beginCycle(machine: Machine): Machine {
  return machine.state.options.update === false ? refreshContext(machine) : enter(machine, 'updating', 'update');
}

export function refreshContext(before: Machine): Machine {
  const { options, forced } = before.state;
  // An agent that does not report its context use is taken to need a clear.
  const { contextPercent: used, can } = before.moment;
  const machine = change(before, { forced: undefined });
  if (options.clear && (forced || used === undefined || used >= options.clearAbovePercent))
    return can.clear ? enter(machine, 'clearing', 'clear') : enter(machine, 'restarting');

  const percent = Math.round(used ?? 0);
  if (can.compact && used !== undefined && used >= options.compactAbovePercent)
    return enter(tell(machine, 'decision', `Compacting: ${percent}% of the context is used.`), 'compacting', 'compact');
  if (!options.clear) return initialise(machine);
  const why = `Skipped the clear: ${percent}% of the context is used, under ${options.clearAbovePercent}%.`;
  return afterKeptContext(tell(machine, 'decision', why));
}

/** Without a clear the CLI's own init is skipped, since the context still holds what it would read. */
export const afterKeptContext = (machine: Machine): Machine =>
  machine.state.options.clear && machine.state.options.init === true ? kickstart(machine) : initialise(machine);

export function initialise(machine: Machine): Machine {
  const { init } = machine.state.options;
  const possible = init === true ? machine.moment.can.init : init !== false;
  return possible ? enter(machine, 'initialising', 'init') : kickstart(machine);
}

export function kickstart(machine: Machine): Machine {
  if (isAtWork(machine.moment)) {
    const noted = tell(machine, 'decision', 'No kickstart: the agent is at work already.');
    return enter(completeCycle(noted), 'watching', 'watch');
  }
  if (machine.state.options.kickstart === false) return enter(completeCycle(machine), 'assessing');
  return enter(machine, 'kickstarting', 'kickstart');
}

/** The figures of the work since the last cycle. */
export function tally({ state: { mark, verdict }, moment, nowMs }: Machine) {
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

export function completeCycle(machine: Machine): Machine {
  const { state, moment, nowMs } = machine;
  const cycle = state.cycle + 1;
  const outcome = state.verdict?.outcome ?? 'no_progress';
  const { figures, text } = tally(machine);
  const mark = { atMs: nowMs, tokens: moment.tokens, costUsd: moment.costUsd };
  return {
    ...change(tell(machine, 'cycle', `Cycle ${cycle}: ${outcome.replace('_', ' ')} (${text})`, state.note), {
      cycle,
      mark,
    }),
    events: [...machine.events, { type: 'respawn.cycle', cycle, outcome, ...figures }],
  };
}
