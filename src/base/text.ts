/* eslint-disable no-control-regex -- finding control characters is the point */
const ESCAPE_SEQUENCE = /\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]/g;
const CONTROL_CHARACTER = /[\x00-\x08\x0b-\x1f\x7f-\x9f]/g;

/** Text that a terminal can only print: no escape sequences, and no control characters but tab and line feed. */
export const plainText = (text: string): string =>
  text
    .replace(ESCAPE_SEQUENCE, '')
    .replace(/\r+\n?/g, '\n')
    .replace(CONTROL_CHARACTER, '');

/** The start of a text, with an ellipsis if it was cut. */
export const head = (text: string, max: number): string =>
  text.length <= max ? text : `${text.slice(0, max - 1).replace(/[\ud800-\udbff]$/, '')}…`;

/** The end of a text, with an ellipsis if it was cut. */
export const tail = (text: string, max: number): string =>
  text.length <= max ? text : `…${text.slice(1 - max).replace(/^[\udc00-\udfff]/, '')}`;

const FAULT_LINE = /^.{0,200}\b(error|ERR!|fatal|not found)(?!\w)/im;

/** The part of a failed program's output that tells most. Some follow their first error with pages of usage or log. */
export function causeIn(output: string, max: number): string {
  const whole = output.replace(/^(npm (error|ERR!)) Usage:\n(\1.*\n?)*/m, '').trim();
  const faultAt = FAULT_LINE.exec(whole)?.index;
  if (whole.length <= max || faultAt === undefined || faultAt >= whole.length - max) return tail(whole, max);
  return `${head(whole.slice(faultAt), max / 2)}\n${tail(whole, max / 2)}`;
}

export const oneLine = (text: string, max = 120): string => head(plainText(text).replace(/\s+/g, ' ').trim(), max);

export const paragraphs = (...parts: readonly (string | false | undefined)[]): string =>
  parts.filter(Boolean).join('\n\n');

/** Only the letters and digits, which stay the same when text is wrapped or drawn as Markdown. */
export const gist = (text: string): string => text.replace(/[^\p{L}\p{N}]/gu, '');

export const lastLine = (text: string): string => text.trimEnd().split('\n').at(-1)?.trim() ?? '';

/** A run of backticks that is longer than any in the text, and so cannot be closed from inside. */
export const fenceFor = (text: string, least = 3): string =>
  '`'.repeat((text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), least));

export const count = (amount: number, noun: string): string => `${amount} ${noun}${amount === 1 ? '' : 's'}`;

export const gigabytes = (bytes: number): string => `${(bytes / 1e9).toFixed(1)} GB`;

export const formatUsd = (amount: number): string =>
  amount > 0 && amount < 0.005 ? '<$0.01' : `$${amount.toFixed(2)}`;

/** A duration in its two largest units: `45s`, `3m 20s`, `2h 5m`, `1d 4h`. */
export function formatDuration(durationMs: number): string {
  const seconds = Math.max(0, Math.round(durationMs / 1000));
  const units = [
    [Math.floor(seconds / 86_400), 'd'],
    [Math.floor(seconds / 3600) % 24, 'h'],
    [Math.floor(seconds / 60) % 60, 'm'],
    [seconds % 60, 's'],
  ] as const;
  const first = units.findIndex(([amount]) => amount > 0);
  if (first < 0) return '0s';
  const shown = units.slice(first, first + 2).filter(([amount]) => amount > 0);
  return shown.map(([amount, unit]) => `${amount}${unit}`).join(' ');
}

/** The value, or `undefined` if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Files for a sentence: the first few, and how many more. */
export const nameFiles = (files: readonly string[], max = 10): string =>
  files.slice(0, max).join(', ') + (files.length > max ? ` and ${files.length - max} more` : '');

/** A copy of plain data with every text in it changed, the names of fields too. */
export function mapTexts<Value>(value: Value, change: (text: string) => string): Value {
  if (typeof value === 'string') return change(value) as Value;
  if (Array.isArray(value)) return value.map((item: unknown) => mapTexts(item, change)) as Value;
  if (typeof value !== 'object' || value === null) return value;
  const fields = Object.entries(value).map(([name, field]: [string, unknown]) => [
    change(name),
    mapTexts(field, change),
  ]);
  return Object.fromEntries(fields) as Value;
}

/** For searches, which ignore case and how a letter is composed. */
export const folded = (text: string): string => text.normalize('NFKC').toLowerCase().replaceAll('ς', 'σ');
