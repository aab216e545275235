import { readFile } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import initSqlJs, { type SqlJsStatic, type Statement } from 'sql.js';
import { DroverError, messageOf } from '../base/errors';

export type Cell = string | number | null;

/** A change names its own table and columns, so a journal replays on the schema that it was written for. */
export type Change =
  | { readonly put: string; readonly row: Readonly<Record<string, Cell>> & { readonly id: string | number } }
  | { readonly delete: string; readonly column: string; readonly equals: Cell };

/** `journal` is the last record that a snapshot holds; `seq` is the last event's number. */
type Counter = 'journal' | 'seq';

export const setCounter = (id: Counter, value: number): Change => ({ put: 'counters', row: { id, value } });

const quoted = (name: string) => `"${name.replaceAll('"', '""')}"`;

/** One copy a process: WebAssembly memory is never given back, and a window can host the engine many times. */
let sqlite: Promise<SqlJsStatic> | undefined;

export function loadSqlite(wasmPath: string): Promise<SqlJsStatic> {
  sqlite ??= readFile(wasmPath)
    .then((wasm) => initSqlJs({ wasmBinary: new Uint8Array(wasm).buffer }))
    .then(warmUp)
    .catch((error: unknown) => {
      sqlite = undefined;
      throw error;
    });
  return sqlite;
}

/** Each part of SQLite is compiled at its first use. Done a piece at a time, that never holds the editor up for long. */
async function warmUp(loaded: SqlJsStatic): Promise<SqlJsStatic> {
  await setImmediate();
  const scratch = new loaded.Database();
  for (const statement of ['SELECT 1', 'CREATE TABLE warm (id PRIMARY KEY)', 'SELECT id FROM warm WHERE id = 1']) {
    await setImmediate();
    scratch.run(statement);
  }
  scratch.close();
  return loaded;
}

export const openDatabase = async (wasmPath: string, bytes?: Uint8Array): Promise<Database> =>
  new Database(new (await loadSqlite(wasmPath)).Database(bytes));

/** SQLite, in memory. */
export class Database {
  readonly #statements = new Map<string, Statement>();

  constructor(private readonly sql: initSqlJs.Database) {
    // A default page holds just one typical task, and would be half empty.
    sql.run('PRAGMA page_size = 16384');
    // The rollback journal would otherwise be made and deleted in an emulated file system for every write.
    sql.run('PRAGMA journal_mode = MEMORY; PRAGMA locking_mode = EXCLUSIVE');
  }

  get version(): number {
    return Number(this.column('PRAGMA user_version')[0]);
  }

  /** The first column of each row. `text` must be one of a fixed few, since its statement is kept. */
  column(text: string, params: readonly Cell[] = []): Cell[] {
    const statement = this.#statements.get(text) ?? this.sql.prepare(text);
    this.#statements.set(text, statement);
    try {
      const cells: Cell[] = [];
      statement.bind([...params]);
      while (statement.step()) cells.push(statement.get()[0] as Cell);
      return cells;
    } finally {
      statement.reset();
    }
  }

  counter(id: Counter): number {
    return Number(this.column('SELECT value FROM counters WHERE id = ?', [id])[0] ?? 0);
  }

  apply(changes: readonly Change[]): void {
    this.#transaction(() => {
      for (const change of changes) {
        if ('put' in change) this.#put(change.put, change.row);
        else this.column(`DELETE FROM ${quoted(change.delete)} WHERE ${quoted(change.column)} = ?`, [change.equals]);
      }
    });
  }

  /** Runs those of `migrations` that have not run, all or none. */
  migrate(migrations: readonly string[]): void {
    const from = this.version;
    if (from >= migrations.length) return;
    try {
      this.#transaction(() => {
        for (const migration of migrations.slice(from)) this.sql.run(migration);
        this.sql.run(`PRAGMA user_version = ${migrations.length}`);
      });
    } catch (error) {
      throw new DroverError(
        'migration_failed',
        `Cannot upgrade Drover's database from format ${from} to ${migrations.length}: ${messageOf(error)}. ` +
          'It is unchanged, so the earlier version of Drover can still open it.',
      );
    }
  }

  export(): Uint8Array {
    return this.sql.export();
  }

  close(): void {
    this.sql.close();
  }

  /** An update in place keeps the row's place among rows of the same millisecond, which a replacement would not. */
  #put(table: string, row: Readonly<Record<string, Cell>>): void {
    const names = Object.keys(row).map(quoted);
    const updates = names.filter((name) => name !== '"id"').map((name) => `${name} = excluded.${name}`);
    this.column(
      `INSERT INTO ${quoted(table)} (${names.join()}) VALUES (${names.map(() => '?').join()}) ` +
        `ON CONFLICT (id) DO UPDATE SET ${updates.join()}`,
      Object.values(row),
    );
  }

  #transaction(work: () => void): void {
    this.column('BEGIN');
    try {
      work();
      this.column('COMMIT');
    } catch (error) {
      this.column('ROLLBACK');
      throw error;
    }
  }
}
