import { Scope } from '../../base/scope';
import { DAY_MS, MINUTE_MS } from '../../base/time';
import { usesPhone } from '../../core/question/phone';
import {
  failureAlert,
  finishedAlert,
  isWorthAnAlert,
  pullRequestAlert,
  questionAlert,
  webhookRequest,
  type Alert,
} from '../../core/report/alerts';
import { runsUnattended, willStart } from '../../core/scheduling/queue';
import { isLanding } from '../../core/task/lifecycle';
import type { Task } from '../../core/task/task';
import type { TaskView } from '../../core/task/view';
import type { System } from '../ports/system';
import type { Absence } from '../questions/absence';
import type { Questions } from '../questions/questions';
import { Alarm } from '../state/alarm';
import type { State } from '../state/state';
import { Offers } from './offers';
import { Replies } from './replies';
import { Sender } from './sender';

/** While a service is down, messages wait their turn. Past this many, new ones are dropped. */
const MOST_WAITING = 50;
/** `drover run` closes its engine as the queue finishes, and that is the message most wanted. */
const LAST_DELIVERY_MS = 4000;
/** An answer from the phone would start the queue again, so the summary waits this long for one. */
const ANSWER_WAIT_MS = 30 * MINUTE_MS;

interface Parts extends Omit<State, 'taskFiles' | 'environments'> {
  readonly system: Pick<System, 'post' | 'request' | 'readLines'>;
  readonly questions: Questions;
  readonly absence: Absence;
  readonly views: { tasks(tasks: readonly Task[]): TaskView[] };
}

/** Posts "needs you", "failed" and "queue finished" to the user's webhook, and takes answers from a phone. */
export function sendAlerts(parts: Parts, signal: AbortSignal): void {
  const { clock, tasks, events, settings } = parts;
  const send = outbox(parts, signal);
  events.add((event) => {
    if (!settings().webhookUrl) return;
    if (event.type === 'question.asked' && isWorthAnAlert(event.question) && !usesPhone(settings()))
      send(questionAlert(event.question, clock.now()));
    if (event.type === 'task.failed') send(failureAlert(event.task, tasks.get(event.task).spec.title, event.detail));
    if (event.type === 'pr.notice')
      send(pullRequestAlert(event.task, tasks.get(event.task).spec.title, event.text, event.url));
  }, signal);
  sumUpWhenFinished(parts, send, signal);
  connectPhone(parts, signal);
}

function connectPhone(parts: Parts, signal: AbortSignal): void {
  const offers = new Offers(parts);
  const sender = new Sender({ ...parts, offers }, signal);
  const replies = new Replies({ ...parts, offers, sender }, signal);
  parts.questions.collectAnswer = (id) => replies.collect(id);
  parts.notifier.listen(() => {
    sender.update();
    replies.update();
  }, signal);
}

function sumUpWhenFinished(parts: Parts, send: (alert: Alert) => void, signal: AbortSignal): void {
  const { clock, tasks, events, settings, questions, views } = parts;
  const alarm = new Alarm(clock, sumUp, signal);
  let announced = false;
  /** Whether a task has finished since the last summary. */
  let hasNews = false;
  let isWaiting = false;
  signal.addEventListener('abort', () => isWaiting && sumUp());

  // Landing comes after a task has completed, and no event at its end would send the message.
  const isPending = (task: Task): boolean =>
    (runsUnattended(task) && !isLanding(task.status)) || willStart(task, tasks.find, clock.now());

  function sumUp(): void {
    alarm.set(undefined);
    isWaiting = false;
    if (tasks.active().some(isPending)) return;
    [announced, hasNews] = [true, false];
    const states = ['review', 'done', 'waiting', 'failed'] as const;
    const recent = tasks.query({ states, shelves: ['none'], sinceMs: clock.now() - DAY_MS });
    if (recent.length > 0) send(finishedAlert(views.tasks(recent)));
  }

  events.add(({ type }) => {
    if (type === 'task.started' || type === 'task.resumed') announced = false;
    if (announced || !settings().webhookUrl) return;
    const hasFinished = type === 'task.completed' || type === 'task.failed';
    hasNews ||= hasFinished;
    if (!usesPhone(settings())) return hasFinished ? sumUp() : undefined;
    if (!hasNews || !(hasFinished || type === 'task.waiting' || type === 'task.cancelled')) return;
    const open = questions.open();
    if (open.length === 0) return sumUp();
    // A deadline starts the queue again too.
    const lastDeadlineMs = Math.max(...open.map(({ deadline }) => deadline?.atMs ?? 0));
    isWaiting = true;
    alarm.set(Math.max(clock.now() + ANSWER_WAIT_MS, lastDeadlineMs + MINUTE_MS));
  }, signal);
}

function outbox(parts: Parts, signal: AbortSignal): (alert: Alert) => void {
  const { clock, background, system, questions, settings, logger } = parts;
  const deliveries = new Scope();
  let line = Promise.resolve();
  let waiting = 0;
  signal.addEventListener('abort', () => {
    new Alarm(clock, () => deliveries.end(), deliveries.signal).setAfter(LAST_DELIVERY_MS);
    // The summary may join the line as the engine closes, from a later listener.
    queueMicrotask(() => void line.then(() => deliveries.end()));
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
