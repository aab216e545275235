import * as z from 'zod';
import { head } from '../../base/text';
import { severities } from '../opinions/opinion';
import type { Stored } from '../stored';

export const lineCommentSchema = z.object({
  id: z.string(),
  repo: z.string(),
  path: z.string(),
  /** `old` is the side of the diff that shows the base. */
  side: z.enum(['old', 'new']),
  /** Counted from 1. */
  line: z.number(),
  endLine: z.number(),
  /** Those lines as they were when the comment was made. */
  quote: z.string(),
  /** The revision in which they were at those numbers. It is stored, and not shown to clients. */
  revision: z.string().optional(),
  text: z.string(),
  /** It has gone to the agent with a request for changes, and can no longer be edited. */
  sent: z.boolean(),
  atMs: z.number(),
  /** Who wrote it on the task's pull request. Such a comment is only shown here, and cannot be changed. */
  author: z.string().optional(),
  /** The agent whose finding it is. It can be sent or deleted like the user's own. */
  reviewer: z.string().optional(),
  severity: z.enum(severities).optional(),
});
export type LineComment = Stored<typeof lineCommentSchema>;

/** More than an agent can deal with in one turn. Past it, the oldest of those already sent are forgotten. */
export const MAX_COMMENTS = 200;

const REQUEST_OPENING = 'I reviewed your work and need changes.';
const MAX_QUOTED_LINES = 12;
const MAX_QUOTED_LINE = 200;

/** Lines of a file, cut to what is enough to find them again. Undefined if the file is shorter than that. */
export function quoteLines(text: string, line: number, endLine: number): string | undefined {
  const lines = text.split(/\r?\n/);
  if (endLine > lines.length) return undefined;
  const quoted = lines.slice(line - 1, Math.min(endLine, line - 1 + MAX_QUOTED_LINES));
  return quoted.map((each) => head(each, MAX_QUOTED_LINE)).join('\n');
}

/** A review as one message to the agent. `nameOf` gives a comment's file as the agent would name it. */
export function requestText(
  text: string | undefined,
  comments: readonly LineComment[],
  nameOf: (comment: LineComment) => string,
  opening = `${REQUEST_OPENING}${comments.length > 0 ? ' Deal with each numbered comment.' : ''}`,
): string {
  const items = comments.map((comment, index) => {
    const { line, endLine, side, quote } = comment;
    const where = `${nameOf(comment)}:${line}${endLine > line ? `-${endLine}` : ''}`;
    const quoted = quote.trim() ? quote.split('\n').map((each) => `> ${each}`) : [];
    const heading = `${index + 1}. ${where}${side === 'old' ? ' (as it was before your change)' : ''}`;
    return [heading, ...quoted, comment.text].join('\n');
  });
  return [opening, ...(text === undefined ? [] : [text]), ...items].join('\n\n');
}

/** The user's own words in a follow-up, without what `requestText` put around them. */
export function wordsOfRequest(followUp: string): string {
  if (!followUp.startsWith(REQUEST_OPENING)) return followUp;
  const lines = followUp.split('\n').slice(1);
  return lines.filter((line) => line && !/^(> |\d+\. .*:\d+)/.test(line)).join('; ');
}

/** Lines of a file that were replaced by others. Where there are none, `start` is the line that they come after. */
export interface Hunk {
  readonly before: { readonly start: number; readonly count: number };
  readonly after: { readonly start: number; readonly count: number };
}

/** Where a line is after a diff. One that was rewritten or deleted goes to what stands in its place. */
export function lineAfter(line: number, hunks: readonly Hunk[]): number {
  let shift = 0;
  for (const { before, after } of hunks) {
    if (line < before.start + (before.count === 0 ? 1 : 0)) break;
    if (line < before.start + before.count)
      return Math.max(1, after.start + Math.min(line - before.start, Math.max(0, after.count - 1)));
    shift += after.count - before.count;
  }
  return line + shift;
}

/** The line nearest to `near` at which a file has the quoted lines, if it has them. */
export function findQuote(text: string, quote: string, near: number): number | undefined {
  const lines = text.split(/\r?\n/).map((line) => head(line, MAX_QUOTED_LINE));
  const quoted = quote.split('\n');
  const found = lines.flatMap((_, index) =>
    quoted.every((line, at) => lines[index + at] === line) ? [index + 1] : [],
  );
  return found.sort((one, other) => Math.abs(one - near) - Math.abs(other - near))[0];
}
