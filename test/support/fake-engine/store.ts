import { join } from 'node:path';
import { questionSchema } from '../../../src/core/question/question';
import { sessionSchema } from '../../../src/core/session/session';
import { readStored } from '../../../src/core/stored';
import { eventSchema } from '../../../src/core/task/events';
import { attemptSchema, taskSchema } from '../../../src/core/task/task';
import type { Store, TaskFiles } from '../../../src/engine/ports/store';

/** The real store would refuse to read a row that does not fit, so here writing one fails the test. */
const schemas = {
  tasks: taskSchema,
  attempts: attemptSchema,
  sessions: sessionSchema,
  questions: questionSchema,
  events: eventSchema,
};

/** What the wire and the disk do to a value. */
export const throughJson = (value) => (value === undefined ? undefined : JSON.parse(JSON.stringify(value)));

function matches({ id, status, shelf = 'none', batch, spec, stateSinceMs, workspace }, query) {
  const { states, shelves, repos, idPrefix = '', search = '', sinceMs = -Infinity, beforeMs = Infinity } = query;
  return (
    (!states || states.includes(status.state)) &&
    (!shelves || shelves.includes(shelf)) &&
    (!repos || workspace.repos.some(({ path }) => repos.includes(path))) &&
    (query.batch === undefined || query.batch === batch.key) &&
    id.startsWith(idPrefix) &&
    spec.title.toLowerCase().includes(search.toLowerCase()) &&
    stateSinceMs >= sinceMs &&
    stateSinceMs < beforeMs
  );
}

/** A write is saved at once, so this store cannot show what a crash loses: test/crash does. */
export function fakeStore(): Store {
  const tables = {
    tasks: new Map(),
    attempts: new Map(),
    sessions: new Map(),
    questions: new Map(),
    events: new Map(),
  };
  const values = new Map();
  const rows = (table, holds) => [...tables[table].values()].filter(holds);
  const of = (task) => (row) => row.task === task;
  let lastSeq = 0;

  return {
    notices: [],
    onNotice: () => undefined,
    takeNotices: () => [],
    get lastSeq() {
      return lastSeq;
    },
    write(writes) {
      const events = (writes.events ?? []).map((event) => ({ ...event, seq: ++lastSeq }));
      for (const [name, table] of Object.entries(tables)) {
        for (const row of (name === 'events' ? events : writes[name]) ?? [])
          table.set(
            row.seq ?? row.id ?? `${row.task}/${row.number}`,
            readStored(schemas[name], throughJson(row), name),
          );
        for (const task of writes.forget ?? [])
          for (const [key, row] of table) if ((row.task ?? row.id) === task) table.delete(key);
      }
      for (const [key, value] of Object.entries(writes.values ?? {})) values.set(key, throughJson(value));
      return events;
    },
    save: async () => undefined,
    requireRoom: async () => undefined,
    close: async () => undefined,

    task: (id) => tables.tasks.get(id),
    tasks: ({ offset = 0, limit = Infinity, ...query }) =>
      rows('tasks', (task) => matches(task, query))
        .sort((one, other) => one.stateSinceMs - other.stateSinceMs)
        .reverse()
        .slice(offset, offset + limit),
    attempts: (task) => rows('attempts', of(task)),
    session: (id) => tables.sessions.get(id),
    sessions: (query) => rows('sessions', query === 'live' ? (row) => row.endedAtMs === undefined : of(query.task)),
    question: (id) => tables.questions.get(id),
    questions: (query) => rows('questions', query === 'open' ? ({ state }) => state === 'open' : of(query.task)),
    events: (afterSeq) => rows('events', ({ seq }) => seq > afterSeq),
    valueKeys: (start) => [...values.keys()].filter((key) => key.startsWith(start) && values.get(key)).sort(),
    value: (key, schema) => (values.get(key) === undefined ? undefined : schema.parse(values.get(key))),
  };
}

/** The shared folders are in `files`, where commands and agents can read them. */
export function fakeTaskFiles(files, home): TaskFiles {
  const [privates, timelines, conversations] = [new Map(), new Map(), new Map()];
  const shared = (task) => join(home, 'tasks', task, 'shared');

  return {
    writePrivate: async (task, value) => void privates.set(task, throughJson(value)),
    readPrivate: async (task) => privates.get(task),
    appendTimeline(task, entries) {
      const timeline = timelines.get(task) ?? new Map();
      for (const entry of entries) timeline.set(entry.id ?? timeline.size, entry);
      timelines.set(task, timeline);
    },
    readTimeline: async (task, limit) => [...(timelines.get(task)?.values() ?? [])].slice(-limit),
    appendConversation: (task, entries) =>
      void conversations.set(task, [...(conversations.get(task) ?? []), ...throughJson(entries)]),
    readConversation: async (task) => conversations.get(task) ?? [],
    async sharedFolder(task) {
      files.put(shared(task), {});
      return shared(task);
    },
    async writeShared(task, name, text) {
      files.put(shared(task), { [name]: text });
      return join(shared(task), name);
    },
    readShared: async (task, name, maxBytes) => files.text(join(shared(task), name))?.slice(0, maxBytes),
    async forget(task) {
      privates.delete(task);
      timelines.delete(task);
      conversations.delete(task);
      files.delete(shared(task));
    },
    close: async () => undefined,
  };
}
