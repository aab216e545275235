import type { Part, QuestionView } from '../../core/question';
import { count, head, oneLine, plainText } from '../../core/text';
import { codeBlock, inertMarkdown } from '../inert-text';
import { isComplete, partForText, sendsItself, type Sheet } from './answer-sheet';

/** The one command that a thread's Markdown may run. */
export const CHOOSE = 'drover.chooseOption';

/** What a link in a thread does. */
export type Move = { readonly part: number; readonly option: number } | 'submit' | 'hold' | 'skip' | 'open';

/** What fits in a comment without scrolling. */
const SHORT_LINES = 12;
const SHORT_CHARACTERS = 1200;
/** Past this a comment is slow to draw, and the document has the rest. */
const COMMENT_CHARACTERS = 20_000;

export const kindWords: Record<QuestionView['kind'], string> = {
  question: 'Question',
  permission: 'Permission',
  plan: 'Plan',
  dialog: 'Dialog',
};

const languages = { markdown: 'markdown', command: 'shellscript', diff: 'diff', text: 'text' };

const deadlineWords = {
  accept: 'the plan is accepted',
  deny: 'this is denied',
  skip: 'the step is skipped',
  fail: 'the task fails',
  decide: 'the agent decides for itself',
};

const isLong = (text: string): boolean => text.length > SHORT_CHARACTERS || text.split('\n').length > SHORT_LINES;

/** A plan is for reading, and the end of a long command must not hide below a scroll bar. */
export const needsDocument = ({ kind, detail }: QuestionView): boolean =>
  detail !== undefined && (kind === 'plan' || (detail.format !== 'diff' && isLong(detail.text)));

/** The read-only document of a question. Its thread sits on the first line. */
export function documentOf({ title, detail, kind, text }: QuestionView): string {
  const body =
    detail &&
    (detail.format === 'markdown' ? plainText(detail.text) : codeBlock(detail.text, languages[detail.format]));
  const whole = [isLong(text) && plainText(text), detail && (kind === 'plan' || isLong(detail.text)) && body];
  return `${[`# ${oneLine(title, 200)}`, ...whole.filter(Boolean)].join('\n\n')}\n`;
}

const link = (label: string, { id }: QuestionView, move: Move): string => {
  const args = encodeURIComponent(JSON.stringify([id, move]))
    .replace(/\(/g, '%28')
    .replace(/\)/g, '%29');
  return `[${label}](command:${CHOOSE}?${args} " ")`;
};

/** The bodies of a thread's comments. Each scrolls by itself, so the choices are never pushed out of sight. */
export function commentsOf(question: QuestionView, sheet: Sheet, isInDocument: boolean): string[] {
  const { parts, detail } = question;
  // With several parts, the question's own text only repeats them.
  const text = parts.some((part) => question.text.includes(part.text) && parts.length > 1) ? '' : question.text;
  const isBelow = isInDocument && detail !== undefined && (question.kind === 'plan' || isLong(detail.text));
  const isCut = !isBelow && isLong(detail?.text ?? '');
  const asked = [
    inertMarkdown(head(text, COMMENT_CHARACTERS)),
    isCut && link(`$(go-to-file) Open all ${count(detail?.text.split('\n').length ?? 0, 'line')}`, question, 'open'),
    detail && !isBelow && codeBlock(head(detail.text, COMMENT_CHARACTERS), languages[detail.format]),
    isBelow && '_It is shown in full below._',
  ];
  const choices = parts.map((part, index) => [
    !text.includes(part.text) && `**${inertMarkdown(oneLine(part.text, 2000))}**`,
    optionsOf(question, part, index, sheet),
  ]);
  const footer = footerOf(question, sheet);
  const isBrief = parts.length <= 1 && !isLong(text) && (isBelow || !detail);
  const bodies = isBrief
    ? [[...asked, ...choices.flat(), ...footer]]
    : [asked, ...choices.slice(0, -1), [...(choices.at(-1) ?? []), ...footer]];
  return bodies.map((blocks) => blocks.filter(Boolean).join('\n\n')).filter(Boolean);
}

function optionsOf(question: QuestionView, { options, multiple }: Part, part: number, sheet: Sheet): string {
  const { labels = [], text } = sheet[part] ?? {};
  const lines = options.map(({ label, description }, option) => {
    const isChosen = labels.includes(label);
    const box = multiple
      ? isChosen
        ? 'check'
        : 'primitive-square'
      : isChosen
        ? 'pass-filled'
        : 'circle-large-outline';
    const choice = link(`$(${box}) **${inertMarkdown(oneLine(label, 300))}**`, question, { part, option });
    return description ? `${choice} &nbsp;${inertMarkdown(oneLine(description, 600))}` : choice;
  });
  return [...lines, ...(text === undefined ? [] : [`$(edit) ${inertMarkdown(text)}`])].join('  \n');
}

function footerOf(question: QuestionView, sheet: Sheet): (string | false | undefined)[] {
  const { parts, deadline, step } = question;
  const submit = isComplete(sheet)
    ? link('$(send) **Submit**', question, 'submit')
    : '_Choose for each question, then submit._';
  const at = deadline && new Date(deadline.atMs).toLocaleTimeString();
  return [
    !sendsItself(parts) && submit,
    step && link('$(debug-step-over) Skip This Step', question, 'skip'),
    deadline && `$(watch) At ${at ?? ''} ${deadlineWords[deadline.then]}. ${link('Wait for Me', question, 'hold')}`,
  ];
}

/** What the reply box does, or nothing if the question takes no text. */
export function replyHint({ kind, parts }: QuestionView, sheet: Sheet): string | undefined {
  const index = partForText(sheet, parts);
  if (index < 0) return undefined;
  if (kind === 'permission') return 'a reply denies it, and tells the agent why';
  if (kind === 'plan') return 'a reply sends the plan back';
  return parts.length > 1 ? `a reply answers question ${index + 1} of ${parts.length}` : '';
}
