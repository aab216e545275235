import { Scope } from '../../base/scope';
import { DAY_MS } from '../../base/time';
import { failureAlert, finishedAlert, questionAlert, webhookRequest, type Alert } from '../../core/report/alerts';
import type { DroverEvent } from '../../core/task/events';
import { isLanding } from '../../core/task/lifecycle';
import type { Task, TaskState } from '../../core/task/task';
import type { OverviewParts } from '../handlers/parts';
import { isAtWork, willStart } from './workload';

/** While a service is down, messages wait their turn. Past this many, new ones are dropped. */
const MOST_WAITING = 50;
/** `drover run` closes its engine as the queue finishes, and that is the message most wanted. */
const LAST_DELIVERY_MS = 4000;

/** Posts "needs you", "failed" and "queue finished" to the user's webhook, in order. */
export function sendAlerts(parts: OverviewParts, signal: AbortSignal): void {
  const { ledger, settings } = parts;
  const send = outbox(parts, signal);
  let announced = false;

  // Landing follows the end of a task's work, and brings no further event that would end the wait.
  const isPending = (task: Task): boolean => (isAtWork(task) && !isLanding(task.status)) || willStart(task, ledger);

  function recently(state: TaskState): number {
    return ledger.store.tasks({ states: [state], shelves: ['none'], sinceMs: Date.now() - DAY_MS }).length;
  }

  function hear(event: DroverEvent): void {
    if (event.type === 'task.started' || event.type === 'task.resumed') announced = false;
    if (!settings().webhookUrl) return;
    if (event.type === 'question.asked' && event.question.deadline?.then !== 'accept')
      send(questionAlert(event.question));
    if (event.type === 'task.failed') send(failureAlert(event.task, ledger.task(event.task).spec.title, event.detail));
    if (event.type !== 'task.completed' && event.type !== 'task.failed') return;
    if (announced || ledger.active().some(isPending)) return;
    announced = true;
    send(
      finishedAlert({
        review: recently('review'),
        done: recently('done'),
        waiting: recently('waiting'),
        failed: recently('failed'),
      }),
    );
  }

  ledger.events.add(hear, signal);
}

function outbox({ ledger, system, settings, logger }: OverviewParts, signal: AbortSignal): (alert: Alert) => void {
  const deliveries = new Scope();
  let line = Promise.resolve();
  let waiting = 0;
  signal.addEventListener('abort', () => waiting > 0 && setTimeout(() => deliveries.end(), LAST_DELIVERY_MS).unref());

  async function deliver(alert: Alert): Promise<void> {
    const { webhookUrl, webhookFormat } = settings();
    const settled = alert.question && !signal.aborted && ledger.store.question(alert.question)?.state !== 'open';
    if (webhookUrl && !settled) await system.post(webhookRequest(alert, webhookUrl, webhookFormat), deliveries.signal);
  }

  return (alert) => {
    if (waiting >= MOST_WAITING) return logger.warn(`The webhook is too far behind, so "${alert.title}" was not sent.`);
    waiting++;
    const delivery = line.then(() => deliver(alert)).finally(() => waiting--);
    ledger.background(delivery);
    line = delivery.catch(() => undefined);
  };
}
