import type { Handlers } from '../../api/method';
import type { taskMethods } from '../../api/methods/tasks';
import { DroverError } from '../../core/errors';
import { isLanding } from '../../core/lifecycle';
import { isActive, isInteractive, type Task } from '../../core/task';
import { isBusy } from '../../core/turn-moves';
import type { LiveAgents } from '../agents/live-agents';
import type { Control } from '../control';
import type { Environments } from '../environments';
import { queuedStatus } from '../intake';
import { merged, type Change, type Ledger } from '../ledger';
import type { Questions } from '../questions';
import type { Views } from '../views';
import { refusal } from './refusal';

/** More than a person writes while one turn runs. It bounds what a program can pile up. */
const MAX_FOLLOW_UPS = 50;

interface Parts {
  readonly ledger: Ledger;
  readonly views: Views;
  readonly control: Control;
  readonly live: LiveAgents;
  readonly questions: Questions;
  readonly environments: Environments;
}

type Names =
  'enqueue' | 'runNow' | 'prioritise' | 'send' | 'interrupt' | 'finish' | 'skipStep' | 'cancel' | 'retry' | 'archive';

/** The calls that change one task's course. */
export function steeringHandlers(parts: Parts): Pick<Handlers<typeof taskMethods>, Names> {
  const { ledger, views, control, live, questions, environments } = parts;

  const act = async ({ task, key }: { task: string; key?: string }, work: (task: Task) => Promise<unknown>) =>
    views.task(await ledger.once(task, key, work));
  const change = (call: { task: string; key?: string }, decide: (task: Task) => Change) =>
    act(call, (task) => ledger.commit(task.id, { ...decide(task), key: call.key }));

  return {
    enqueue: (call) =>
      change(call, (task) => {
        if (task.status.state !== 'draft') throw refusal('queue', task, 'Only a draft can be queued.');
        return { status: queuedStatus(task.spec) };
      }),

    runNow: (call) =>
      change(call, (task) => {
        if (!['draft', 'queued'].includes(task.status.state))
          throw refusal('start', task, 'Only a draft or a queued task can be started.');
        return { status: { state: 'queued' }, task: { runNow: true } };
      }),

    prioritise: ({ priority, ...call }) => change(call, ({ spec }) => ({ task: { spec: { ...spec, priority } } })),

    send: ({ text, ...call }) =>
      act(call, (task) => {
        const { id, status, followUps } = task;
        if (status.state === 'done' || task.shelf === 'removed')
          throw refusal('send to', task, 'Queue a new task instead.');
        if (isLanding(status)) throw refusal('send to', task, 'Wait until it has landed, or come back to review.');
        if (status.state === 'review') return control.sendBack(id, text, { key: call.key });
        const asking = questions.openFor(id).find(({ lapses, parts }) => lapses && parts[0]?.freeText);
        // The agent ended its turn on a question, so the next thing said to it is the answer.
        if (asking) return questions.answer(asking, { by: 'user', choices: [{ labels: [], text }] }, { key: call.key });
        if (followUps.length >= MAX_FOLLOW_UPS)
          throw refusal('send to', task, `${MAX_FOLLOW_UPS} follow-ups are waiting already.`);
        const again = status.state === 'failed' || status.state === 'cancelled' ? nextAttempt(task) : {};
        return ledger.commit(id, merged(again, { key: call.key, task: { followUps: [...followUps, text] } }));
      }),

    interrupt: (call) =>
      act(call, async (task) => {
        const agent = live.of(task);
        if (!agent?.session || !isBusy(agent.reading))
          throw refusal('interrupt', task, 'Its agent is not at work. To stop the task, cancel it.');
        await ledger.commit(task.id, { key: call.key });
        await agent.session.interrupt();
      }),

    finish: (call) =>
      change(call, (task) => {
        const { status, progress } = task;
        const interrupted = status.state === 'waiting' && status.reason === 'interrupted';
        if (!progress || !(interrupted || (isInteractive(task) && isActive(task)))) {
          throw refusal('finish', task, 'Only an interactive session or an interrupted task can be finished by hand.');
        }
        return { task: { progress: { ...progress, finishing: true } } };
      }),

    skipStep: (call) =>
      change(call, (task) => {
        const { progress, status } = task;
        if (!progress?.step || status.state !== 'waiting' || status.reason !== 'question') {
          throw refusal('skip a step of', task, 'Only a step that is waiting for an answer can be skipped.');
        }
        const skipping = { task: { progress: { ...progress, step: { ...progress.step, skip: true } } } };
        return merged(skipping, questions.withdrawal(questions.openFor(task.id)));
      }),

    cancel: (call) =>
      act(call, (task) => {
        if (task.status.state === 'done') throw refusal('cancel', task, 'There is nothing left to stop.');
        return control.cancel(task.id, call.key);
      }),

    retry: ({ environment, ...call }) =>
      act(call, async ({ id }) => {
        nextAttempt(ledger.task(id));
        await environments.revive(id, environment);
        await ledger.commit(id, { ...nextAttempt(ledger.task(id)), key: call.key });
      }),

    archive: ({ archived, ...call }) =>
      change(call, (task) => {
        if (task.shelf === 'removed') throw refusal('archive', task, 'Restore it first.');
        if (isActive(task)) throw refusal('archive', task, 'Cancel it first.');
        return { task: { shelf: archived ? 'archived' : undefined } };
      }),
  };
}

function nextAttempt(task: Task): Change {
  const { status, spec, usage, progress } = task;
  if (task.shelf === 'removed') throw refusal('retry', task, 'Restore it first.');
  if (status.state !== 'failed' && status.state !== 'cancelled')
    throw refusal('retry', task, 'Only a failed or cancelled task can be retried.');
  if (spec.budgetUsd !== undefined && (usage.costUsd ?? 0) >= spec.budgetUsd) {
    throw new DroverError(
      'budget_spent',
      `Cannot retry "${spec.title}": its budget is spent. Queue a new task with its branch as the base.`,
    );
  }
  const fresh = { progress: undefined, respawn: undefined, shelf: undefined };
  return { status: { state: 'queued' }, task: { ...fresh, agent: progress?.step?.ownAgent ?? task.agent } };
}
