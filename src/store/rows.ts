import type { DroverEvent } from '../core/task/events';
import type { Task } from '../core/task/task';
import type { Writes } from '../engine/ports/store';
import { type Cell, type Change, type Database, setCounter } from './database';
import type { Texts } from './texts';

const TASK_CHILDREN = ['attempts', 'sessions', 'questions', 'events'];

/** SQLite folds the case of ASCII alone. */
export const folded = (text: string) => text.normalize('NFKC').toLowerCase().replaceAll('ς', 'σ');

const taskColumns = (task: Task) => ({
  id: task.id,
  state: task.status.state,
  shelf: task.shelf ?? 'none',
  since_ms: task.stateSinceMs,
  batch: task.batch.key,
  repos: JSON.stringify(task.workspace.repos.map(({ path }) => path)),
  title: folded(task.spec.title),
});

export function changesFor(writes: Writes, events: readonly DroverEvent[], texts: Texts): Change[] {
  const changes: Change[] = [];
  const put = (table: string, columns: Record<string, Cell> & { id: string | number }, value: unknown) =>
    changes.push({ put: table, row: { ...columns, ...texts.pack(value) } });

  for (const task of writes.tasks ?? []) put('tasks', taskColumns(task), task);
  for (const attempt of writes.attempts ?? []) {
    const { task, number } = attempt;
    put('attempts', { id: `${task}/${number}`, task, number }, attempt);
  }
  for (const session of writes.sessions ?? []) {
    const { id, task, endedAtMs, startedAtMs } = session;
    put('sessions', { id, task, live: Number(endedAtMs === undefined), at_ms: startedAtMs }, session);
  }
  for (const question of writes.questions ?? []) {
    const { id, task, state, askedAtMs } = question;
    put('questions', { id, task, open: Number(state === 'open'), at_ms: askedAtMs }, question);
  }
  for (const event of events) put('events', { id: event.seq, task: event.task }, event);
  const lastEvent = events.at(-1);
  if (lastEvent) changes.push(setCounter('seq', lastEvent.seq));
  for (const [id, value] of Object.entries(writes.values ?? {})) {
    if (value === undefined) changes.push({ delete: 'named_values', column: 'id', equals: id });
    else put('named_values', { id }, value);
  }
  for (const id of writes.forget ?? []) {
    changes.push({ delete: 'tasks', column: 'id', equals: id });
    for (const table of TASK_CHILDREN) changes.push({ delete: table, column: 'task', equals: id });
  }
  return changes;
}

export const textsInUse = (database: Database): string[] =>
  ['tasks', 'named_values', ...TASK_CHILDREN]
    .flatMap((table) => database.column(`SELECT texts FROM ${table} WHERE texts IS NOT NULL`))
    .flatMap((hashes) => String(hashes).split(' '));
