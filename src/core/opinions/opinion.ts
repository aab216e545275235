// What is stored of a reviewer's verdict, and what follows from it.
import * as z from 'zod';
import type { Stored } from '../stored';

export const severities = ['serious', 'minor'] as const;
export type Severity = (typeof severities)[number];

/** The latest review of a task by an agent. Its findings are among the task's line comments. */
export const opinionSchema = z.object({
  agent: z.string(),
  /** The `work` that it read. */
  work: z.string(),
  summary: z.string().optional(),
  /** Why there is no verdict. */
  failure: z.string().optional(),
  /** How many findings have been neither sent nor dismissed. */
  serious: z.number(),
  minor: z.number(),
  /** Serious findings have gone to the author, whose answer has to be reviewed even if it changes nothing. */
  returned: z.boolean().optional(),
  /** The latest findings that the user dismissed, which the next review is told not to raise. */
  dismissed: z.array(z.string()).optional(),
});
export type Opinion = Stored<typeof opinionSchema>;

/** Whether an opinion is about the work as it now is. */
export const isCurrent = ({ opinion, work }: { opinion?: Opinion; work?: string }): boolean =>
  opinion !== undefined && opinion.work === work && !opinion.returned;

export function openFindings(comments: readonly { severity?: Severity; sent: boolean }[]) {
  const open = (severity: Severity) => comments.filter((each) => each.severity === severity && !each.sent).length;
  return { serious: open('serious'), minor: open('minor') };
}
