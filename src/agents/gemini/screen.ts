import { withShells, type ScreenState, type View } from '../screen/screen';
import { unwrap } from '../screen/screen-text';
import { afterTurn } from './conversation';
import { readDialog, withoutScrollBar } from './dialogs';

/** Gemini CLI indents the agent's text by two columns, so none of these can be the agent's. */
const RULE = /^─{10,}$/;
const INPUT = /^ ([>*!]|\(r:\))( |$)/;
const SPINNER = /^ [\u2800-\u28ff] (.*)/;
/**
 * With `ui.showSpinner` off the status is known by its clock, and with `ui.loadingPhrases` a long tip is drawn over it.
 * These count only in the row right over the rule, which is never the agent's.
 */
const BARE_STATUS = /^ *(Tip: .*|.*\(esc to cancel, \d.*)/;

const INPUT_FRAME = /^[─▀]{10,}$/;
const PLACEHOLDER = /^(Type your message|Press '(Esc|i)' for (NORMAL|INSERT))/;
const RETRYING = /^(Rate limit reached\.|Trying to reach |This is taking a bit longer)/;

/** The memo of a session that was told to resume, until its first input. */
export const RESUMING = 'resuming';

interface Composer {
  /** The index of the rule over the mode line. */
  readonly top: number;
  readonly input: string;
  readonly shells: number;
}

function composerOf(lines: readonly string[]): Composer | undefined {
  const first = lines.findLastIndex((line) => INPUT.test(line));
  // Without colours there is a second rule, right over the input.
  const top = lines.findLastIndex((line, index) => index < first - 1 && RULE.test(line));
  if (top < 0) return undefined;
  const below = lines.slice(first + 1);
  if (below.some((line) => /^ ?[╭╰✦]/.test(line))) return undefined;
  const end = below.findIndex((line) => INPUT_FRAME.test(line) || /^ \S/.test(line));
  const typed = [lines[first] ?? '', ...below.slice(0, end < 0 ? undefined : end)].map((line) => line.slice(3));
  const text = typed.join('\n').trim();
  // In shell mode and in a search, what is sent is no prompt: that box is never empty.
  const mode = /^ [!(]/.exec(lines[first] ?? '')?.[0].trim() ?? '';
  const isPlaceholder = typed[0]?.startsWith('  ') && PLACEHOLDER.test(text);
  const shells = /(\d+) Background process/.exec(unwrap(lines.slice(top, first)))?.[1];
  return { top, input: mode + (isPlaceholder ? '' : text), shells: Number(shells ?? 0) };
}

export function readScreen(view: View): ScreenState {
  const { title, memo } = view;
  const lines = withoutScrollBar(view);
  if (lines.some((line) => /^[\u2800-\u28ff] Resuming session/.test(line)))
    return { activity: 'starting', evidence: 'it is loading the conversation' };
  const busy = /^[✦⏲✋]/.test(title);
  const composer = composerOf(lines);
  if (!composer) {
    if (lines.findLast(Boolean)?.startsWith(' Gemini CLI is restarting'))
      return { activity: 'starting', evidence: 'it is restarting' };
    const dialog = readDialog(lines);
    if (dialog) return dialog;
    if (!title && /Error resuming session: (Invalid session identifier|No previous sessions)/.test(lines.join('')))
      return { activity: 'starting', evidence: 'it found no such conversation', conversationMissing: true };
    if (busy && !(title.startsWith('✋') && lines.some(Boolean)))
      return { activity: 'working', evidence: 'the title says Working' };
    return { activity: 'unknown', evidence: 'neither the input box nor a dialog is on the screen' };
  }

  const { input, shells } = composer;
  const above = lines.slice(0, composer.top);
  const lastOwn = above.findLast((line) => /^ ?\S/.test(line)) ?? '';
  const status = (SPINNER.exec(lastOwn) ?? BARE_STATUS.exec(above.at(-1) ?? ''))?.[1];
  if (status && RETRYING.test(status)) {
    const words = status.replace(/\.\.\..*| \(.*/, '');
    return { activity: 'retrying', evidence: `the status line says "${words}"`, input };
  }
  // With the input box up, "Action Required" only means that a command has been quiet for a while.
  if (busy) return { activity: 'working', evidence: 'the title shows a turn in progress', input };
  // The user can turn the title off, and it stays Ready through a compaction.
  // A hook can also run between turns, but only a turn's can be cancelled.
  if (status !== undefined && (!status.startsWith('Executing Hook') || status.includes('(esc to cancel')))
    return { activity: 'working', evidence: 'a spinner is over the input box', input };
  const ended = afterTurn(above);
  // A prompt that is sent before the resumed conversation shows goes to the model without it.
  if (memo === RESUMING && ended.finished === 'clear')
    return { activity: 'starting', evidence: 'it has not shown the conversation yet' };
  // The input box is drawn once before the start-up dialogs. The footer gains its branch only after that first frame.
  const doubtful = ended.finished === 'clear' && !lines.slice(composer.top).some((line) => / {2}branch\b/.test(line));
  return withShells({ ...ended, input, doubtful }, shells, 'a background process runs');
}
