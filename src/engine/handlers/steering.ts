import type { SomeHandlers } from '../../api/api';
import { DroverError } from '../../base/errors';
import { candidatesOf, isBudgetSpent } from '../../core/opinions/family';
import { missedStartMs, queuedStatus } from '../../core/scheduling/timing';
import { isLanding, refusal } from '../../core/task/lifecycle';
import { isActive, isInteractive, withCaveat, type Task } from '../../core/task/task';
import { isBusy } from '../../core/turn/decisions';
import type { Questions } from '../questions/questions';
import type { Control } from '../run/control';
import { beforeFollowUp, withdrawal } from '../run/follow-ups';
import type { Commands } from '../sessions/commands';
import type { LiveAgents } from '../sessions/live-agents';
import { merged, type Change } from '../state/change';
import type { State } from '../state/state';
import type { Views } from './views';

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger'> {
  readonly questions: Questions;
  readonly live: LiveAgents;
  readonly commands: Commands;
  readonly control: Control;
  readonly views: Views;
}

/** The calls that change one task's course. */
export function steeringHandlers({ clock, tasks, ledger, questions, live, commands, control, views }: Parts) {
  const act = async ({ task, key }: { task: string; key?: string }, work: (task: Task) => Promise<unknown>) =>
    views.task(await ledger.once(task, key, work));
  const change = (call: { task: string; key?: string }, decide: (task: Task) => Change) =>
    act(call, (task) => ledger.commit(task.id, { ...decide(task), key: call.key }));

  return {
    enqueue: (call) =>
      act(call, (task) => {
        // Queueing one candidate queues them all, so a selection of several comes here again.
        if (task.candidate && task.status.state !== 'draft' && isActive(task)) return ledger.save();
        if (task.status.state !== 'draft') throw refusal('queue', task, 'Only a draft can be queued.');
        const others = candidatesOf(task, tasks.find).filter(
          ({ id, status }) => id !== task.id && status.state === 'draft',
        );
        const queueing = { status: queuedStatus(task.spec, clock.now()), key: call.key };
        return Promise.all([...others, task].map(({ id }) => ledger.commit(id, queueing)));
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
        if (isLanding(task.status)) throw refusal('send to', task, 'Wait for that, or cancel it.');
        if (task.status.state === 'review' && isBudgetSpent(task, tasks.find))
          throw new DroverError('budget_spent', `Cannot send to "${task.spec.title}": its budget is spent.`);
        return control.sendBack(task.id, text, { ...beforeFollowUp(task), key: call.key });
      }),

    withdraw: ({ followUp, ...call }) => change(call, (task) => withdrawal(task, followUp)),

    interrupt: (call) =>
      act(call, async (task) => {
        const agent = live.of(task);
        if (!agent?.session || !isBusy(agent.reading))
          throw refusal('interrupt', task, 'Its agent is not at work. To stop the task, cancel it.');
        await ledger.commit(task.id, { key: call.key });
        if (!(await agent.session.interrupt()))
          throw refusal('interrupt', task, 'Its agent did not stop at the key. Open its terminal, or cancel the task.');
      }),

    finish: (call) =>
      change(call, (task) => {
        const { status, progress } = task;
        const interrupted = status.state === 'waiting' && status.reason === 'interrupted';
        if (!progress || !(interrupted || (isInteractive(task) && isActive(task) && !isLanding(status)))) {
          throw refusal('finish', task, 'Only an interactive session or an interrupted task can be finished by hand.');
        }
        const caveat = interrupted && withCaveat(task, 'It was interrupted, and finished as it stood.');
        return { task: { progress: { ...progress, finishing: true }, ...caveat } };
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
      act(call, async (task) => {
        if (task.status.state !== 'done') await control.cancel(task.id, call.key);
        const now = tasks.get(task.id);
        const advice = now.review.landed ? 'Its work has landed.' : 'There is nothing left to stop.';
        if (now.status.state === 'done') throw refusal('cancel', now, advice);
      }),

    retry: ({ environment, onSchedule, ...call }) =>
      act(call, (task) => {
        const atMs = onSchedule ? missedStartMs(task, clock.now()) : undefined;
        if (onSchedule && atMs === undefined) throw refusal('schedule', task, 'It has no scheduled time still ahead.');
        return control.retry(task.id, environment, call.key, atMs);
      }),

    check: ({ command, environment, ...call }) =>
      act(call, ({ id }) => control.check(id, command, environment, call.key)),

    archive: ({ archived, ...call }) =>
      act(call, async (task) => {
        if (task.shelf === 'removed') throw refusal('archive', task, 'Restore it first.');
        if (isActive(task)) throw refusal('archive', task, 'Cancel it first.');
        await ledger.commit(task.id, { task: { shelf: archived ? 'archived' : undefined }, key: call.key });
        if (archived) await commands.end(task.id, 'script');
      }),
  } satisfies SomeHandlers;
}
