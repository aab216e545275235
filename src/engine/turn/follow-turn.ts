import { scoped } from '../../base/scope';
import { formatDuration, formatUsd, paragraphs, tail } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import { ASSUMPTION } from '../../core/question/answers';
import type { Ending, TurnEnd } from '../../core/task/progress';
import { conversationOf } from '../../core/task/task';
import { isSilent, decideTurn, type TurnDecision } from '../../core/turn/decisions';
import { CARRY_ON } from '../../core/turn/prompts';
import { describeExit } from '../sessions/task-sessions';
import { Failure, Suspension } from '../state/halts';
import type { Run } from '../state/run';
import { launchForTurn, replaceInput, restart } from './conversations';
import { Delivery } from './delivery';
import { holdAccount } from './hold-account';
import { actOnDoubt, judgeUnknown, mindBackground, settledDoubt } from './unclear-sessions';

const MAX_ASSUMPTIONS = 50;
const EXIT_OUTPUT_BYTES = 4000;
const NO_PROGRESS = 'No progress for';

/** Follows the stored turn to its end, one move at a time. */
export function followTurn(run: Run, signal: AbortSignal): Promise<TurnEnd> {
  return scoped(signal, async (scope) => {
    const delivery = new Delivery(run, scope.signal);
    for (;;) {
      signal.throwIfAborted();
      if (run.turn.end) return run.turn.end;
      const doubt = settledDoubt(run);
      const end = await (doubt ? actOnDoubt(run, doubt, scope.signal) : make(decide(run), run, delivery, scope.signal));
      if (end) await recordEnd(run, end);
    }
  });
}

function decide(run: Run): TurnDecision {
  const { agents, live, questions, settings } = run.parts;
  const { task, turn } = run;
  const canResume = agents.get(task.agent.name, settings()).can.resume;
  const move = decideTurn({
    task,
    turn,
    canResume,
    reading: live.readingOf(task),
    openQuestions: questions.openFor(task.id),
  });
  if (!['complete', 'fail', 'skip'].includes(move.kind)) checkBudget(run);
  return move;
}

async function make(
  move: TurnDecision,
  run: Run,
  delivery: Delivery,
  signal: AbortSignal,
): Promise<Ending | undefined> {
  const { live } = run.parts;
  switch (move.kind) {
    case 'start':
      return launchForTurn(run, signal, move.afresh);
    case 'restart':
      return restart(run, move, signal);
    case 'send':
      return delivery.pursue();
    case 'watch':
      return watch(run, signal);
    case 'judge':
      return judgeUnknown(run, signal);
    case 'background':
      return mindBackground(run, signal);
    case 'hold':
      return holdAccount(run, move.trouble);
    case 'release':
      await (move.prompt ? replaceInput(run, CARRY_ON) : run.commitTurn({ held: false }));
      return undefined;
    case 'suspend':
      throw new Suspension({ state: 'waiting', reason: move.reason });
    case 'timeout':
      throw timedOut(run.task.spec.timeoutMs ?? 0);
    case 'complete':
      return { outcome: 'completed', message: isSilent(run.turn) ? '' : (live.readingOf(run.task)?.message ?? '') };
    case 'fail':
      return { outcome: 'failed', message: await describeFailure(run, move.cause) };
    case 'skip': {
      const agent = live.of(run.task);
      if (agent) await live.end(agent.id);
      return { outcome: 'skipped', message: '' };
    }
  }
}

export const timedOut = (timeoutMs: number): Failure =>
  new Failure('timeout', `It ran for its whole timeout of ${formatDuration(timeoutMs)}. Its work is kept.`);

function checkBudget({ task: { spec, usage } }: Run): void {
  if (spec.budgetUsd === undefined || (usage.costUsd ?? 0) < spec.budgetUsd) return;
  const spent = formatUsd(usage.costUsd ?? 0);
  throw new Failure('budget', `It spent ${spent} of its budget of ${formatUsd(spec.budgetUsd)}. Its work is kept.`);
}

/** Waits for news. Silence never stops an agent, but a long one gets a warning. */
async function watch(run: Run, signal: AbortSignal): Promise<undefined> {
  const { live, settings } = run.parts;
  const patienceMs = settings().noProgressMinutes * MINUTE_MS;
  const warnAtMs = Math.max(live.of(run.task)?.activeAtMs ?? 0, run.task.stateSinceMs) + patienceMs;
  const stalled = Date.now() >= warnAtMs;
  if (stalled === isWarned(run)) {
    await run.nextChange(stalled ? undefined : warnAtMs, signal);
    return;
  }
  const warning = stalled ? `${NO_PROGRESS} ${formatDuration(patienceMs)}` : undefined;
  await run.commit({}, { task: { warning }, notes: warning ? [{ kind: 'warning', text: warning }] : [] });
}

const isWarned = (run: Run): boolean => !!run.task.warning?.startsWith(NO_PROGRESS);

async function describeFailure(run: Run, cause: Extract<TurnDecision, { kind: 'fail' }>['cause']): Promise<string> {
  const { sessions } = run.parts;
  const { name } = run.task.agent;
  if (typeof cause === 'string') return `${name} reported an error: ${cause}`;
  const { text } = await sessions.output(conversationOf(run.task)?.session ?? '', EXIT_OUTPUT_BYTES);
  return paragraphs(`${name} ${describeExit(cause)} before it had finished.`, tail(text.trim(), 1500));
}

async function recordEnd(run: Run, ending: Ending): Promise<void> {
  const { workspaces, environments } = run.parts;
  const { outcome } = ending;
  const message = environments.mask(run.id, ending.message);
  const tree = isSilent(run.turn) ? run.turn.tree : await workspaces.checkpoint(run.id, 'End of turn');
  const { task, turn } = run;
  const end: TurnEnd =
    outcome === 'completed' ? { outcome, message, changed: tree !== turn.tree } : { outcome, message };
  const assumed = message.split('\n').flatMap((line) => line.split(ASSUMPTION).slice(1, 2));
  await run.commitTurn(
    { end },
    {
      task: {
        ...(outcome === 'completed' && message && !turn.housekeeping && { summary: message }),
        ...(isWarned(run) && { warning: undefined }),
        assumptions: [...task.assumptions, ...assumed.map((text) => text.replace(/^[*_\s]+/, ''))].slice(
          -MAX_ASSUMPTIONS,
        ),
      },
      notes: message ? [{ kind: outcome === 'failed' ? 'warning' : 'message', text: message, detail: message }] : [],
    },
  );
}
