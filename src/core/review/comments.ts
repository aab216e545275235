import * as z from 'zod';
import { head } from '../../base/text';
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
  text: z.string(),
  /** It has gone to the agent with a request for changes, and can no longer be edited. */
  sent: z.boolean(),
  atMs: z.number(),
});
export type LineComment = Stored<typeof lineCommentSchema>;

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
): string {
  const items = comments.map((comment, index) => {
    const { line, endLine, side, quote } = comment;
    const where = `${nameOf(comment)}:${line}${endLine > line ? `-${endLine}` : ''}`;
    const quoted = quote.trim() ? quote.split('\n').map((each) => `> ${each}`) : [];
    const heading = `${index + 1}. ${where}${side === 'old' ? ' (as it was before your change)' : ''}`;
    return [heading, ...quoted, comment.text].join('\n');
  });
  const opening = `I reviewed your work and need changes.${items.length > 0 ? ' Deal with each numbered comment.' : ''}`;
  return [opening, ...(text === undefined ? [] : [text]), ...items].join('\n\n');
}
