// The kinds of value that fields hold. Each reads the forms that people write, and describes them for JSON Schema.
import * as z from 'zod';
import { quoted, suggest } from './problem';
import { fold, readDollars, readDuration, readPercent, readSwitch, readWholeNumber, Unreadable } from './quantities';

/** No quantity or keyword is this long, and the patterns that read them need not cope with more. */
const MAX_WORD_LENGTH = 200;

const expecting = (what: string) => ({
  error: ({ input }: { input?: unknown }) =>
    input === undefined || input === null ? `This needs a value: ${what}.` : `This must be ${what}.`,
});

/** A single value. YAML takes some text for a number or a switch, so all three are read as text. */
export function scalar<Value>(what: string, read: (written: string) => Value, maxLength = MAX_WORD_LENGTH) {
  return z.union([z.string(), z.number(), z.boolean()], expecting(what)).transform((value, context) => {
    try {
      if (String(value).length > maxLength) throw new Unreadable(`This is longer than ${maxLength} characters.`);
      return read(String(value));
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      context.addIssue(error.message);
      return z.NEVER;
    }
  });
}

export function readText(written: string): string {
  if (written.trim() === '') throw new Unreadable('This is empty. Write something, or remove it.');
  return withoutNul(written);
}

function withoutNul(written: string): string {
  if (written.includes('\0')) throw new Unreadable('This holds a NUL character, which no program can be given.');
  return written;
}

export function readKeyword<const Name extends string>(written: string, names: readonly Name[]): Name {
  const found = names.find((name) => name === fold(written));
  if (!found) throw new Unreadable(`${quoted(written)} is not known here. ${suggest(written, names)}`);
  return found;
}

/** JSON Schema that offers `names` for completion, and accepts them in any case. */
function keywordHints(names: readonly string[]) {
  const anyCase = names.join('|').replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
  return { anyOf: [{ enum: [...names] }, { type: 'string', pattern: `^(${anyCase})$` }] };
}

const TEXT = 'text (in quotes, if it starts with "[" or "{" or holds ": ")';

export const text = scalar(TEXT, readText, Infinity);
export const verbatim = scalar(TEXT, withoutNul, Infinity);
export const MAX_NAME_LENGTH = 4096;
export const name = scalar('a name', (written) => readText(written).trim().normalize('NFC'), MAX_NAME_LENGTH);
export const duration = scalar('a duration such as 90m', readDuration).meta({ examples: ['30s', '90m', '2h'] });
export const dollars = scalar('an amount of US dollars', readDollars).meta({ examples: [5] });
export const percent = scalar('a percentage', readPercent).meta({ examples: ['30%'] });

export const timeLimit = duration.refine((limitMs) => limitMs > 0, 'This must be longer than 0. Remove it for none.');

export const wholeNumber = (min: number, max: number) =>
  scalar('a whole number', (written) => readWholeNumber(written, min, max));

export const keyword = <const Name extends string>(names: readonly Name[]) =>
  scalar(`one of ${names.join(', ')}`, (written) => readKeyword(written, names)).meta(keywordHints(names));

export const onOff = scalar('true or false', (written) => {
  const value = readSwitch(written);
  if (value === undefined) throw new Unreadable(`${quoted(written)} is neither true nor false.`);
  return value;
}).meta({ examples: [true, false] });

/** Forms that differ in shape: a single value, a list, a group of fields. Faults come from the one that was written. */
export const either = <const Forms extends readonly z.ZodType[]>(what: string, forms: Forms) =>
  z.union(forms, expecting(what));

/** A list, or one item by itself. */
export const listOf = <Item extends z.ZodType>(what: string, item: Item) =>
  either(`${what}, or a list of them`, [z.array(item), item.transform((only) => [only])]);

export const byName = <Value extends z.ZodType>(value: Value) =>
  z.record(z.string(), value, expecting('a group of "name: value" lines'));

/**
 * A group of fields, and no others. `hints` has the advice for wrong names that no spelling check would find. The
 * message for unknown names has a line for each.
 */
export function group<Shape extends z.ZodRawShape>(
  shape: Shape,
  hints: Readonly<Record<string, string>> = {},
  noun = 'field',
) {
  const names = Object.keys(shape);
  const advice = new Map(Object.entries(hints));
  const explain = (key: string) => `Unknown ${noun} ${quoted(key)}. ${advice.get(key) ?? suggest(key, names)}`;
  const { error } = expecting(`a group of fields such as "${names[0] ?? ''}"`);
  return z.strictObject(shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? issue.keys.map(explain).join('\n') : error(issue)),
  });
}

export const meant = (field: string, ...wrong: string[]): Record<string, string> =>
  Object.fromEntries(wrong.map((key) => [key, `Did you mean "${field}"?`]));
