import { formatMoment } from '../../base/time';
import { choose } from '../../core/question/answers';
import type { Trouble } from '../../core/session/reading';
import { merged, type Change } from '../state/change';
import { Suspension } from '../state/halts';
import type { Run } from '../state/run';

/** Stops the turn, and every task on the same account, until a limit resets or a person has seen to the account. */
export async function holdAccount(run: Run, trouble: Trouble): Promise<never> {
  const { live, holds } = run.parts;
  await run.commitTurn({ held: true }, trouble.kind === 'limit' ? forLimit(run, trouble) : forPerson(run, trouble));
  const agent = live.of(run.task);
  if (agent?.owner === 'task' && holds.on(run.task.agent.account)?.probe !== run.id) await live.end(agent.id);
  await run.parts.workspaces.checkpoint(run.id, 'Held');
  const asks = run.parts.questions.openFor(run.id).length > 0;
  throw new Suspension(asks ? { state: 'waiting', reason: 'question' } : { state: 'queued' });
}

function forLimit(run: Run, limit: Extract<Trouble, { kind: 'limit' }>): Change {
  const { holds } = run.parts;
  const hold = holds.forLimit(run.task, limit);
  const until = hold.untilMs === undefined ? 'you release them' : formatMoment(hold.resetsAtMs ?? hold.untilMs);
  const text = `Holding the tasks of ${hold.agent} until ${until}, because of its limit: ${limit.text}`;
  return { values: holds.placing(hold), notes: [{ kind: 'decision', text, lane: 'limit' }] };
}

/** The first task to meet the trouble asks. The others queue behind its question. */
function forPerson(run: Run, { kind, text: cause }: Trouble): Change {
  const { holds, questions } = run.parts;
  const { account, name } = run.task.agent;
  if (holds.on(account)?.question) return {};
  const cure = kind === 'login' ? 'Log in again in a terminal' : 'Add credit to the account';
  const text = `${name} cannot go on: ${cause} ${cure}, and its tasks will carry on.`;
  const asking = {
    key: `account:${run.turn.inputId}`,
    kind: 'question',
    text,
    parts: [choose(text, ['Try again'])],
  } as const;
  const question = questions.idOf(run.task, asking);
  return merged(questions.opening(run.task, asking), {
    values: holds.placing({ account, agent: name, text: cause, question, strikes: 0 }),
  });
}
