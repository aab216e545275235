import type { Complaint } from '../cli';
import { unwrap } from '../wrapped-text';

// Claude Code indents all that the agent and the user say by two columns. What starts in the first column is its own.
const STATUS = /^[·✢✳✶✻✽*∗] /;
const MESSAGE = /^[●⏺] /;
const PROMPT = /^[❯>]\s/;
const NOTICE = /^∷ /;
const RESULT = /^ {2}⎿\s/;
/** Its own results have a no-break space, which one that the agent has typed out lacks. */
const OWN_RESULT = /^ {2}⎿ \u00a0/;
/** Set against the right edge, just above the input box. */
const HINT = /^ {6,}\S/;
const PUT_OFF = 'Waiting for permission…';
const FAILURE = new RegExp(
  `^(${[
    'API Error|Request timed out|Prompt is too long|Context limit|Credit balance|Invalid API key|Not logged in',
    "Login expired|OAuth token|Please run /login|There['’]s an issue with",
    "You['’](ve|re) (hit|reached|out of)|[\\w -]{0,30}limit reached",
  ].join('|')})`,
  'i',
);

/** A first line, and the lines that hang under it. */
type Entry = readonly string[];

/** What the conversation above the input box ends with. */
export interface Ending {
  /** The spinner, a retry, or the line that sums up a finished turn. Empty if there is none. */
  readonly status: string;
  readonly empty: boolean;
  readonly complaint?: Complaint;
  readonly interrupted: boolean;
  readonly finished?: 'clear' | 'compact';
  readonly message?: string;
}

export function endingOf(lines: readonly string[]): Ending {
  const entries = entriesOf(HINT.test(lines.at(-1) ?? '') ? lines.slice(0, -1) : lines);
  const statusLines = starts(entries.at(-1), STATUS) ? [...(entries.pop() ?? [])] : [];
  const latest = entries.at(-1) ?? [];
  const text = unwrap(latest);
  // A dialog is put off for as long as keys keep coming, under a title that is already at rest.
  if (statusLines.length === 0 && text.endsWith(PUT_OFF)) statusLines.push(`  ${PUT_OFF}`);
  const hanging = statusLines.findIndex((line) => line === '' || RESULT.test(line));
  return {
    status: unwrap(hanging < 0 ? statusLines : statusLines.slice(0, hanging)).slice(2),
    empty: entries.length === 0,
    complaint: complaintOf(entries, statusLines.length > 0),
    interrupted: statusLines.length === 0 && /^∷ Interrupted|⎿ Interrupted|^. (User )?declined to answer/i.test(text),
    finished:
      text === '' || /^[❯>] \/clear\b/.test(text) ? 'clear' : /^[❯>] \/compact ⎿/.test(text) ? 'compact' : undefined,
    message: starts(latest, MESSAGE)
      ? latest
          .map((line) => line.slice(2))
          .join('\n')
          .trim()
      : undefined,
  };
}

const starts = (entry: Entry | undefined, mark: RegExp): boolean => mark.test(entry?.[0] ?? '');

function entriesOf(lines: readonly string[]): Entry[] {
  const entries: string[][] = [];
  for (const line of lines) {
    if ([STATUS, MESSAGE, PROMPT, NOTICE].some((mark) => mark.test(line))) entries.push([line]);
    else if (entries.length > 0) entries.at(-1)?.push(line);
    // The top of this entry has scrolled away. The banner's lines start further in, or with a block.
    else if (/^ {2}[^\s▝]/.test(line)) entries.push(['● ', line]);
  }
  return entries;
}

/** A failure is a notice of its own, or the last result under whatever came before it. */
function complaintOf(entries: readonly Entry[], summedUp: boolean): Complaint | undefined {
  const last = entries.at(-1) ?? [];
  const failure = (text: string): Complaint | undefined => (FAILURE.test(text) ? { text } : undefined);
  const result = last.findLastIndex((line) => RESULT.test(line));
  const own = starts(last, PROMPT) || starts(last, NOTICE) || (!summedUp && OWN_RESULT.test(last[result] ?? ''));
  const below = result > 0 && own ? failure(unwrap(last.slice(result)).slice(2)) : undefined;
  if (below ?? !starts(last, NOTICE)) return below;
  const notice = unwrap(last).slice(2);
  const aboutWaiting = /^(Usage limit reached|Automatic)/i.test(notice);
  return (aboutWaiting ? complaintOf(entries.slice(0, -1), summedUp) : undefined) ?? failure(notice);
}
