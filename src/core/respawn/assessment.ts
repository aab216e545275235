// What follows a stretch of work: the end of the job, a question, or another cycle.
import { count, formatDuration, tail } from '../../base/text';
import { resetStall, measure, resetStallIfChanged, positionOf, reclose, whyOpen } from './breaker';
import { beginCycle, tally } from './cycle';
import { change, end, enter, isReadyForInput, tell, type Machine } from './machine';
import { claimsCompletion } from './prompts';
import type { Assessment, BreakerChoice, RespawnState } from './state';

const MAX_FAILURE_LENGTH = 6000;

export function assess(before: Machine, { tree, diff, check, outdated }: Assessment): Machine {
  // A check can take minutes, in which the user may have set the agent going again.
  if (!isReadyForInput(before.moment)) return enter(before, 'watching', 'watch');
  if (before.moment.userTyping || outdated) return enter(before, 'assessing');

  const { options, work, cycle, stall } = before.state;
  const checkFailure = check && !check.passed ? check.output : undefined;
  const breaker = measure(before.state.breaker, tree, checkFailure ?? work.fault);
  const machine = change(before, {
    breaker,
    guidance: undefined,
    stall: breaker.stale === 0 ? resetStallIfChanged(stall, tree, before.nowMs) : stall,
    checkFailure: checkFailure === undefined ? undefined : tail(checkFailure, MAX_FAILURE_LENGTH),
    verdict: { outcome: outcomeOf(work, breaker.stale), diff },
  });

  const claimed = claimsCompletion(work.message, options.phrase);
  if (claimed && check?.passed !== false)
    return done(machine, `the agent says so${check ? ', and the check passes' : ''}`);
  if (options.until === 'check' && check?.passed) return done(machine, 'the check passes');
  if (cycle >= options.maxCycles) return unfinished(machine, count(cycle, 'cycle'));
  if (machine.nowMs >= options.durationMs) return outOfTime(machine);

  const noted = claimed ? tell(machine, 'decision', 'Not done: the agent says so, but the check fails.') : machine;
  switch (positionOf(breaker)) {
    case 'open':
      return enter(tell(noted, 'decision', `The breaker is open: ${whyOpen(breaker)}.`), 'tripped');
    case 'half-open':
      return beginCycle(tell(noted, 'decision', `The breaker is half-open: ${breaker.stale} cycles without progress.`));
    case 'closed':
      return beginCycle(noted);
  }
}

function outcomeOf(work: RespawnState['work'], stale: number) {
  if (work.stuck) return 'stuck';
  if (work.fault !== undefined) return 'error';
  return stale === 0 ? 'progress' : 'no_progress';
}

export function afterTrip(
  machine: Machine,
  { choice, guidance }: { choice: BreakerChoice; guidance?: string },
): Machine {
  const { breaker, stall } = machine.state;
  if (choice === 'review') return end(machine, { outcome: 'review' });
  if (choice === 'fail') return end(machine, { outcome: 'stuck', detail: `Respawn gave up: ${whyOpen(breaker)}.` });
  return beginCycle(change(machine, { guidance, breaker: reclose(breaker), stall: resetStall(stall, machine.nowMs) }));
}

const done = (machine: Machine, why: string): Machine =>
  end(tell(machine, 'decision', `Done: ${why} (since the last cycle: ${tally(machine).text}).`), { outcome: 'done' });

const unfinished = (machine: Machine, limit: string): Machine =>
  end(tell(machine, 'decision', `Respawn has reached its limit (since the last cycle: ${tally(machine).text}).`), {
    outcome: 'unfinished',
    detail: `The job was not done after ${limit}. Its work is kept: retry the task to go on.`,
  });

export const outOfTime = (machine: Machine): Machine =>
  unfinished(machine, formatDuration(machine.state.options.durationMs));
