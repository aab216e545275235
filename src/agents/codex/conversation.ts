import type { Part } from '../../core/question/question';
import type { Complaint, Sight } from '../cli';
import { questionAsk, singleChoice } from '../asks';
import { paragraphsOf, unwrap } from '../wrapped-text';

/** One entry of the conversation: a line with a mark in the first column, and the lines that follow it. */
export type Cell = readonly string[];

const MARK = /^[›•◦■?▸▾✔✗⚠]( |$)/;
/** What Codex prints under a turn, indented as if the agent had said it. */
const TRAILER = /^ {2}(Worked for |└ Tip: |\d+ background terminals? running)/;

/** The first cell holds whatever is above the first mark: the banner, or the rest of a cell that has scrolled away. */
export function cellsOf(lines: readonly string[]): Cell[] {
  const cells: string[][] = [[]];
  for (const line of lines) {
    if (MARK.test(line)) cells.push([]);
    cells.at(-1)?.push(line);
  }
  return cells;
}

const marked = (mark: string) => (cell: Cell) => cell[0]?.startsWith(`${mark} `) === true;

export const isFresh = (cells: readonly Cell[]): boolean =>
  cells[0]?.some((line) => /^ {2}>_ OpenAI Codex/.test(line)) === true &&
  !cells.some((cell) => /^[›▸■◦]|^• (?!Model changed)/.test(cell[0] ?? ''));

/** The cells since the latest prompt. */
const latestTurn = (cells: readonly Cell[]) => cells.slice(cells.findLastIndex(marked('›')) + 1);

/** The error with which the conversation ends, if it does. */
export function complaintOf(cells: readonly Cell[]): Complaint | undefined {
  const last = latestTurn(cells).findLast((cell) => /^[■•] /.test(cell[0] ?? ''));
  if (!last || !marked('■')(last)) return undefined;
  // An error wraps to the first column, unlike the notes and menus that can follow it.
  const text = unwrap(
    paragraphsOf(last)
      .filter(([first = ''], index) => index === 0 || /^\S/.test(first))
      .flat(),
  );
  return { text: text.slice(2) };
}

/** A question that does not block: `? Which?` over `  • A`. */
function openQuestion(cell: Cell): Part {
  const [text = '', ...options] = cell
    .filter((line) => !TRAILER.test(line))
    .join('\n')
    .slice(2)
    .split(/\n {2}• /);
  return singleChoice(
    unwrap([text]),
    options.map((label) => ({ label: unwrap([label]) })),
  );
}

function textOf(cell: Cell): string {
  const end = cell.findIndex((line) => TRAILER.test(line));
  return cell
    .slice(0, end < 0 ? undefined : end)
    .map((line) => line.slice(2))
    .join('\n')
    .trim();
}

/** What the conversation shows once the title is at rest. `recorded` are open questions, which may have scrolled away. */
export function afterTurn(cells: readonly Cell[], recorded?: readonly Part[]): Sight {
  const complaint = complaintOf(cells);
  const interrupted = complaint?.text.startsWith('Conversation interrupted') === true;
  if (complaint && !interrupted) return { activity: 'error', evidence: 'the turn ended on an error line', complaint };

  const turn = latestTurn(cells);
  const questions = recorded ?? turn.filter(marked('?')).map(openQuestion);
  if (questions.length > 0 && !interrupted) {
    const ask = questionAsk(questions);
    return { activity: 'question', evidence: 'the turn left a question unanswered', ask };
  }

  const last = turn.findLast(marked('•'));
  const said = last && textOf(last);
  const finished = isFresh(cells) ? 'clear' : said?.startsWith('Context compacted') ? 'compact' : undefined;
  const rest = { interrupted, finished, message: finished || interrupted ? undefined : said } as const;
  return { ...rest, activity: 'idle', evidence: 'the title is at rest over the input box' };
}
