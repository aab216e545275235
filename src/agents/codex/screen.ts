import * as z from 'zod';
import { partSchema } from '../../core/question/question';
import { withShells, type ScreenState, type View } from '../screen/screen';
import { afterTurn, cellsOf, isFresh } from './conversation';
import { readDialog } from './dialogs';

const SPINNING_TITLE = /^[\u2800-\u28ff]/;
const ASKING_TITLE = /^\[ . \] Action Required/;
/** Codex indents every line of the agent's text, so only its own frame starts in the first column. */
const RULE = /^─{10,}$/;
/** The line with the clock. A narrow terminal cuts it short. */
const STATUS = /^[•◦] .*(\(\d[\dhms ]* • esc to interrupt\)|…$)/;
const BACKGROUND = /^ {2}(\d+) background terminals? running/;
const RETRYING = /^[•◦] ((?:Server is busy, r|R)econnecting[^(]*)/;

/** The memo holds the questions that the latest turn left open. */
const openQuestionsSchema = z.array(partSchema).optional();

interface Composer {
  /** The index of its upper rule. */
  readonly top: number;
  readonly input: string;
}

function composerOf({ lines, brightLines }: View): Composer | undefined {
  const bottom = lines.findLastIndex((line) => /^\S/.test(line));
  if (!RULE.test(lines[bottom] ?? '')) return undefined;
  const top = lines.findLastIndex((line, index) => index < bottom && RULE.test(line));
  const first = lines.findIndex((line, index) => index > top && /^\S/.test(line));
  if (top < 0 || first === bottom) return undefined;
  const typed = brightLines.slice(first, bottom).map((line) => line.slice(2));
  // In shell mode the mark is `!`, and whatever is sent is run: that box is never empty.
  const mode = lines[first]?.startsWith('!') ? '!' : '';
  return { top, input: mode + typed.join('\n').trim() };
}

/** The count is dim, which the agent's own text is not. */
function backgroundShells({ lines, brightLines }: View): number {
  const counts = lines.map((line, row) => (brightLines[row] ? undefined : BACKGROUND.exec(line)?.[1]));
  return Number(counts.findLast(Boolean) ?? 0);
}

export function readScreen(view: View): ScreenState {
  const { title, lines } = view;
  const asking = ASKING_TITLE.test(title);
  const busy = asking || SPINNING_TITLE.test(title);
  const composer = composerOf(view);
  if (!composer) {
    const dialog = readDialog(lines);
    if (dialog) return dialog;
    if (/No saved session found with ID/.test(lines.join('')) && !title)
      return { activity: 'starting', evidence: 'it found no such conversation', conversationMissing: true };
    // A title that asks for action over a screen that is not recognised may be a new kind of dialog.
    if (busy && !(asking && lines.some(Boolean))) return { activity: 'working', evidence: 'the title shows a spinner' };
    return { activity: 'unknown', evidence: 'neither the input box nor a menu is on the screen' };
  }

  const cells = cellsOf(lines.slice(0, composer.top));
  const { input } = composer;
  // The box is drawn before the start-up dialogs, and the title only after them.
  if (!title) return { activity: 'starting', evidence: 'it has set no title yet' };
  if (!busy) {
    const ended = afterTurn(cells, openQuestionsSchema.safeParse(view.memo).data);
    return withShells({ ...ended, input }, backgroundShells(view), 'a background terminal runs');
  }

  if (isFresh(cells)) return { activity: 'starting', evidence: 'it is opening a conversation' };
  const status = cells.map(([first = '']) => first).findLast((line) => STATUS.test(line));
  const retry = RETRYING.exec(status ?? '')?.[1]?.trim();
  if (retry) return { activity: 'retrying', evidence: `the status line says "${retry}"`, input };
  // A question that does not block also turns the title to "Action Required", while the work goes on.
  return { activity: 'working', evidence: 'the title shows a turn in progress', input };
}
