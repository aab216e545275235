import * as z from 'zod';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../base/time';
import type { Trouble } from '../core/session/reading';
import type { Stored } from '../core/stored';
import { unspaced } from './screen/screen-text';

/** An error or a limit in the CLI's own words. Whatever is left out is worked out from the text. */
export const complaintSchema = z.object({
  text: z.string(),
  kind: z.enum(['limit', 'login', 'credit', 'api']).optional(),
  resetsAtMs: z.number().optional(),
  resumesItself: z.boolean().optional(),
});
export type Complaint = Stored<typeof complaintSchema>;

// A terminal wraps lines inside words, so these are matched against text with no spaces in it.
const CREDIT =
  /creditbalance(is)?toolow|spend(ing)?(limit|cap)|outof(usage)?credits|insufficient_?(quota|funds|credit)|billing_error|paymentrequired/;
const LOGIN =
  /invalid(x-)?api-?key|incorrectapikey|apikey(is)?(notvalid|expired)|run\/login|not(logged|signed)in|(log|sign)inagain|(login|token|session)(has|was)?(expired|revoked)|unauthori[sz]ed|unauthenticated|authentication_?(error|failed)|(error|status|code)\W{0,2}401|mustspecifythe\w+api_key|setanauthmethod|missingenvironmentvariable/;
const LIMIT =
  /hityour.{0,30}limit|limitreached|reachedyour.{0,30}limit|usage_?limit|rate_?limit|limitwillreset|outof(extra)?usage|exhaustedyour|quotaexceeded|resource_exhausted|toomanyrequests|(error|status|code)\W{0,2}429|\(429\)/;
/** A full context is a limit that no waiting cures. */
const CONTEXT = /(context|token|output|size|length)(window)?limit/;

/** With extra usage off, Claude Code calls an ordinary limit a spend limit, and then says when it resets. */
const WINDOW_RESETS = /(hour|session|daily|weekly|opus|sonnet)limitresets/;
/** What follows is a hook's own reason, which may well speak of keys or limits. */
const HOOK_REFUSAL = /^(\w*(blocked|stopped)byhook|hookstopped|agentexecution(blocked|stopped))/;

function kindOf(text: string): Trouble['kind'] {
  const squeezed = unspaced(text.toLowerCase());
  if (HOOK_REFUSAL.test(squeezed)) return 'api';
  if (CREDIT.test(squeezed)) return WINDOW_RESETS.test(squeezed) ? 'limit' : 'credit';
  if (LOGIN.test(squeezed)) return 'login';
  return LIMIT.test(squeezed) && !CONTEXT.test(squeezed) ? 'limit' : 'api';
}

/** Makes sense of what a CLI said as its turn failed. `zone` is for a time that names none. */
export function troubleOf(complaint: Complaint, nowMs: number, zone?: string): Trouble {
  const { text, resumesItself = false } = complaint;
  const worded = kindOf(text);
  // Running out of money comes with the status of a rate limit, but no reset will end it.
  const kind = CREDIT.test(unspaced(text.toLowerCase())) ? worded : (complaint.kind ?? worded);
  if (kind !== 'limit') return { kind, text };
  const named = resetTime(text, nowMs, zone);
  const resetsAtMs = complaint.resetsAtMs ?? named?.atMs;
  return { kind, text, resetsAtMs, resumesItself, ...(named?.rounded && { rounded: true }) };
}

/** Times are shown rounded, and clocks differ: one that is this little past means "any moment", not tomorrow. */
const JUST_PAST_MS = 30 * MINUTE_MS;

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];
const UNIT_MS: Readonly<Record<string, number>> = { d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: 1000 };
/** Abbreviations that `Intl` does not know, or takes for a zone with daylight saving. In hours ahead of UTC. */
const ABBREVIATIONS: Readonly<Record<string, number>> = {
  ...{ utc: 0, gmt: 0, bst: 1, cet: 1, cest: 2, jst: 9, akst: -9, akdt: -8, hst: -10 },
  ...{ est: -5, edt: -4, cst: -6, cdt: -5, mst: -7, mdt: -6, pst: -8, pdt: -7 },
};

// All of these are for text with its spaces taken out, since lines wrap anywhere.
const LEAD = '(?:resets?|tryagain|retry|automatically)';
const EPOCH = /\|(\d{10})(?!\d)/;
const AMOUNT = /(\d+(?:\.\d+)?)(ms|d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)/g;
const DURATION = new RegExp(`${LEAD}(?:in|after)((?:${AMOUNT.source}(?:,|and)*)+)`);
const DATE = `(?<month>${MONTHS.join('|')})[a-z]*\\.?(?<day>\\d\\d?)(?:st|nd|rd|th)?(?:,?(?<year>20\\d\\d))?`;
const WEEKDAY = `(?<weekday>${WEEKDAYS.join('|')})[a-z]*?`;
const CLOCK = '(?<hour>\\d\\d?)(?=:\\d\\d|[ap]m)(?::(?<minute>\\d\\d))?(?<half>[ap]m)?';
const OFFSET = '(?:gmt|utc)(?<sign>[-+−])(?<hours>\\d\\d?)(?::?(?<minutes>\\d\\d))?';
const ZONE = `\\(?${OFFSET}|\\((?<name>[\\w/+-]+)\\)|(?<short>${Object.keys(ABBREVIATIONS).join('|')})`;
const MOMENT = new RegExp(
  `${LEAD}(?:at|on)?(?=\\d|${[...MONTHS, ...WEEKDAYS].join('|')})(?:${DATE}|${WEEKDAY}(?=,|at|\\d))?,?(?:at)?(?:${CLOCK})?(?:${ZONE})?`,
  'g',
);

type Fields = Readonly<Record<string, string | undefined>>;
/** How far a zone's clocks are ahead of UTC at an instant. */
type Offset = (atMs: number) => number;

/** When a limit ends, by the CLI's own words. A time with no date gives the earliest instant that it can mean. */
function resetTime(text: string, nowMs: number, localZone?: string): { atMs: number; rounded: boolean } | undefined {
  const squeezed = unspaced(text.toLowerCase());
  const epoch = EPOCH.exec(squeezed)?.[1];
  if (epoch) return { atMs: Number(epoch) * 1000, rounded: false };
  const duration = DURATION.exec(squeezed)?.[1];
  if (duration) {
    const atMs = nowMs + Math.round([...duration.matchAll(AMOUNT)].reduce(addAmount, 0));
    return { atMs, rounded: !/\dm?s/.test(duration) };
  }
  const fields = [...squeezed.matchAll(MOMENT)].find(({ groups }) => groups?.hour ?? groups?.month)?.groups;
  const atMs = fields && instantOf(fields, nowMs, offsetOf(fields, localZone));
  return atMs === undefined ? undefined : { atMs, rounded: true };
}

const addAmount = (sumMs: number, [, amount, unit = '']: RegExpExecArray): number =>
  sumMs + Number(amount) * (unit === 'ms' ? 1 : (UNIT_MS[unit.charAt(0)] ?? 0));

function instantOf(fields: Fields, nowMs: number, offset: Offset): number | undefined {
  const { month, day, year, weekday, hour = '0', minute = '0', half } = fields;
  if (Number(hour) > (half ? 12 : 23) || Number(minute) > 59 || Number(day) > 31) return undefined;
  const hours = half ? (Number(hour) % 12) + (half === 'pm' ? 12 : 0) : Number(hour);
  const at = (midnightMs: number): number => {
    const wallMs = midnightMs + hours * HOUR_MS + Number(minute) * MINUTE_MS;
    return wallMs - offset(wallMs - offset(wallMs));
  };
  const todayMs = Math.floor((nowMs + offset(nowMs)) / DAY_MS) * DAY_MS;
  if (month) {
    const thisYear = new Date(todayMs).getUTCFullYear();
    const years = year ? [Number(year)] : [thisYear - 1, thisYear, thisYear + 1];
    const instants = years.map((each) => at(Date.UTC(each, MONTHS.indexOf(month), Number(day))));
    return instants.sort((a, b) => Math.abs(a - nowMs) - Math.abs(b - nowMs))[0];
  }
  return Array.from({ length: 9 }, (_, index) => todayMs + (index - 1) * DAY_MS)
    .filter((midnightMs) => !weekday || WEEKDAYS[new Date(midnightMs).getUTCDay()] === weekday)
    .map(at)
    .find((atMs) => atMs > nowMs - JUST_PAST_MS);
}

function offsetOf({ sign, hours, minutes = '0', name, short }: Fields, localZone?: string): Offset {
  if (sign) return () => (sign === '+' ? 1 : -1) * (Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS);
  const fixedHours = ABBREVIATIONS[short ?? name ?? ''];
  if (typeof fixedHours === 'number') return () => fixedHours * HOUR_MS;
  return (name ? zoneOffset(name) : undefined) ?? zoneOffset(localZone) ?? zoneOffset() ?? (() => 0);
}

function zoneOffset(timeZone?: string): Offset | undefined {
  try {
    const format = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'medium' });
    return (atMs) => Date.parse(`${format.format(atMs).replace(' ', 'T')}Z`) - Math.floor(atMs / 1000) * 1000;
  } catch {
    return undefined;
  }
}
