import { Cron } from 'croner';
import { messageOf } from '../../base/errors';
import { oneLine } from '../../base/text';
import { HOUR_MS } from '../../base/time';
import type { Schedule } from '../task/spec';
import { quoted } from './problem';
import { fold, readDuration, Unreadable } from './quantities';

export interface WrittenSchedule {
  readonly cron?: string;
  readonly at?: string;
  readonly zone?: string;
}

/** A time this recent was meant, and is merely late. An older one is more likely a slip in the date. */
const LATE_GRACE_MS = HOUR_MS;

const TIME =
  /^(?:(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)(?:t|,? +(?:at )?))?(?<hour>\d\d?)(?::(?<minute>\d\d)(?::(?<second>\d\d)(?<fraction>\.\d{1,9})?)?)? ?(?<half>am|pm)? ?(?:(?<utc>z|utc|gmt)|(?<offset>[+-]\d\d):?(?<offsetMinutes>\d\d)?)?$/;

/** Tells a cron expression from a time. Either may end with the name of a zone. */
export function splitSchedule(written: string): WrittenSchedule {
  const words = written.trim().split(/\s+/);
  const zone = /^([a-z_]+\/[a-z][\w/+-]*|utc)$/i.test(words.at(-1) ?? '') ? words.pop() : undefined;
  const text = words.join(' ');
  const isCron = text.startsWith('@') || text.includes('*') || (words.length >= 5 && !/:|^in /i.test(text));
  return isCron ? { cron: text, zone } : { at: text, zone };
}

export function readSchedule({ cron, at, zone }: WrittenSchedule, nowMs: number): Schedule {
  if (zone !== undefined && !isZone(zone))
    throw new Unreadable(`${quoted(zone)} is not a time zone. Write one such as Europe/Paris or UTC.`);
  if (cron !== undefined && at === undefined) {
    if (nextRun(cron, zone, nowMs) === undefined) throw new Unreadable(`${quoted(cron)} would never fire.`);
    return { kind: 'cron', expression: cron, ...(zone !== undefined && { zone }) };
  }
  if (at === undefined || cron !== undefined) throw new Unreadable('Give either "cron" or "at".');
  const atMs = readTime(at, zone, nowMs);
  if (atMs < nowMs - LATE_GRACE_MS)
    throw new Unreadable(`${quoted(at)} has passed. Give a later time, or remove "schedule" to start now.`);
  return { kind: 'once', atMs };
}

function isZone(timeZone: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone }));
  } catch {
    return false;
  }
}

function nextRun(expression: string, timezone: string | undefined, afterMs: number): number | undefined {
  // Croner takes anything with a colon for a date.
  if (expression.includes(':')) throw new Unreadable(`${quoted(expression)} is not a cron expression. Use "at".`);
  try {
    return new Cron(expression, { timezone }).nextRun(new Date(afterMs))?.getTime();
  } catch (error) {
    const cause = oneLine(messageOf(error).replace(/^Cron\w+: |\.$/g, ''), 160);
    throw new Unreadable(`${quoted(expression)} is not a cron expression such as "0 2 * * *": ${cause}.`);
  }
}

function readTime(written: string, zone: string | undefined, nowMs: number): number {
  const text = fold(written);
  if (text.startsWith('in ')) return nowMs + readDuration(text.slice(3));
  if (/^\d\d?[-/.]\d\d?[-/.]\d{2,4}\b/.test(text))
    throw new Unreadable(`${quoted(written)} is in a form where day and month are ambiguous. Write year-month-day.`);
  const unreadable = new Unreadable(
    `${quoted(written)} is neither a cron expression such as "0 2 * * *" nor a time such as 2030-01-31 02:00, 02:00 or "in 2h".`,
  );
  const parts: Partial<Record<string, string>> = TIME.exec(text)?.groups ?? {};
  const { year, month, day, hour, minute, second, fraction, half, utc, offset, offsetMinutes } = parts;
  if (!(minute ?? half) || (half && Number(hour) > 12)) throw unreadable;

  const two = (digits: string | number = 0) => String(digits).padStart(2, '0');
  const hours = half ? (Number(hour) % 12) + (half === 'pm' ? 12 : 0) : hour;
  const wall = `${year ?? '2000'}-${two(month ?? 1)}-${two(day ?? 1)}T${two(hours)}:${two(minute)}:${two(second)}`;
  // Date would roll 30 February over into March.
  if (!(new Date(`${wall}Z`).toJSON() as string | null)?.startsWith(wall)) throw unreadable;

  const timezone = utc ? 'UTC' : zone;
  let atMs: number | undefined;
  if (offset) atMs = year ? Date.parse(`${wall}${offset}:${two(offsetMinutes)}`) : undefined;
  else if (year) atMs = new Cron(wall, { timezone }).getOnce()?.getTime();
  else atMs = nextRun(`${two(second)} ${two(minute)} ${two(hours)} * * *`, timezone, nowMs);
  if (atMs === undefined || Number.isNaN(atMs)) throw unreadable;
  return atMs + Math.round(Number(fraction ?? 0) * 1000);
}
