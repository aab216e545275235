/**
 * The schema's history. Entry N takes a database from version N to N + 1. A released entry never changes, and each
 * version has a fixture in test/fixtures/store.
 *
 * A row's `body` is its JSON, and `texts` lists the long strings that were moved out of it. The other columns exist
 * to be searched, and come first so that a search need not read the body.
 */
export const migrations: readonly string[] = [
  `
  CREATE TABLE tasks (
    serial INTEGER PRIMARY KEY, id TEXT NOT NULL, state TEXT NOT NULL, shelf TEXT NOT NULL, since_ms REAL NOT NULL,
    batch TEXT NOT NULL, repos TEXT NOT NULL, title TEXT NOT NULL, texts TEXT, body TEXT NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX tasks_by_id ON tasks (id);
  CREATE INDEX tasks_by_state ON tasks (state, shelf, since_ms);
  CREATE INDEX tasks_by_batch ON tasks (batch);

  -- An index of tasks by each of their repositories, which SQLite cannot make of a JSON array by itself.
  CREATE TABLE task_repos (
    task INT NOT NULL, repo TEXT NOT NULL, state TEXT NOT NULL, shelf TEXT NOT NULL, since_ms REAL NOT NULL,
    PRIMARY KEY (task, repo)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX task_repos_by_state ON task_repos (repo, state, shelf, since_ms);
  CREATE TRIGGER task_inserted AFTER INSERT ON tasks BEGIN
    INSERT INTO task_repos
      SELECT DISTINCT new.serial, value, new.state, new.shelf, new.since_ms FROM json_each(new.repos);
  END;
  CREATE TRIGGER task_updated AFTER UPDATE ON tasks BEGIN
    DELETE FROM task_repos WHERE task = old.serial;
    INSERT INTO task_repos
      SELECT DISTINCT new.serial, value, new.state, new.shelf, new.since_ms FROM json_each(new.repos);
  END;
  CREATE TRIGGER task_deleted AFTER DELETE ON tasks BEGIN
    DELETE FROM task_repos WHERE task = old.serial;
  END;

  CREATE TABLE attempts (
    id TEXT PRIMARY KEY, task TEXT NOT NULL, number INT NOT NULL, texts TEXT, body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX attempts_by_task ON attempts (task, number);

  CREATE TABLE sessions (
    id TEXT PRIMARY KEY, task TEXT NOT NULL, live INT NOT NULL, at_ms REAL NOT NULL, texts TEXT, body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX sessions_by_task ON sessions (task, at_ms);
  CREATE INDEX sessions_live ON sessions (at_ms) WHERE live = 1;

  CREATE TABLE questions (
    id TEXT PRIMARY KEY, task TEXT NOT NULL, open INT NOT NULL, at_ms REAL NOT NULL, texts TEXT, body TEXT NOT NULL
  ) STRICT;
  CREATE INDEX questions_by_task ON questions (task, at_ms);
  CREATE INDEX questions_open ON questions (at_ms) WHERE open = 1;

  CREATE TABLE events (id INTEGER PRIMARY KEY, task TEXT NOT NULL, texts TEXT, body TEXT NOT NULL) STRICT;
  CREATE INDEX events_by_task ON events (task);

  CREATE TABLE named_values (id TEXT PRIMARY KEY, texts TEXT, body TEXT NOT NULL) STRICT;
  CREATE TABLE counters (id TEXT PRIMARY KEY, value INT NOT NULL) STRICT;

  CREATE INDEX tasks_texts ON tasks (texts) WHERE texts IS NOT NULL;
  CREATE INDEX attempts_texts ON attempts (texts) WHERE texts IS NOT NULL;
  CREATE INDEX sessions_texts ON sessions (texts) WHERE texts IS NOT NULL;
  CREATE INDEX questions_texts ON questions (texts) WHERE texts IS NOT NULL;
  CREATE INDEX events_texts ON events (texts) WHERE texts IS NOT NULL;
  `,
  // No table changes. Release 0.1.0 would run a sandboxed task with no sandbox, so it has to refuse the database.
  'SELECT 1',
];

type Fields = Record<string, unknown>;

/** Fields of a task that have been renamed: the object that holds one, its old name and its new name. */
const renamedFields = [
  [['progress', 'turn'], 'doubts', 'unclearQuestions'],
  [['review'], 'heldAt', 'noAutoLandFor'],
] as const;

/** Gives a task that has just been parsed today's field names. Unlike a migration, this costs nothing at an update. */
export function renameFields(task: unknown): void {
  for (const [path, old, name] of renamedFields) {
    const holder = path.reduce<unknown>((part, key) => (part as Fields | undefined)?.[key], task);
    if (typeof holder !== 'object' || holder === null || !(old in holder)) continue;
    (holder as Fields)[name] ??= (holder as Fields)[old];
    Reflect.deleteProperty(holder, old);
  }
}
