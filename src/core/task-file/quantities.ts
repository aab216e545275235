import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../base/time';
import { quoted } from './problem';

/** Why a written value cannot be read, with the way to write it. */
export class Unreadable extends Error {}

const UNITS = [
  ['w', 7 * DAY_MS, /^(w|wks?|weeks?)$/],
  ['d', DAY_MS, /^(d|days?)$/],
  ['h', HOUR_MS, /^(h|hrs?|hours?)$/],
  ['m', MINUTE_MS, /^(m|mins?|minutes?)$/],
  ['s', 1000, /^(s|secs?|seconds?)$/],
  ['ms', 1, /^(ms|msecs?|millis|milliseconds?)$/],
] as const;

/** Longer than any sensible wait, and shorter than the 24.8 days at which a timer overflows and fires at once. */
const MAX_DURATION_MS = 21 * DAY_MS;

/** Full-width digits, no-break spaces and capitals, as ASCII in lower case. */
export const fold = (written: string): string => written.normalize('NFKC').trim().toLowerCase();

/** A number that is not negative, with a decimal point or comma. `1,500` could be either of two, so it is refused. */
function readNumber(text: string): number | undefined {
  if (/^[1-9]\d{0,2},\d{3}$/.test(text))
    throw new Unreadable(`${quoted(text)} is ambiguous. Write ${text.replace(',', '')} or ${text.replace(',', '.')}.`);
  if (/^\d{1,3}(,\d{3})+\.\d+$/.test(text)) return Number(text.replaceAll(',', ''));
  return /^\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?$/.test(text) ? Number(text.replace(',', '.')) : undefined;
}

/** `90m`, `1h 30m`, `1.5 hours`, `1 hour and 30 minutes` or `PT1H30M`, in milliseconds. */
export function readDuration(written: string): number {
  const text = fold(written).replace(/^pt(?=\d)/, '');
  if (text === '0') return 0;
  if (/^[\d.,]+$/.test(text))
    throw new Unreadable(`${quoted(written)} is ambiguous without a unit. Write ${text}s, ${text}m or ${text}h.`);
  if (/^\d+:\d\d$/.test(text)) throw new Unreadable(`${quoted(written)} is ambiguous. Write units, such as 1h 30m.`);

  const unreadable = new Unreadable(`${quoted(written)} is not a duration. Write one such as 30s, 90m or 1h 30m.`);
  const parts = [...text.matchAll(/([\d.,]+)\s*([a-z]+)\.?,?\s*(?:and\s+)?/gy)];
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== text) throw unreadable;
  let totalMs = 0;
  for (const [, digits = '', name = ''] of parts) {
    const amount = readNumber(digits);
    const unit = UNITS.find(([, , spelling]) => spelling.test(name));
    if (amount === undefined || !unit) throw unreadable;
    totalMs += amount * unit[1];
  }
  if (totalMs > MAX_DURATION_MS) throw new Unreadable(`${quoted(written)} is too long. The most is 21 days.`);
  return Math.round(totalMs);
}

/** The exact text that `readDuration` reads back. */
export function writeDuration(durationMs: number): string {
  let restMs = durationMs;
  const parts = UNITS.flatMap(([name, unitMs]) => {
    const amount = Math.floor(restMs / unitMs);
    restMs %= unitMs;
    return amount > 0 ? [`${amount}${name}`] : [];
  });
  return parts.join(' ') || '0s';
}

export function readDollars(written: string): number {
  const digits = fold(written)
    .replace(/^(us\$|usd|\$)\s*/, '')
    .replace(/\s?(\$|usd|(us )?dollars?)$/, '');
  const amount = readNumber(digits.trim());
  if (!amount) throw new Unreadable(`${quoted(written)} is not an amount of US dollars above 0, such as 5 or $2.50.`);
  return amount;
}

export function readPercent(written: string): number {
  const text = fold(written);
  const amount = readNumber(text.replace(/\s?%$/, ''));
  if (amount === undefined || amount > 100)
    throw new Unreadable(`${quoted(written)} is not a percentage from 0% to 100%.`);
  if (amount > 0 && amount <= 1 && !text.endsWith('%'))
    throw new Unreadable(`${quoted(written)} is ambiguous. Write ${Math.round(amount * 100)}% or ${amount}%.`);
  return amount;
}

export function readWholeNumber(written: string, min: number, max: number): number {
  const amount = readNumber(fold(written));
  if (amount === undefined || !Number.isInteger(amount) || amount < min || amount > max)
    throw new Unreadable(`${quoted(written)} is not a whole number from ${min} to ${max}.`);
  return amount;
}

export function readSwitch(written: string): boolean | undefined {
  if (/^(true|yes|on)$/.test(fold(written))) return true;
  return /^(false|no|off)$/.test(fold(written)) ? false : undefined;
}
