import * as z from 'zod';
import { oneLine, parseJson } from '../base/text';
import { questionSchema, type Question } from '../core/question/question';
import { sessionSchema, type Session } from '../core/session/session';
import { faultIn } from '../core/stored';
import { eventSchema } from '../core/task/events';
import { attemptSchema, taskSchema } from '../core/task/task';
import type { Store, Writes } from '../engine/ports/store';
import type { Cell, Change, Database } from './database';
import { renameFields } from './migrations';
import { taskSearch } from './rows';
import type { Texts } from './texts';

type Reads = Pick<
  Store,
  'task' | 'tasks' | 'attempts' | 'session' | 'sessions' | 'question' | 'questions' | 'events' | 'value' | 'valueKeys'
>;

const nouns = {
  tasks: 'task',
  attempts: 'attempt',
  sessions: 'session',
  questions: 'question',
  events: 'event',
  named_values: 'value',
};
type Table = keyof typeof nouns;

/** Compiling the schema of a task takes as long as checking about this many without it. */
const COMPILE_FROM_ROWS = 200;
let compiledTaskSchema: typeof taskSchema | undefined;

const titled = z.object({ spec: z.object({ title: z.string() }) });

/** Reads rows, and checks each against its schema. One that does not fit is reported, left out and kept as it is. */
export class Reader {
  /** By table and id. */
  readonly #unreadable = new Map<string, Record<'texts' | 'body', Cell>>();
  readonly #readableTasks = new Set<string>();
  /** The engine asks for these two after every change. */
  #liveSessions: readonly Session[] | undefined;
  #openQuestions: readonly Question[] | undefined;

  constructor(
    private readonly database: Database,
    private readonly texts: Texts,
    private readonly report: (notice: string) => void,
  ) {}

  readonly reads: Reads = {
    task: (id) => this.#select('tasks', taskSchema, 'tasks WHERE id = ?', [id])[0],
    tasks: (query) => this.#select('tasks', taskSchema, ...taskSearch(query)),
    attempts: (task) => this.#select('attempts', attemptSchema, 'attempts WHERE task = ? ORDER BY number', [task]),
    session: (id) => this.#select('sessions', sessionSchema, 'sessions WHERE id = ?', [id])[0],
    sessions: (query) =>
      query === 'live'
        ? (this.#liveSessions ??= this.#oldestFirst('sessions', sessionSchema, 'live = 1').filter(this.#hasTask))
        : this.#oldestFirst('sessions', sessionSchema, 'task = ?', query.task),
    question: (id) => this.#select('questions', questionSchema, 'questions WHERE id = ?', [id])[0],
    questions: (query) =>
      query === 'open'
        ? (this.#openQuestions ??= this.#oldestFirst('questions', questionSchema, 'open = 1').filter(this.#hasTask))
        : this.#oldestFirst('questions', questionSchema, 'task = ?', query.task),
    events: (afterSeq) => this.#select('events', eventSchema, 'events WHERE id > ? ORDER BY id', [afterSeq]),
    value: (key, schema) => this.#select('named_values', schema, 'named_values WHERE id = ?', [key])[0],
    valueKeys: (start) =>
      this.database.column('SELECT id FROM named_values WHERE instr(id, ?) = 1 ORDER BY id', [start]).map(String),
  };

  /** Drops what has been cached of the rows that are about to change. */
  beforeWrite({ sessions, questions, forget }: Writes): void {
    if (sessions?.length || forget) this.#liveSessions = undefined;
    if (questions?.length || forget) this.#openQuestions = undefined;
    for (const id of forget ?? []) this.#readableTasks.delete(id);
  }

  /** The engine takes an unreadable row for absent, and may use its id again. These changes first move it elsewhere. */
  setAside(changes: readonly Change[]): Change[] {
    if (this.#unreadable.size === 0) return [];
    return changes.flatMap((change) => {
      const name = 'put' in change ? `${change.put}/${change.row.id}` : `${change.delete}/${change.equals}`;
      const row = this.#unreadable.get(name);
      return row ? [{ put: 'named_values', row: { id: `unreadable:${name}`, ...row } }] : [];
    });
  }

  /** The engine cannot follow a session or a question whose task is lost or unreadable. */
  readonly #hasTask = ({ task }: { readonly task: string }): boolean => {
    if (!this.#readableTasks.has(task) && this.reads.task(task)) this.#readableTasks.add(task);
    return this.#readableTasks.has(task);
  };

  #oldestFirst<Row>(table: Table, schema: z.ZodType<Row>, where: string, ...params: Cell[]): Row[] {
    return this.#select(table, schema, `${table} WHERE ${where} ORDER BY at_ms, rowid`, params);
  }

  #select<Row>(table: Table, schema: z.ZodType<Row>, from: string, params: readonly Cell[]): Row[] {
    const bodies = this.database.column(`SELECT body FROM ${from}`, params);
    if (table === 'tasks' && bodies.length >= COMPILE_FROM_ROWS) compiledTaskSchema ??= z.compile(taskSchema);
    const rows: Row[] = [];
    for (const body of bodies) {
      const row = this.texts.unpack(String(body));
      if (table === 'tasks') renameFields(row);
      const fault = faultIn(table === 'tasks' ? (compiledTaskSchema ?? schema) : schema, row);
      if (fault) this.#refuse(table, String(body), fault);
      else rows.push(row as Row);
    }
    return rows;
  }

  #refuse(table: Table, body: string, fault: string): void {
    if ([...this.#unreadable].some(([name, row]) => name.startsWith(`${table}/`) && row.body === body)) return;
    const column = (name: string) => this.database.column(`SELECT ${name} FROM ${table} WHERE body = ?`, [body]);
    const [texts = null] = column('texts');
    const [task] = table === 'tasks' || table === 'named_values' ? [] : column('task');
    const title = titled.safeParse(parseJson(body)).data?.spec.title;
    const whose = title === undefined ? (task ? ` of task ${task}` : '') : ` ("${oneLine(title)}")`;
    for (const id of column('id')) {
      this.#unreadable.set(`${table}/${id}`, { texts, body });
      this.report(
        `Cannot read the stored ${nouns[table]} ${id}${whose}: ${fault}. It is kept, but Drover goes on without it. ` +
          'If a newer Drover wrote it, update this one.',
      );
    }
  }
}
