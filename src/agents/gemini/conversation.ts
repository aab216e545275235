import type { ScreenState } from '../screen/screen';
import { blocksOf, textOf, unwrap, type Block } from '../screen/screen-text';

/** An entry starts in the first column, or in the second for a prompt. The agent's own lines start in the third. */
const ENTRY = /^([✦✕ℹ⚠╭]| ?> )/;
const PROMPT = /^ ?> /;
const COMPACTED =
  /^(✦ (Chat history compress|Compression was not|Nothing to compress|Could not compress)|✕ Failed to compress)/;
/** Turns that Gemini CLI gives up on with a mere notice. */
export const HALTED =
  /^(A potential loop was detected|Sending this message .* might exceed|The session has reached the maximum|Agent execution (stopped|blocked))/;

/** The entries since the latest prompt, each as its lines. */
const latestTurn = (lines: readonly string[]): Block[] =>
  blocksOf(lines.slice(lines.findLastIndex((line) => PROMPT.test(line)) + 1), ENTRY).slice(1);

/** Its lines up to the first blank one, less the mark. */
const noticeOf = (entry: readonly string[]): string => unwrap(entry.join('\n').split('\n\n').slice(0, 1)).slice(2);

/** What the conversation over the input box shows when no turn is running. */
export function afterTurn(lines: readonly string[]): ScreenState {
  const idle = { activity: 'idle', evidence: 'the title is at rest over the input box' } as const;
  const prompt = lines.findLast((line) => PROMPT.test(line));
  // The last line is the row of hints, at the right or after the name of a hook that is running.
  const history = lines.filter((line, index) => index < lines.length - 1 || ENTRY.test(line));
  for (const entry of latestTurn(history).reverse()) {
    const [first = ''] = entry;
    const text = noticeOf(entry);
    if (prompt?.includes('> /compress') && COMPACTED.test(first)) return { ...idle, finished: 'compact' };
    if (first.startsWith('✦')) return { ...idle, message: textOf(entry.filter((line) => !/^[^✦ ]/.test(line))) };
    if (text.startsWith('Request cancelled')) return { ...idle, interrupted: true };
    if (text.startsWith('A GEMINI.md file already exists')) return { ...idle, finished: 'init' };
    if (text.startsWith('[API Error') || HALTED.test(text))
      return { activity: 'error', evidence: 'the turn ended on an error line', complaint: { text } };
  }
  const isEmpty =
    !prompt && (lines.some((line) => /Gemini CLI v\d/.test(line)) || !history.some((line) => /^ {2}\S/.test(line)));
  return isEmpty ? { ...idle, finished: 'clear' } : idle;
}
