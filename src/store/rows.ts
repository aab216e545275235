// The columns that are stored beside each row's JSON, and the search that uses them.
import { folded } from '../base/text';
import type { DroverEvent } from '../core/task/events';
import { taskStates, type Task } from '../core/task/task';
import type { TaskQuery, Writes } from '../engine/ports/store';
import { setCounter, type Cell, type Change, type Database } from './database';
import type { Texts } from './texts';

const TASK_CHILDREN = ['attempts', 'sessions', 'questions', 'events'];

const taskColumns = (task: Task) => ({
  id: task.id,
  state: task.status.state,
  shelf: task.shelf ?? 'none',
  since_ms: task.stateSinceMs,
  batch: task.batch.key,
  repos: JSON.stringify(task.workspace.repos.map(({ path }) => path)),
  // SQLite folds the case of ASCII alone.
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

const SHELVES = ['none', 'archived', 'removed'];
const LAST_CHARACTER = '\u{10ffff}';
const AMONG = 'IN (SELECT value FROM json_each(?))';

/** The narrowest index that a query can use. Left to itself, SQLite may pick one that walks every finished task. */
function sourceFor({ batch, idPrefix, repos, search }: TaskQuery): string {
  const index = batch === undefined ? (idPrefix === undefined ? undefined : 'tasks_by_id') : 'tasks_by_batch';
  if (!repos) return `tasks AS found INDEXED BY ${index ?? 'tasks_by_state'}`;
  if (index) return `tasks INDEXED BY ${index} CROSS JOIN task_repos AS found ON task = serial`;
  const byRepo = 'task_repos AS found INDEXED BY task_repos_by_state';
  return search === undefined ? byRepo : `${byRepo} CROSS JOIN tasks ON task = serial`;
}

/** A FROM clause for the tasks that match, the latest change of state first. */
export function taskSearch(query: TaskQuery): [from: string, params: Cell[]] {
  const { states = taskStates, shelves = SHELVES, repos, batch, idPrefix, search, sinceMs, beforeMs } = query;
  const conditions: string[] = [];
  const params: Cell[] = [];
  const where = (condition: string, ...values: Cell[]) => {
    conditions.push(condition);
    params.push(...values);
  };

  // With every state and shelf named, SQLite reads no more than a page of results from each pair in the index.
  where(`found.state ${AMONG}`, JSON.stringify(states));
  where(`found.shelf ${AMONG}`, JSON.stringify(shelves));
  if (repos) where(`repo ${AMONG}`, JSON.stringify(repos));
  if (sinceMs !== undefined) where('found.since_ms >= ?', sinceMs);
  if (beforeMs !== undefined) where('found.since_ms < ?', beforeMs);
  if (batch !== undefined) where('batch = ?', batch);
  if (idPrefix !== undefined) where('id BETWEEN ? AND ?', idPrefix, idPrefix + LAST_CHARACTER);
  if (search !== undefined) where('instr(title, ?)', folded(search));

  const serial = repos ? 'task' : 'serial';
  const page =
    `SELECT DISTINCT found.since_ms AS at_ms, ${serial} AS place FROM ${sourceFor(query)} WHERE ${conditions.join(' AND ')} ` +
    `ORDER BY found.since_ms DESC, ${serial} DESC LIMIT ? OFFSET ?`;
  params.push(query.limit ?? -1, query.offset ?? 0);
  // The page is in this order already, so SQLite need not sort the bodies, which would take longer than reading them.
  return [`(${page}) AS page CROSS JOIN tasks ON serial = place ORDER BY page.at_ms DESC, place DESC`, params];
}
