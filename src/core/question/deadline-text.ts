// Webviews bundle this file, so it imports no schema.
import { formatDuration } from '../../base/text';
import type { Question } from './question';

type Deadline = NonNullable<Question['deadline']>;

/** What happens when a question's deadline passes. */
export const deadlineWords: Record<Deadline['then'], string> = {
  accept: 'the plan is accepted',
  deny: 'this is denied',
  skip: 'the step is skipped',
  fail: 'the task fails',
  decide: 'the agent decides for itself',
};

/** Such as "the agent decides for itself in 25m". From a minute up it drops the seconds, so that a row stays still. */
export function deadlineText({ atMs, then }: Deadline, nowMs: number): string {
  const seconds = Math.ceil((atMs - nowMs) / 1000);
  if (seconds <= 0) return `${deadlineWords[then]} now`;
  const rounded = seconds < 60 ? seconds : Math.round(seconds / 60) * 60;
  return `${deadlineWords[then]} in ${formatDuration(rounded * 1000)}`;
}
