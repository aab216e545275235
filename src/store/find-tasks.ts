import { taskStates } from '../core/task/task';
import type { TaskQuery } from '../engine/ports/store';
import type { Cell, Database } from './database';
import { folded } from './rows';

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

/** The bodies of the tasks that match, the latest change of state first. */
export function findTasks(database: Database, query: TaskQuery): Cell[] {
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
    `SELECT DISTINCT ${serial} FROM ${sourceFor(query)} WHERE ${conditions.join(' AND ')} ` +
    `ORDER BY found.since_ms DESC, ${serial} DESC LIMIT ? OFFSET ?`;
  params.push(query.limit ?? -1, query.offset ?? 0);
  return database.column(
    `SELECT body FROM tasks WHERE serial IN (${page}) ORDER BY since_ms DESC, serial DESC`,
    params,
  );
}
