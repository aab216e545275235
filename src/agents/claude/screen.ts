import type { Background, Complaint, Sight, View } from '../cli';
import { lookAtDialog } from './dialogs';

// Claude Code indents all that the agent says by two columns. Whatever starts in the first column is its own.
const RULE = /^─{8,}( .* ─+)?$/;
const BUSY_TITLE = /^[◐◑◒◓\u2801-\u28ff]/;
const RESTING_TITLE = /^✳/;
const SPINNER = /^[·✢✳✶✻✽*∗] /;
const MESSAGE = /^[●⏺] /;
const ENTRY = /^[·✢✳✶✻✽*∗●⏺❯>∷!](\s|$)/;
const RESULT = /^ {2}⎿\s+/;
/** Hints that are set against the right edge, just above the box. */
const HINT = /^ {6,}\S/;
const FAILURE =
  /^(API Error|Error: |Request timed out|Prompt is too long|Context limit|Credit balance|Invalid API key|Not logged in|Login expired|OAuth token|Please run \/login|You['’](ve|re) (hit|reached|out of)|.{0,30}limit reached|There['’]s an issue with)/i;

/** One entry of the conversation: its first line and those that hang under it. */
type Entry = readonly string[];

const flat = (lines: readonly string[]): string => lines.join(' ').replace(/\s+/g, ' ').trim();
const textOf = (entry: Entry): string => flat(entry).slice(2);

export function look(view: View): Sight {
  const { lines, title } = view;
  const box = findBox(view);
  if (!box) {
    const dialog = lookAtDialog(view, () =>
      complaintOf(
        entriesOf(
          lines.slice(
            0,
            lines.findLastIndex((line) => /^[▔─]{8}/.test(line)),
          ),
        ),
      ),
    );
    if (dialog) return dialog;
    if (BUSY_TITLE.test(title)) return { activity: 'working', evidence: 'its title shows a spinner' };
    const conversationMissing = !title && flat(lines).startsWith('No conversation found');
    return {
      activity: lines.some(Boolean) || RESTING_TITLE.test(title) ? 'unknown' : 'starting',
      evidence: 'its input box is not on the screen',
      conversationMissing,
    };
  }

  const above = lines.slice(0, box.top);
  const entries = entriesOf(HINT.test(above.at(-1) ?? '') ? above.slice(0, -1) : above);
  const footer = flat(lines.slice(box.bottom + 1));
  const last = entries.at(-1) ?? [];
  const status = SPINNER.test(last[0] ?? '') ? textOf(last) : '';
  const { input } = box;

  if (/retrying in \d|· attempt \d+\/\d+/i.test(status.split('⎿ Tip')[0] ?? '') && !RESTING_TITLE.test(title))
    return { activity: 'retrying', evidence: 'its status line shows a retry', input };
  const spinning = /^[^·]*…/.test(status) || /(^|· )esc to interrupt/.test(footer);
  // The title changes first. What follows is the end of the turn, or a dialog.
  if (spinning && RESTING_TITLE.test(title))
    return { activity: 'unknown', evidence: 'its title and its screen disagree' };
  const background = spinning ? undefined : backgroundOf(status, footer, lines.slice(box.bottom + 1));
  if (spinning || (BUSY_TITLE.test(title) && !background?.agents))
    return {
      activity: 'working',
      evidence: BUSY_TITLE.test(title) ? 'its title shows a spinner' : 'the screen shows a spinner',
      input,
    };
  if (title === 'Claude Code') return { activity: 'starting', evidence: 'its title is not ready yet' };

  const said = status ? entries.slice(0, -1) : entries;
  const complaint = complaintOf(said);
  if (complaint) {
    const resumesItself = /continuing automatically/i.test(footer);
    return {
      activity: 'error',
      evidence: 'the turn ended on an error message',
      input,
      complaint: { ...complaint, resumesItself },
    };
  }
  const latest = said.at(-1) ?? [];
  return {
    activity: background ? 'background' : 'idle',
    evidence: RESTING_TITLE.test(title)
      ? 'its title is at rest, above its input box'
      : 'its input box shows, with no spinner',
    input,
    background,
    doubtful: !title && entries.length === 0,
    interrupted: !status && /^∷ Interrupted|⎿ Interrupted|^. (User )?declined to answer/i.test(flat(latest)),
    finished: finishedCommand(latest),
    message: MESSAGE.test(latest[0] ?? '')
      ? latest
          .map((line) => line.slice(2))
          .join('\n')
          .trim()
      : undefined,
  };
}

/** The input box is the last two rules, with the prompt's mark just under the first. */
function findBox({ lines, brightLines }: View): { top: number; bottom: number; input?: string } | undefined {
  const bottom = lines.findLastIndex((line) => RULE.test(line));
  const top = lines.findLastIndex((line, index) => index < bottom && RULE.test(line));
  const first = lines[top + 1] ?? '';
  if (
    top < 0 ||
    !/^[❯>!](\s|$)/.test(first) ||
    (/\besc to cancel/i.test(lines.findLast(Boolean) ?? '') &&
      lines.slice(bottom).some((line) => /^\s+❯ \d+\. /.test(line)))
  )
    return undefined;
  const typed = brightLines.slice(top + 1, bottom).map((line) => line.slice(2));
  // After "!" the box is a shell's, whatever is in it.
  return { top, bottom, input: first.startsWith('!') ? undefined : typed.join('\n').trim() };
}

function entriesOf(lines: readonly string[]): Entry[] {
  const entries: string[][] = [];
  for (const line of lines) {
    if (ENTRY.test(line)) entries.push([line]);
    else if (entries.length > 0) entries.at(-1)?.push(line);
    // The top of a long message has scrolled away. The banner's own lines are further in.
    else if (/^ {2}[^\s▝]/.test(line)) entries.push([`● ${line.slice(2)}`]);
  }
  return entries;
}

/** An error is a notice of its own, or the result of the prompt or tool call before it. */
function complaintOf(entries: readonly Entry[]): Complaint | undefined {
  const last = entries.at(-1) ?? [];
  const notice = last[0]?.startsWith('∷') ? textOf(last) : undefined;
  if (notice !== undefined) {
    if (/^Usage limit reached|^Automatic/i.test(notice))
      return complaintOf(entries.slice(0, -1)) ?? (FAILURE.test(notice) ? { text: notice } : undefined);
    return FAILURE.test(notice) ? { text: notice } : undefined;
  }
  const result = last.findLastIndex((line) => RESULT.test(line));
  // Under the agent's words a result can only be one that the agent has typed out.
  const own =
    /^[❯>]\s(?!\/(?!init))/.test(last[0] ?? '') ||
    (/^[●⏺] \w+\(/.test(last[0] ?? '') && result > 1 && last.slice(1, result).some((line) => RESULT.test(line)));
  const text = flat(last.slice(result)).replace(/^⎿ /, '');
  return result > 0 && own && FAILURE.test(text) ? { text } : undefined;
}

function backgroundOf(status: string, footer: string, below: readonly string[]): Background | undefined {
  const amount = (pattern: RegExp, text: string): number => Number(pattern.exec(text)?.[1] ?? 0);
  const listed =
    /↓ to manage/.test(footer) && /^Waiting for/.test(status) ? below.filter((line) => /^\s+◯ /.test(line)).length : 0;
  const agents = Math.max(amount(/^Waiting for .*?(\d+) (background|dynamic)/, status), listed);
  const shells = Math.max(
    amount(/(\d+) (shell|monitor)s?\b.* still running/, status),
    amount(/· (\d+) (shell|monitor)s?\b/, footer),
  );
  return shells + agents > 0 ? { shells, agents } : undefined;
}

function finishedCommand(latest: Entry): Sight['finished'] {
  const text = flat(latest);
  if (text === '' || /^[❯>] \/clear\b/.test(text)) return 'clear';
  return /^[❯>] \/compact ⎿/.test(text) ? 'compact' : undefined;
}
