import type * as z from 'zod';
import type { Complain, Path } from './problem';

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
