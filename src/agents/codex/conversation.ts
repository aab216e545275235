import type { Part } from '../../core/question/question';
import { questionAsk, singleChoice } from '../asks';
import { showsAsk, type ScreenState } from '../screen/screen';
import { blocksOf, linesBefore, paragraphsOf, textOf, unwrap, type Block } from '../screen/screen-text';
import type { Complaint } from '../trouble';

/** Codex calls each entry of the conversation a cell. It starts with one of these marks in the first column. */
const MARK = /^[›•◦■?▸▾✔✗⚠]( |$)/;
/** What Codex prints under a turn, indented as if the agent had said it. */
const TRAILER = /^ {2}(Worked for |└ Tip: |\d+ background terminals? running)/;

/** The first cell holds whatever is above the first mark: the banner, or the rest of a cell that has scrolled away. */
export const cellsOf = (lines: readonly string[]): Block[] => blocksOf(lines, MARK);

const marked = (mark: string) => (cell: Block) => cell[0]?.startsWith(`${mark} `) === true;

export const isFresh = (cells: readonly Block[]): boolean =>
  cells[0]?.some((line) => /^ {2}>_ OpenAI Codex/.test(line)) === true &&
  !cells.some((cell) => /^[›▸■◦]|^• (?!Model changed)/.test(cell[0] ?? ''));

/** The cells since the latest prompt. */
const latestTurn = (cells: readonly Block[]) => cells.slice(cells.findLastIndex(marked('›')) + 1);

/** One of the user's hooks kept the prompt from the model. A hook can also stop a turn that has had its answer. */
function isRefusal([first]: Block, cells: readonly Block[]): boolean {
  if (first === '• Blocked by hook') return true;
  const answered = latestTurn(cells).some(([line = '']) => /^• (?!Hook )/.test(line));
  return first === '• Hook stopped' && !answered && cells.some(marked('›'));
}

/** The error with which the conversation ends, if it does. */
export function complaintOf(cells: readonly Block[]): Complaint | undefined {
  const last = latestTurn(cells).findLast((cell) => /^[■•] /.test(cell[0] ?? ''));
  if (last && isRefusal(last, cells))
    return {
      text: unwrap(paragraphsOf(last)[0] ?? [])
        .slice(2)
        .replace(' └', ':'),
    };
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
function openQuestion(cell: Block): Part {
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

/** What the conversation shows after a turn. `recorded` are the transcript's open questions, which may be off screen. */
export function afterTurn(cells: readonly Block[], recorded?: readonly Part[]): ScreenState {
  const complaint = complaintOf(cells);
  const interrupted = complaint?.text.startsWith('Conversation interrupted') === true;
  if (complaint && !interrupted) return { activity: 'error', evidence: 'the turn ended on an error line', complaint };

  const turn = latestTurn(cells);
  const questions = recorded ?? turn.filter(marked('?')).map(openQuestion);
  if (questions.length > 0 && !interrupted)
    return showsAsk(questionAsk(questions), 'the turn left a question unanswered');

  const last = turn.findLast(marked('•'));
  const said = last && textOf(linesBefore(last, (line) => TRAILER.test(line)));
  const finished = isFresh(cells) ? 'clear' : said?.startsWith('Context compacted') ? 'compact' : undefined;
  const ended = { interrupted, finished, message: finished || interrupted ? undefined : said } as const;
  return { ...ended, activity: 'idle', evidence: 'the title is at rest over the input box' };
}
