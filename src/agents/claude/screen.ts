import type { BackgroundWork, ScreenState, View } from '../screen/screen';
import { unwrap } from '../screen/screen-text';
import { endingOf } from './conversation';
import { readDialog } from './dialogs';

/** A session's name can be set into the rule, and so can the count of lines that a long text has out of sight. */
const RULE = /^(─{8,}( .* ─+)?|─{3} [↑↓] \d+ more .*─)$/;
const BUSY_TITLE = /^[◐◑◒◓\u2801-\u28ff]/;
const RESTING_TITLE = /^✳/;
const LOADING_TITLE = 'Claude Code';

interface Box {
  readonly top: number;
  readonly bottom: number;
  readonly input?: string;
}

export function readScreen(view: View): ScreenState {
  const box = findBox(view);
  return box ? readAroundBox(view, box) : (readDialog(view) ?? readTitle(view));
}

/** The input box is the last two rules, with the prompt's mark just under the first. */
function findBox({ lines, brightLines }: View): Box | undefined {
  const bottom = lines.findLastIndex((line) => RULE.test(line));
  const top = lines.findLastIndex((line, index) => index < bottom && RULE.test(line));
  const first = lines[top + 1] ?? '';
  if (top < 0 || !(/^[❯>!](\s|$)/.test(first) || lines[top]?.startsWith('─── ↑'))) return undefined;
  const typed = brightLines.slice(top + 1, bottom).map((line) => line.slice(2));
  const text = typed.join('\n').trim();
  // A placeholder is dim but for its first letter, on which the cursor is drawn.
  const input = text.length === 1 && first.slice(2).trim().length > 1 ? '' : text;
  // After "!" the box is a shell's, whatever is in it.
  return { top, bottom, input: first.startsWith('!') ? undefined : input };
}

function readTitle({ lines, title }: View): ScreenState {
  if (BUSY_TITLE.test(title)) return { activity: 'working', evidence: 'its title shows a spinner' };
  return {
    activity: lines.some(Boolean) || RESTING_TITLE.test(title) ? 'unknown' : 'starting',
    evidence: 'its input box is not on the screen',
    conversationMissing: !title && lines.some((line) => line.startsWith('No conversation found')),
  };
}

function readAroundBox({ lines, title }: View, { top, bottom, input }: Box): ScreenState {
  const { status, empty, complaint, ...ending } = endingOf(lines.slice(0, top));
  const footer = unwrap(lines.slice(bottom + 1));
  const retrying = /retrying in|· attempt \d+\//i.test(status);
  const spinning = retrying || /^(?!Waiting for \d)[^·]*…/.test(status) || /(^|· )esc to i/.test(footer);
  // The title changes first. What follows is the end of the turn, or a dialog.
  if (spinning && RESTING_TITLE.test(title))
    return { activity: 'unknown', evidence: 'its title and its screen disagree' };
  if (retrying) return { activity: 'retrying', evidence: 'its status line shows a retry', input };

  const background = spinning ? undefined : backgroundOf(status, footer);
  // The title goes on spinning for a sub-agent.
  if (BUSY_TITLE.test(title) && !background?.agents)
    return { activity: 'working', evidence: 'its title shows a spinner', input };
  if (spinning) return { activity: 'working', evidence: 'the screen shows a spinner', input };
  if (title === LOADING_TITLE) return { activity: 'starting', evidence: 'its title is not ready yet' };
  if (complaint) {
    const resumesItself = /continuing automatically/i.test(footer);
    return {
      activity: 'error',
      evidence: 'the turn ended on an error message',
      input,
      complaint: { ...complaint, resumesItself },
    };
  }
  return {
    ...ending,
    activity: background ? 'background' : 'idle',
    evidence: RESTING_TITLE.test(title)
      ? 'its title is at rest, above its input box'
      : 'its input box shows, with no spinner',
    input,
    background,
    doubtful: !title && empty,
  };
}

function backgroundOf(status: string, footer: string): BackgroundWork | undefined {
  const amount = (pattern: RegExp, text: string): number => Number(pattern.exec(text)?.[1] ?? 0);
  const agents = amount(/^Waiting for (\d+) /, status);
  const shells =
    amount(/(\d+) (shell|monitor)s?\b.* still running/, status) || amount(/· (\d+) (shell|monitor)s?\b/, footer);
  return shells + agents > 0 ? { shells, agents } : undefined;
}
