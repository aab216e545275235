import { head, oneLine, paragraphs, plainText } from '../../base/text';
import { formatClock } from '../../base/time';
import { deadlineText } from '../question/deadline-text';
import type { QuestionView } from '../question/question';
import type { Settings } from '../settings';
import type { TaskView } from '../task/view';
import { formatCost, outcomeOf, outcomes, outcomeTitles } from './report';

/** What is worth a message to someone who is away. In the `json` format, this is the whole body. */
export interface Alert {
  readonly type: 'needs_you' | 'failed' | 'queue_finished';
  readonly title: string;
  readonly message: string;
  readonly task?: string;
  /** The id to give to `drover answer`. */
  readonly question?: string;
}

/** ntfy turns a body past 4,096 bytes into an attachment, and a character takes up to three. */
const LONGEST_MESSAGE = 1300;

const message = (...parts: (string | undefined)[]): string => head(plainText(paragraphs(...parts)), LONGEST_MESSAGE);

/** A text that gives up its end to make room for `last`. */
const endingWith = (text: string, last: string | undefined): string =>
  last === undefined ? text : paragraphs(head(text, LONGEST_MESSAGE - last.length - 2), last);

/** A plan that will be accepted in a moment does not need the user. */
export const isWorthAnAlert = ({ deadline }: Pick<QuestionView, 'deadline'>): boolean => deadline?.then !== 'accept';

/** It has the time of day too, since a message may be read long after it came. */
export const deadlineSentence = (deadline: QuestionView['deadline'], nowMs: number): string | undefined =>
  deadline && `If nobody answers, ${deadlineText(deadline, nowMs)}, at ${formatClock(deadline.atMs)}.`;

export function questionAlert({ id, task, title, text, detail, parts, deadline }: QuestionView, nowMs: number): Alert {
  const command = detail?.format === 'command' && !text.includes(detail.text) ? head(detail.text, 400) : undefined;
  const asked = parts.map((part) => {
    const options = part.options.map(({ label }) => `• ${label}`);
    return [...(text.includes(part.text) ? [] : [part.text]), ...options].join('\n');
  });
  const heading = `Needs you: ${oneLine(title)}`;
  const whole = endingWith(message(text, command, ...asked), deadlineSentence(deadline, nowMs));
  return { type: 'needs_you', title: heading, message: whole, task, question: id };
}

export const failureAlert = (task: string, title: string, detail: string): Alert => ({
  type: 'failed',
  title: `Failed: ${oneLine(title)}`,
  message: message(detail),
  task,
});

export const pullRequestAlert = (task: string, title: string, text: string, url: string | undefined): Alert => ({
  type: 'needs_you',
  title: `Pull request: ${oneLine(title)}`,
  message: endingWith(message(text), url),
  task,
});

/** Sums up these tasks, the most pressing first, as the report does. */
export function finishedAlert(tasks: readonly TaskView[]): Alert {
  const words = { review: 'to review', done: 'done', waiting: 'waiting for you', failed: 'failed' };
  const counts = Object.entries(words).flatMap(([state, word]) => {
    const amount = tasks.filter((task) => task.state === state).length;
    return amount > 0 ? `${amount} ${word}` : [];
  });
  const lines = outcomes.flatMap((outcome) =>
    tasks
      .filter((task) => outcomeOf(task) === outcome)
      .map(({ title }) => `${outcomeTitles[outcome]}: ${oneLine(title, 60)}`),
  );
  const cost = totalCost(tasks);
  const withLines = (shown: number): string =>
    paragraphs(
      `In the last 24 hours: ${counts.join(', ')}.`,
      [...lines.slice(0, shown), ...(shown < lines.length ? [`and ${lines.length - shown} more`] : [])].join('\n'),
      cost && `Cost: ${cost}`,
    );
  let shown = 0;
  while (shown < lines.length && withLines(shown + 1).length <= LONGEST_MESSAGE) shown++;
  return { type: 'queue_finished', title: 'Queue finished', message: withLines(shown) };
}

/** Money that was billed, money that was not, and tokens with no price are never added to each other. */
function totalCost(tasks: readonly TaskView[]): string {
  const sums = new Map<string, TaskView['usage']>();
  for (const { usage } of tasks) {
    const kind = usage.costUsd ? (usage.costBasis ?? 'reported') : 'tokens';
    const { inputTokens = 0, outputTokens = 0, costUsd = 0 } = sums.get(kind) ?? {};
    sums.set(kind, {
      ...usage,
      inputTokens: inputTokens + usage.inputTokens,
      outputTokens: outputTokens + usage.outputTokens,
      costUsd: costUsd + (usage.costUsd ?? 0),
    });
  }
  return [...sums.values()].flatMap((sum) => formatCost(sum) ?? []).join(' + ');
}

const json = (value: unknown) => ({ headers: { 'content-type': 'application/json' }, body: JSON.stringify(value) });

/** Slack reads `<…>` as a link or as a mention of everyone. */
const forSlack = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

const ntfyTags = { needs_you: 'question', failed: 'x', queue_finished: 'white_check_mark' };

export function webhookRequest(alert: Alert, url: string, format: Settings['webhookFormat']) {
  if (format === 'json') return { url, ...json(alert) };
  if (format === 'slack')
    return { url, ...json({ text: forSlack(`${alert.title}\n${alert.message}`), mrkdwn: false }) };
  // ntfy takes these as headers too, but a header cannot hold a title in any script.
  const address = new URL(url);
  address.searchParams.set('title', alert.title);
  address.searchParams.set('tags', ntfyTags[alert.type]);
  if (alert.type === 'needs_you') address.searchParams.set('priority', 'high');
  return { url: address.href, headers: { 'content-type': 'text/plain; charset=utf-8' }, body: alert.message };
}
