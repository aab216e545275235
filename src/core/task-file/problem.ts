import { distance } from 'fastest-levenshtein';
import type * as z from 'zod';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';

/** A fault in a task file. Lines and columns count from 1; tasks given as a value have neither, and no file. */
export interface Problem {
  readonly file?: string;
  readonly line?: number;
  readonly column?: number;
  /** Such as `tasks[2].retry.delay`. Empty when the fault is in the file as a whole. */
  readonly field: string;
  readonly message: string;
}

export type Path = readonly PropertyKey[];

/** Takes note of a fault, at a path below whatever is being read. */
export type Complain = (path: Path, message: string) => void;

export const MAX_PROBLEMS = 100;
const MAX_LISTED_PROBLEMS = 20;
const MAX_LISTED_NAMES = 12;

export const fieldName = (path: Path): string =>
  path
    .map((key) => (typeof key === 'number' ? `[${key}]` : `.${oneLine(String(key), 60)}`))
    .join('')
    .replace(/^\./, '');

/** A value from the file, fit to stand in a message. */
export const quoted = (value: string): string => `"${oneLine(value, 60)}"`;

/** A sentence that names the valid name nearest to a wrong one, or lists them when none is near. */
export function suggest(wrong: string, valid: readonly string[]): string {
  const fold = (name: string) =>
    name
      .slice(0, 100)
      .toLowerCase()
      .replace(/[\s_-]/g, '');
  const written = fold(wrong);
  const [nearest] = valid
    .map((name) => ({ name, edits: distance(written, fold(name)) }))
    .sort((a, b) => a.edits - b.edits)
    .filter(({ name, edits }) => {
      const sameStart = written.length > 2 && (fold(name).startsWith(written) || written.startsWith(fold(name)));
      return sameStart || edits <= Math.max(written.length > 3 ? 2 : 1, written.length * 0.4);
    });
  if (nearest) return `Did you mean ${quoted(nearest.name)}?`;
  const listed = valid.slice(0, MAX_LISTED_NAMES).map((name) => oneLine(name, 60));
  if (listed.length === 0) return 'There are none.';
  return `Use one of: ${listed.join(', ')}${valid.length > listed.length ? ', …' : '.'}`;
}

function describe({ file, line, column, field, message }: Problem): string {
  const place = [file, line, column].filter((part) => part !== undefined).join(':');
  return [place, field, message].filter(Boolean).join(': ');
}

export function invalidTask(problems: readonly Problem[]): DroverError {
  const lines = problems.slice(0, MAX_LISTED_PROBLEMS).map(describe);
  if (problems.length > lines.length) lines.push('There are more problems after these.');
  return new DroverError('invalid_task', lines.join('\n'), { problems });
}

type Issue = z.core.$ZodIssue;

/** The value as the schema reads it, or nothing after a complaint for each fault. */
export function validate<Value>(schema: z.ZodType<Value>, value: unknown, complain: Complain): Value | undefined {
  const result = schema.safeParse(value);
  for (const issue of result.error?.issues ?? []) report(issue, [], complain);
  return result.data;
}

function report(issue: Issue, above: Path, complain: Complain): void {
  const path = [...above, ...issue.path];
  const writtenForm = issue.code === 'invalid_union' && issue.errors.find((form) => !form.some(isOtherShape));
  if (writtenForm) {
    for (const inner of writtenForm) report(inner, path, complain);
  } else if (issue.code === 'unrecognized_keys') {
    const messages = issue.message.split('\n');
    issue.keys.forEach((key, index) => complain([...path, key], messages[index] ?? issue.message));
  } else {
    complain(path, issue.message);
  }
}

const isOtherShape = (issue: Issue): boolean =>
  issue.path.length === 0 &&
  (issue.code === 'invalid_type' ||
    (issue.code === 'invalid_union' && issue.errors.every((form) => form.some(isOtherShape))));
