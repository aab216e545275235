import { formatMoment } from '../../base/time';
import { choose } from '../../core/question/answers';
import type { Trouble } from '../../core/session/reading';
import type { Task } from '../../core/task/task';
import type { Holds } from '../questions/holds';
import type { Questions } from '../questions/questions';
import type { LiveAgents } from '../sessions/live-agents';
import { merged, type Change } from '../state/change';
import { Suspension, type Run } from '../state/run';
import type { Workspaces } from '../workspace/workspaces';

interface Parts {
  readonly questions: Questions;
  readonly holds: Holds;
  readonly live: LiveAgents;
  readonly workspaces: Workspaces;
}

/** What a turn does when it meets a usage limit, an expired login or empty credit. */
export class AccountTrouble {
  constructor(private readonly parts: Parts) {}

  /** Stops the turn, and every task on the same account, until a limit resets or a person has seen to the account. */
  async hold(run: Run, trouble: Trouble): Promise<never> {
    const { live, holds, workspaces, questions } = this.parts;
    const change = trouble.kind === 'limit' ? this.#forLimit(run.task, trouble) : this.#forPerson(run, trouble);
    await run.commitTurn({ held: true }, change);
    const agent = live.of(run.task);
    if (agent?.owner === 'task' && holds.on(run.task.agent.account)?.probe !== run.id) await live.end(agent);
    await workspaces.checkpoint(run.id, 'Held');
    const asks = questions.openFor(run.id).length > 0;
    throw new Suspension(asks ? { state: 'waiting', reason: 'question' } : { state: 'queued' });
  }

  #forLimit(task: Task, limit: Extract<Trouble, { kind: 'limit' }>): Change {
    const { holds } = this.parts;
    const hold = holds.forLimit(task, limit);
    const until = hold.untilMs === undefined ? 'you release them' : formatMoment(hold.resetsAtMs ?? hold.untilMs);
    const text = `Holding the tasks of ${hold.agent} until ${until}, because of its limit: ${limit.text}`;
    return { ...holds.placing(hold), notes: [{ kind: 'decision', text, lane: 'limit' }] };
  }

  /** The first task to meet the trouble asks. The others queue behind its question. */
  #forPerson({ task, turn }: Run, { kind, text: cause }: Trouble): Change {
    const { holds, questions } = this.parts;
    const { account, name } = task.agent;
    if (holds.on(account)?.question) return {};
    const cure = kind === 'login' ? 'Log in again in a terminal' : 'Add credit to the account';
    const text = `${name} cannot go on: ${cause} ${cure}, and its tasks will carry on.`;
    const parts = [choose(text, ['Try again'])];
    const asking = { key: `account:${turn.inputId}`, kind: 'question', text, parts } as const;
    const hold = { account, agent: name, text: cause, question: questions.idOf(task, asking), strikes: 0 };
    return merged(questions.opening(task, asking), holds.placing(hold));
  }
}
