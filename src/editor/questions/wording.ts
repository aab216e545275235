import { count, head, oneLine, paragraphs, plainText } from '../../base/text';
import { formatClock, formatDay } from '../../base/time';
import { deadlineWords } from '../../core/question/deadline-text';
import type { Part, QuestionView } from '../../core/question/question';
import { codeBlock, inertLine, inertMarkdown, wrappingCode } from '../inert-text';
import { isComplete, partForText, sendsItself, type Sheet } from '../../core/question/answer-sheet';

/** The one command that a thread's Markdown may run. */
export const CHOOSE = 'drover.chooseOption';

/** What a link in a thread does. */
export type ThreadAction =
  { readonly part: number; readonly option: number } | 'submit' | 'hold' | 'skip' | 'open' | 'terminal';

/** What fits in a comment without scrolling. */
const SHORT_LINES = 12;
const SHORT_CHARACTERS = 1200;
/** What leaves room for the choices in the same comment. */
const BRIEF_LINES = 7;
const BRIEF_CHARACTERS = 400;
/** What a thread shows of a line in half a laptop's screen. */
const NARROW_COLUMNS = 45;
/** Past this a comment is slow to draw, and the document has the rest. */
const COMMENT_CHARACTERS = 20_000;
/** Past this a picker's choices would be pushed off a laptop's screen. */
const PICKER_CHARACTERS = 1500;

export const kindWords: Record<QuestionView['kind'], string> = {
  question: 'Question',
  permission: 'Permission',
  plan: 'Plan',
  dialog: 'Dialog',
};

const languages = { markdown: 'markdown', command: 'shellscript', diff: 'diff', text: 'text' };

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
  return `${paragraphs(`# ${oneLine(title, 200)}`, ...whole)}\n`;
}

const link = (label: string, { id }: QuestionView, action: ThreadAction): string => {
  const args = encodeURIComponent(JSON.stringify([id, action]))
    .replace(/\(/g, '%28')
    .replace(/\)/g, '%29');
  return `[${label}](command:${CHOOSE}?${args} " ")`;
};

/** A code block scrolls sideways and would hide the end of a long line, so only a diff or a narrow command gets one. */
function detailOf({ format, text }: NonNullable<QuestionView['detail']>): string {
  if (format === 'markdown' || format === 'text') return inertMarkdown(text);
  const isNarrow = text.split('\n').every((line) => line.length <= NARROW_COLUMNS);
  return format === 'diff' || isNarrow
    ? codeBlock(head(text, COMMENT_CHARACTERS), languages[format])
    : wrappingCode(text);
}

/** A thread shows the whole command below its question, which therefore need not quote the start of it. */
const withoutCommand = ({ text, detail }: QuestionView): string =>
  detail?.format === 'command' && text === `Run ${oneLine(detail.text)}?` ? 'Run this command?' : text;

/** The bodies of a thread's comments. Each scrolls by itself, so long ones are kept apart from the choices. */
export function commentsOf(question: QuestionView, sheet: Sheet, isInDocument: boolean): string[] {
  const { parts, detail, text } = question;
  const isBelow = isInDocument && detail !== undefined && (question.kind === 'plan' || isLong(detail.text));
  const shown = isBelow ? undefined : detail;
  // With several parts, the question's own text only repeats them.
  const isRepeated =
    (parts.length > 1 && parts.some((part) => text.includes(part.text))) || shown?.text.startsWith(text);
  // A screen is shown whole, since what it asks is at its foot.
  const isScreen = question.kind === 'question' && question.terminal !== undefined;
  const asked = [
    !isRepeated && inertMarkdown(head(withoutCommand(question), COMMENT_CHARACTERS)),
    shown && isLong(shown.text) && link(`Open all ${count(shown.text.split('\n').length, 'line')}`, question, 'open'),
    shown && (isScreen ? codeBlock(shown.text, 'text') : detailOf(shown)),
    isBelow && '_It is shown in full below._',
  ];
  const choices = parts.map((part, index) => [
    (parts.length > 1 || !text.includes(part.text)) && inertMarkdown(head(part.text, SHORT_CHARACTERS)),
    optionsOf(question, part, index, sheet),
  ]);
  choices.at(-1)?.push(...footerOf(question, sheet));
  const isBrief =
    parts.length === 1 &&
    asked.join('\n').split('\n').length <= BRIEF_LINES &&
    asked.join('').length <= BRIEF_CHARACTERS;
  const bodies = isBrief ? [[...asked, ...choices.flat()]] : [asked, ...choices];
  return bodies.map((blocks) => paragraphs(...blocks)).filter(Boolean);
}

function optionsOf(question: QuestionView, { options, multiple }: Part, part: number, sheet: Sheet): string {
  const { labels = [], text } = sheet[part] ?? {};
  const [open, chosen] = multiple ? ['☐', '☑'] : ['○', '◉'];
  const lines = options.map(({ label, description }, option) => {
    const words = `${labels.includes(label) ? chosen : open}&nbsp; **${inertMarkdown(oneLine(label, 300))}**`;
    const choice = link(words, question, { part, option });
    return description ? `${choice} &nbsp;${inertMarkdown(oneLine(description, 600))}` : choice;
  });
  return [...lines, ...(text === undefined ? [] : [`${chosen}&nbsp; ${inertMarkdown(text)}`])].join('  \n');
}

function footerOf(question: QuestionView, sheet: Sheet): (string | false)[] {
  const { parts, deadline, step } = question;
  const submit = isComplete(sheet)
    ? link('**Submit**', question, 'submit')
    : '_Choose for each question, then submit._';
  return [
    !sendsItself(parts) && submit,
    question.terminal !== undefined && link('Open in Terminal', question, 'terminal'),
    step === true && link('Skip This Step', question, 'skip'),
    deadline !== undefined &&
      `On ${formatDay(deadline.atMs)} at ${formatClock(deadline.atMs)}, ${deadlineWords[deadline.then]}. ${link('Wait for Me', question, 'hold')}`,
  ];
}

/** What the reply box does, or nothing if the question takes no text. */
export function replyHint({ kind, parts }: QuestionView, sheet: Sheet): string | undefined {
  const index = partForText(sheet, parts);
  if (index < 0) return undefined;
  if (kind === 'permission') return 'reply yes, no, or a reason to deny it';
  if (kind === 'plan') return 'reply yes, no, or what to change';
  return parts.length > 1 ? `a reply answers question ${index + 1} of ${parts.length}` : '';
}

/** A command for a picker, which has one paragraph. Its line breaks matter, and so does knowing that there is more. */
export function commandLine(command: string): string {
  const whole = inertLine(plainText(command).trim().replaceAll('\n', ' ⏎ '), Infinity);
  if (whole.length <= PICKER_CHARACTERS) return whole;
  return `Too long to show whole: read it in its thread before you allow it. ${head(whole, PICKER_CHARACTERS)}`;
}
