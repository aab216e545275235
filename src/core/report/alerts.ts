import { head, oneLine, paragraphs, plainText } from '../../base/text';
import type { QuestionView } from '../question/question';
import type { Settings } from '../settings';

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

export function questionAlert({ id, task, title, text, detail, parts }: QuestionView): Alert {
  const command = detail?.format === 'command' && !text.includes(detail.text) ? head(detail.text, 400) : undefined;
  const asked = parts.map((part) => {
    const options = part.options.map(({ label }) => `• ${label}`);
    return [...(text.includes(part.text) ? [] : [part.text]), ...options].join('\n');
  });
  const heading = `Needs you: ${oneLine(title)}`;
  return { type: 'needs_you', title: heading, message: message(text, command, ...asked), task, question: id };
}

export const failureAlert = (task: string, title: string, detail: string): Alert => ({
  type: 'failed',
  title: `Failed: ${oneLine(title)}`,
  message: message(detail),
  task,
});

export function finishedAlert(tasks: Readonly<Record<'review' | 'done' | 'waiting' | 'failed', number>>): Alert {
  const words = { review: 'to review', done: 'done', waiting: 'waiting for you', failed: 'failed' };
  const counts = (['review', 'done', 'waiting', 'failed'] as const)
    .filter((state) => tasks[state] > 0)
    .map((state) => `${tasks[state]} ${words[state]}`);
  return { type: 'queue_finished', title: 'Queue finished', message: `In the last 24 hours: ${counts.join(', ')}.` };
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
