import type { Question } from '../../core/question/question';
import type { Session } from '../../core/session/session';
import type { EventBody } from '../../core/task/events';
import type { Status, Task } from '../../core/task/task';
import type { TimelineNote } from '../../core/task/timeline';
import type { Writes } from '../ports/store';

/** One transaction about one task. */
export interface Change {
  /** Goes through the lifecycle, which adds the task's event and its attempt's row. */
  readonly status?: Status;
  readonly task?: Partial<Omit<Task, 'id' | 'status'>>;
  readonly sessions?: readonly Session[];
  readonly questions?: readonly Question[];
  readonly events?: readonly EventBody[];
  readonly values?: Writes['values'];
  readonly notes?: readonly (TimelineNote & { readonly atMs?: number })[];
  /** The idempotency key of the call that asked for this. */
  readonly key?: string;
}

/** Several changes to one task as one. Where two set the same field, the later wins. */
export const merged = (...changes: readonly Change[]): Change =>
  changes.reduce((all, each) => ({
    ...all,
    ...each,
    task: all.task || each.task ? { ...all.task, ...each.task } : undefined,
    values: { ...all.values, ...each.values },
    sessions: [...(all.sessions ?? []), ...(each.sessions ?? [])],
    questions: [...(all.questions ?? []), ...(each.questions ?? [])],
    events: [...(all.events ?? []), ...(each.events ?? [])],
    notes: [...(all.notes ?? []), ...(each.notes ?? [])],
  }));
