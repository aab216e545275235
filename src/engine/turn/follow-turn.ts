import { scoped } from '../../base/scope';
import { formatDuration, formatUsd } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import { familyOf, isBudgetSpent, spentUsd, type LookUp } from '../../core/opinions/family';
import type { Ending } from '../../core/task/progress';
import type { Task } from '../../core/task/task';
import { decideTurn, isSilent, type TurnDecision } from '../../core/turn/decisions';
import { CARRY_ON } from '../../core/turn/prompts';
import type { Agents } from '../ports/agents';
import type { Questions } from '../questions/questions';
import type { Places } from '../sessions/places';
import type { LiveAgents } from '../sessions/live-agents';
import { Failure, Suspension, timedOut, type Run } from '../state/run';
import type { State } from '../state/state';
import { replaceInput, type Conversations } from './conversations';
import type { Delivery } from './delivery';
import type { AccountTrouble } from './hold-account';
import type { UnclearSessions } from './unclear-sessions';

const NO_PROGRESS = 'No progress for';

interface Parts extends Pick<State, 'clock' | 'tasks' | 'settings'> {
  readonly agents: Agents;
  readonly questions: Questions;
  readonly places: Places;
  readonly live: LiveAgents;
  readonly conversations: Conversations;
  readonly delivery: Delivery;
  readonly unclear: UnclearSessions;
  readonly accounts: AccountTrouble;
}

/** Follows the stored turn to its end: asks `decideTurn` what to do, does it, and asks again. */
export class TurnLoop {
  constructor(private readonly parts: Parts) {}

  untilEnd(run: Run, parent: AbortSignal): Promise<Ending> {
    const { unclear } = this.parts;
    return scoped(parent, async ({ signal }) => {
      for (;;) {
        signal.throwIfAborted();
        const answered = unclear.closedQuestion(run);
        const ending = await (answered
          ? unclear.actOn(run, answered, signal)
          : this.#act(run, this.#decide(run), signal));
        if (ending) return ending;
      }
    });
  }

  #decide({ task, turn }: Run): TurnDecision {
    const { agents, live, questions, settings } = this.parts;
    const canResume = agents.get(task.agent.name, settings()).can.resume;
    const openQuestions = questions.openFor(task.id);
    const decision = decideTurn({ task, turn, canResume, reading: live.readingOf(task), openQuestions });
    if (!['complete', 'fail', 'skip'].includes(decision.kind)) checkBudget(task, this.parts.tasks.find);
    return decision;
  }

  async #act(run: Run, decision: TurnDecision, signal: AbortSignal): Promise<Ending | undefined> {
    const { live, conversations, delivery, unclear, accounts } = this.parts;
    switch (decision.kind) {
      case 'start':
        return conversations.startSession(run, signal, decision.afresh);
      case 'restart':
        return conversations.restart(run, decision, signal);
      case 'send':
        return delivery.advance(run, signal);
      case 'watch':
        return this.#watch(run, signal);
      case 'judge':
        return unclear.judgeScreen(run, signal);
      case 'background':
        return unclear.waitForBackgroundShells(run, signal);
      case 'hold':
        return accounts.hold(run, decision.trouble);
      case 'release':
        await (decision.prompt ? replaceInput(run, CARRY_ON) : run.commitTurn({ held: false }));
        return undefined;
      case 'suspend':
        throw new Suspension({ state: 'waiting', reason: decision.reason });
      case 'timeout':
        throw timedOut(run.task);
      case 'complete':
        if (run.task.placement && !(await this.#isHome(run, signal))) return undefined;
        return { outcome: 'completed', message: isSilent(run.turn) ? '' : (live.readingOf(run.task)?.message ?? '') };
      case 'fail':
        return { outcome: 'failed', message: await conversations.describeFailure(run, decision.cause) };
      case 'skip':
        await live.endAgentOf(run.task);
        return { outcome: 'skipped', message: '' };
    }
  }

  /** A turn on an executor is over only once its work is here. If the place has gone first, its session is about to say so. */
  async #isHome(run: Run, signal: AbortSignal): Promise<boolean> {
    const { places, live } = this.parts;
    const place = await places.of(run.id);
    await run.park(place.pull(signal));
    const exit = live.readingOf(run.task)?.exit;
    if (exit) return exit.placeGone === undefined;
    if (place.remote?.instance !== undefined) return true;
    await run.nextChange(undefined, signal);
    return false;
  }

  /** Waits for news. Silence never stops an agent, but a long one gets a warning. */
  async #watch(run: Run, signal: AbortSignal): Promise<undefined> {
    const { clock, live, settings } = this.parts;
    const patienceMs = settings().noProgressMinutes * MINUTE_MS;
    const warnAtMs = Math.max(live.of(run.task)?.activeAtMs ?? 0, run.task.stateSinceMs) + patienceMs;
    const stalled = clock.now() >= warnAtMs;
    if (stalled === warnsOfNoProgress(run.task)) return run.nextChange(stalled ? undefined : warnAtMs, signal);
    const warning = stalled ? `${NO_PROGRESS} ${formatDuration(patienceMs)}` : undefined;
    await run.commit({}, { task: { warning }, notes: warning ? [{ kind: 'warning', text: warning }] : [] });
    return undefined;
  }
}

export const warnsOfNoProgress = ({ warning }: Task): boolean => !!warning?.startsWith(NO_PROGRESS);

function checkBudget(task: Task, lookUp: LookUp): void {
  if (!isBudgetSpent(task, lookUp)) return;
  const [spent, budget] = [formatUsd(spentUsd(task, lookUp)), formatUsd(task.spec.budgetUsd ?? 0)];
  const sharing = familyOf(task, lookUp).length;
  const who =
    sharing > 1
      ? `The ${sharing} tasks that share its budget of ${budget} spent ${spent}`
      : `It spent ${spent} of its budget of ${budget}`;
  throw new Failure('budget', `${who}. Its work is kept.`);
}
