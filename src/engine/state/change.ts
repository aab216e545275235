import type { Question } from '../../core/question/question';
import type { Review } from '../../core/review/review';
import type { Session } from '../../core/session/session';
import type { EventBody } from '../../core/task/events';
import type { Status, Task } from '../../core/task/task';
import type { TimelineNote } from '../../core/task/timeline';
import { rowOf, type InventoryRow, type Workspace } from '../../core/workspace/workspace';
import type { Writes } from '../ports/store';

/** One transaction about one task. */
export interface Change {
  /** Goes through the lifecycle, which adds the task's event and its attempt's row. */
  readonly status?: Status;
  /** This and the next three name only the fields to replace, since other parts change the rest meanwhile. */
  readonly task?: Partial<Omit<Task, 'id' | 'status'>>;
  readonly review?: Review;
  readonly workspace?: Partial<Workspace>;
  /** By repository: what changes in its current row of the inventory. */
  readonly rows?: Readonly<Record<string, Partial<InventoryRow>>>;
  readonly sessions?: readonly Session[];
  readonly questions?: readonly Question[];
  readonly events?: readonly EventBody[];
  readonly values?: Writes['values'];
  readonly notes?: readonly (TimelineNote & { readonly atMs?: number })[];
  /** The idempotency key of the call that asked for this. */
  readonly key?: string;
}

/** A call is repeated only across a hand-over, so few others can come in between. */
const REMEMBERED_KEYS = 8;

const both = <Fields extends object>(one?: Fields, other?: Fields): Fields | undefined =>
  one && other ? { ...one, ...other } : (one ?? other);

/** Several changes to one task as one. Where two set the same field, the later wins. */
export const merged = (...changes: readonly Change[]): Change =>
  changes.reduce((all, each) => ({
    ...all,
    ...each,
    task: both(all.task, each.task),
    review: both(all.review, each.review),
    workspace: both(all.workspace, each.workspace),
    rows: both(all.rows, each.rows),
    values: both(all.values, each.values),
    sessions: [...(all.sessions ?? []), ...(each.sessions ?? [])],
    questions: [...(all.questions ?? []), ...(each.questions ?? [])],
    events: [...(all.events ?? []), ...(each.events ?? [])],
    notes: [...(all.notes ?? []), ...(each.notes ?? [])],
  }));

/** The task with all of the change but its status. It is the same object if the change names none of its fields. */
export function withFields(before: Task, { task: fields, review, workspace, rows, key }: Change): Task {
  let task = fields ? { ...before, ...fields } : before;
  if (review) task = { ...task, review: { ...task.review, ...review } };
  if (rows) task = { ...task, workspace: withRows(task.workspace, rows) };
  if (workspace) task = { ...task, workspace: { ...task.workspace, ...workspace } };
  return key === undefined ? task : { ...task, requestKeys: [...task.requestKeys, key].slice(-REMEMBERED_KEYS) };
}

function withRows(workspace: Workspace, rows: NonNullable<Change['rows']>): Workspace {
  const current = new Set(workspace.repos.map((repo) => rowOf(workspace, repo)));
  const inventory = workspace.inventory.map((row) => (current.has(row) ? { ...row, ...rows[row.repo] } : row));
  return { ...workspace, inventory };
}
