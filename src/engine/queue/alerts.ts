import { Scope } from '../../base/scope';
import { DAY_MS } from '../../base/time';
import { failureAlert, finishedAlert, questionAlert, webhookRequest, type Alert } from '../../core/report/alerts';
import { runsUnattended, willStart } from '../../core/scheduling/queue';
import { isLanding } from '../../core/task/lifecycle';
import type { Task, TaskState } from '../../core/task/task';
import type { System } from '../ports/system';
import type { Questions } from '../questions/questions';
import { Alarm } from '../state/alarm';
import type { State } from '../state/state';

/** While a service is down, messages wait their turn. Past this many, new ones are dropped. */
const MOST_WAITING = 50;
/** `drover run` closes its engine as the queue finishes, and that is the message most wanted. */
const LAST_DELIVERY_MS = 4000;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'events' | 'background' | 'settings' | 'logger'> {
  readonly system: Pick<System, 'post'>;
  readonly questions: Questions;
}

/** Posts "needs you", "failed" and "queue finished" to the user's webhook, in order. */
export function sendAlerts(parts: Parts, signal: AbortSignal): void {
  const { clock, tasks, events, settings } = parts;
  const send = outbox(parts, signal);
  let announced = false;

  // Landing comes after a task has completed, and no event at its end would send the message.
  const isPending = (task: Task): boolean =>
    (runsUnattended(task) && !isLanding(task.status)) || willStart(task, tasks.find, clock.now());

  const recently = (state: TaskState): number =>
    tasks.query({ states: [state], shelves: ['none'], sinceMs: clock.now() - DAY_MS }).length;

  events.add((event) => {
    if (event.type === 'task.started' || event.type === 'task.resumed') announced = false;
    if (!settings().webhookUrl) return;
    if (event.type === 'question.asked' && event.question.deadline?.then !== 'accept')
      send(questionAlert(event.question));
    if (event.type === 'task.failed') send(failureAlert(event.task, tasks.get(event.task).spec.title, event.detail));
    if (event.type !== 'task.completed' && event.type !== 'task.failed') return;
    if (announced || tasks.active().some(isPending)) return;
    announced = true;
    const finished = { review: recently('review'), done: recently('done') };
    send(finishedAlert({ ...finished, waiting: recently('waiting'), failed: recently('failed') }));
  }, signal);
}

function outbox(parts: Parts, signal: AbortSignal): (alert: Alert) => void {
  const { clock, background, system, questions, settings, logger } = parts;
  const deliveries = new Scope();
  let line = Promise.resolve();
  let waiting = 0;
  signal.addEventListener('abort', () => {
    new Alarm(clock, () => deliveries.end(), deliveries.signal).setAfter(LAST_DELIVERY_MS);
    void line.then(() => deliveries.end());
  });

  async function deliver(alert: Alert): Promise<void> {
    const { webhookUrl, webhookFormat } = settings();
    const answered = alert.question && !signal.aborted && questions.find(alert.question)?.state !== 'open';
    if (webhookUrl && !answered) await system.post(webhookRequest(alert, webhookUrl, webhookFormat), deliveries.signal);
  }

  return (alert) => {
    if (waiting >= MOST_WAITING) return logger.warn(`The webhook is too far behind, so "${alert.title}" was not sent.`);
    waiting++;
    const delivery = line.then(() => deliver(alert)).finally(() => waiting--);
    background.run(delivery);
    line = delivery.catch(() => undefined);
  };
}
