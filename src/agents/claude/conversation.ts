import { blocksOf, linesBefore, textOf, unwrap, type Block } from '../screen/screen-text';
import type { Complaint } from '../trouble';

// Claude Code indents all that the agent and the user say by two columns. What starts in the first column is its own.
const STATUS = /^[·✢✳✶✻✽*∗] /;
const MESSAGE = /^[●⏺] /;
const PROMPT = /^[❯>]\s/;
const NOTICE = /^∷ /;
const ENTRY = new RegExp([STATUS, MESSAGE, PROMPT, NOTICE].map(({ source }) => source).join('|'));
const RESULT = /^ {2}⎿\s/;
/** Its own results have a no-break space, which one that the agent has typed out lacks. */
const OWN_RESULT = /^ {2}⎿ \u00a0/;
/** Set against the right edge, just above the input box. */
const HINT = /^ {6,}\S/;
const PUT_OFF = 'Waiting for permission…';
const FAILURE = new RegExp(
  `^(${[
    'API Error|Request timed out|Prompt is too long|Context limit|Credit balance|Invalid API key|Not logged in',
    '(\\w+ )?operation (blocked|stopped) by hook',
    "Login expired|OAuth token|Please run /login|There['’]s an issue with",
    "You['’](ve|re) (hit|reached|out of)|[\\w -]{0,30}limit reached",
  ].join('|')})`,
  'i',
);

/** What the conversation above the input box ends with. */
interface ConversationEnd {
  /** The spinner, a retry, or the line that sums up a finished turn. Empty if there is none. */
  readonly status: string;
  readonly empty: boolean;
  readonly complaint?: Complaint;
  readonly interrupted: boolean;
  readonly finished?: 'clear' | 'compact';
  readonly message?: string;
}

export function endingOf(lines: readonly string[]): ConversationEnd {
  const entries = entriesOf(HINT.test(lines.at(-1) ?? '') ? lines.slice(0, -1) : lines);
  const statusLines = starts(entries.at(-1), STATUS) ? [...(entries.pop() ?? [])] : [];
  const latest = entries.at(-1) ?? [];
  const text = unwrap(latest);
  // A dialog is put off for as long as keys keep coming, although the title has already stopped spinning.
  if (statusLines.length === 0 && text.endsWith(PUT_OFF)) statusLines.push(`  ${PUT_OFF}`);
  return {
    status: unwrap(linesBefore(statusLines, (line) => line === '' || RESULT.test(line))).slice(2),
    empty: entries.length === 0,
    complaint: complaintOf(entries, statusLines.length > 0),
    interrupted: statusLines.length === 0 && /^∷ Interrupted|⎿ Interrupted|^. (User )?declined to answer/i.test(text),
    finished:
      text === '' || /^[❯>] \/clear\b/.test(text) ? 'clear' : /^[❯>] \/compact ⎿/.test(text) ? 'compact' : undefined,
    message: starts(latest, MESSAGE) ? textOf(latest) : undefined,
  };
}

const starts = (entry: Block | undefined, mark: RegExp): boolean => mark.test(entry?.[0] ?? '');

function entriesOf(lines: readonly string[]): Block[] {
  const [top = [], ...entries] = blocksOf(lines, ENTRY);
  // The top of a message may have scrolled away. The banner's lines start further in, or with a block.
  const start = top.findIndex((line) => /^ {2}[^\s▝]/.test(line));
  return start < 0 ? entries : [['● ', ...top.slice(start)], ...entries];
}

/** The notice of a hook's refusal ends by quoting the prompt. */
export const withoutPrompt = (notice: string): string => notice.replace(/\s+Original prompt:.*/s, '');

/** A failure is a notice of its own, or the last result under whatever came before it. */
function complaintOf(entries: readonly Block[], summedUp: boolean): Complaint | undefined {
  const last = entries.at(-1) ?? [];
  const failure = (text: string): Complaint | undefined => (FAILURE.test(text) ? { text } : undefined);
  const result = last.findLastIndex((line) => RESULT.test(line));
  const own = starts(last, PROMPT) || starts(last, NOTICE) || (!summedUp && OWN_RESULT.test(last[result] ?? ''));
  const below = result > 0 && own ? failure(unwrap(last.slice(result)).slice(2)) : undefined;
  if (below ?? !starts(last, NOTICE)) return below;
  const notice = withoutPrompt(unwrap(last).slice(2));
  const aboutWaiting = /^(Usage limit reached|Automatic)/i.test(notice);
  return (aboutWaiting ? complaintOf(entries.slice(0, -1), summedUp) : undefined) ?? failure(notice);
}
