import { DroverError, messageOf } from '../../base/errors';
import { Listeners } from '../../base/listeners';
import type { Logger } from '../../base/logger';
import { scoped, unlessAborted } from '../../base/scope';
import { head, oneLine } from '../../base/text';
import type { DroverEvent } from '../../core/task/events';
import { transition, type Transition } from '../../core/task/lifecycle';
import { activeStates, isActive, type Attempt, type Status, type Task } from '../../core/task/task';
import type { TimelineNote } from '../../core/task/timeline';
import type { Store, TaskFiles, Writes } from '../ports/store';
import { Alarm } from './alarm';
import type { Change } from './change';

/** Soon enough that freeing space feels like the cure, and rare enough to leave a failing disk alone. */
const SAVE_AGAIN_MS = 2000;
/** A call is repeated only across a hand-over, so few others can come in between. */
const REMEMBERED_KEYS = 8;
const MAX_NOTE_DETAIL = 50_000;

/**
 * Every change of state passes through here. A change can be read at once; the promise says when it is on disk, and
 * only then are its events told.
 */
export class Ledger {
  /** Why saving fails, while it does. */
  saveFault: string | undefined;
  lastSeq: number;
  /** Told the id of a task after any change to it, its sessions or its questions, and `undefined` after any other. */
  readonly changes: Listeners<string | undefined>;
  readonly events: Listeners<DroverEvent>;

  readonly #activeTasks = new Map<string, Task>();
  readonly #changed = new Set<string | undefined>();
  #unsaved: DroverEvent[] = [];
  #unfinished = 0;
  readonly #saveAgain: Alarm;

  constructor(
    readonly store: Omit<Store, 'close'>,
    private readonly files: TaskFiles,
    private readonly mask: (task: string, text: string) => string,
    private readonly logger: Logger,
    private readonly signal: AbortSignal,
  ) {
    this.lastSeq = store.lastSeq;
    this.changes = new Listeners((error) => this.#report(error));
    this.events = new Listeners((error) => this.#report(error));
    this.#saveAgain = new Alarm(() => void this.save().catch(() => undefined), signal);
    for (const task of store.tasks({ states: activeStates })) this.#activeTasks.set(task.id, task);
  }

  /** The queued, running and waiting tasks. */
  active(): Task[] {
    return [...this.#activeTasks.values()];
  }

  lookUp(id: string): Task | undefined {
    return this.#activeTasks.get(id) ?? this.store.task(id);
  }

  /** The task with this id, or the only one whose id starts so. */
  task(id: string): Task {
    const exact = this.lookUp(id);
    if (exact) return exact;
    const [only, other] = this.store.tasks({ idPrefix: id, limit: 2 });
    if (!only) throw new DroverError('task_unknown', `There is no task "${oneLine(id)}".`);
    if (other) throw new DroverError('task_ambiguous', `Several tasks start with "${id}". Give more of the id.`);
    return only;
  }

  /** Stores new tasks, all or none. */
  async add(tasks: readonly Task[]): Promise<void> {
    const at = new Date().toISOString();
    const queued = tasks.filter(({ status }) => status.state === 'queued');
    const events = queued.map(({ id, spec }) => ({ type: 'task.queued', at, task: id, title: spec.title }) as const);
    const ids = tasks.map(({ id }) => id);
    this.#write({ tasks, events });
    for (const task of queued) this.note(task.id, stateNote(task.status));
    try {
      await this.save();
    } catch (error) {
      this.#write({ forget: ids });
      this.#unsaved = this.#unsaved.filter(({ task }) => !ids.includes(task));
      throw error;
    }
  }

  async commit(id: string, change: Change): Promise<Task> {
    const nowMs = Date.now();
    const before = this.task(id);
    const keys =
      change.key === undefined ? {} : { requestKeys: [...before.requestKeys, change.key].slice(-REMEMBERED_KEYS) };
    const edited = { ...before, ...change.task, ...keys };
    const { task, events, attempt }: Transition = change.status
      ? transition(edited, change.status, nowMs)
      : { task: edited, events: [] };

    const at = new Date(nowMs).toISOString();
    this.#write({
      tasks: (change.status ?? change.task ?? change.key) ? [task] : [],
      attempts: attempt && task.attempts > 0 ? [{ ...this.#currentAttempt(task, nowMs), ...attempt }] : [],
      sessions: change.sessions,
      questions: change.questions,
      events: [...(change.events ?? []), ...events].map((event) => ({ ...event, at, task: task.id })),
      values: change.values,
    });
    const moved = task.status.state === before.status.state ? [] : [stateNote(task.status)];
    this.note(task.id, ...moved, ...(change.notes ?? []));
    this.touch(task.id);
    await this.save();
    return task;
  }

  /** Runs a call's `work` unless its key has changed this task before. `work` must commit the key. */
  async once(id: string, key: string | undefined, work: (task: Task) => Promise<unknown>): Promise<Task> {
    const task = this.task(id);
    await (key !== undefined && task.requestKeys.includes(key) ? this.save() : work(task));
    return this.task(task.id);
  }

  /** Stores values that belong to no task. */
  async remember(values: Readonly<Record<string, unknown>>): Promise<void> {
    this.#write({ values });
    this.touch(undefined);
    await this.save();
  }

  note(id: string, ...notes: NonNullable<Change['notes']>): void {
    if (notes.length === 0) return;
    const attempt = this.lookUp(id)?.attempts ?? 0;
    const entries = notes.map(({ text, detail, atMs = Date.now(), ...note }) => ({
      ...note,
      text: oneLine(this.mask(id, text), 500),
      detail: detail && head(this.mask(id, detail), MAX_NOTE_DETAIL),
      atMs,
      attempt,
    }));
    this.files.appendTimeline(id, entries);
    this.touch(id);
  }

  /** Tells the listeners about a task, or the queue, once the code that changed it has run to its next wait. */
  touch(id: string | undefined): void {
    if (this.#changed.size === 0) {
      queueMicrotask(() => {
        const ids = [...this.#changed];
        this.#changed.clear();
        for (const each of ids) this.changes.tell(each);
      });
    }
    this.#changed.add(id);
  }

  /** Resolves at the next change to the task or the queue, or at `atMs`. With no `id`, any change will do. */
  nextChange(id: string | undefined, signal: AbortSignal, atMs?: number): Promise<void> {
    return scoped(signal, (scope) => {
      const next = new Promise<void>((resolve) => {
        this.changes.add((changed) => (!id || !changed || changed === id) && resolve(), scope.signal);
        new Alarm(resolve, scope.signal).set(atMs);
      });
      return unlessAborted(next, signal);
    });
  }

  /** Lets work go on with nobody waiting for it. A fault is logged. */
  background(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.#report(error));
  }

  /** Like `background`, for short work that a closing engine should wait for. */
  finishing(work: Promise<unknown>): void {
    this.#unfinished++;
    this.background(work.finally(() => this.#unfinished--));
  }

  get settled(): boolean {
    return this.#unfinished === 0;
  }

  /** Holds something that was just read until it is on disk and its events are told. A full disk holds nothing up. */
  async stored<Value>(read: Value): Promise<Value> {
    await this.save().catch(() => undefined);
    return read;
  }

  async save(): Promise<void> {
    const upTo = this.store.lastSeq;
    try {
      await this.store.save();
    } catch (error) {
      this.#setSaveFault(messageOf(error));
      this.#saveAgain.set(Date.now() + SAVE_AGAIN_MS);
      throw error;
    }
    this.#setSaveFault(undefined);
    const saved = this.#unsaved.filter(({ seq }) => seq <= upTo);
    this.#unsaved = this.#unsaved.slice(saved.length);
    for (const event of saved) {
      this.lastSeq = event.seq;
      this.events.tell(event);
    }
  }

  #write(writes: Writes): void {
    // Once the engine has closed, another may own the database.
    this.signal.throwIfAborted();
    this.#unsaved.push(...this.store.write(writes));
    for (const task of writes.tasks ?? []) {
      if (isActive(task)) this.#activeTasks.set(task.id, task);
      else this.#activeTasks.delete(task.id);
      this.touch(task.id);
    }
    for (const id of writes.forget ?? []) this.#activeTasks.delete(id);
  }

  #currentAttempt(task: Task, nowMs: number): Attempt {
    const stored = this.store.attempts(task.id).find(({ number }) => number === task.attempts);
    return stored ?? { task: task.id, number: task.attempts, startedAtMs: nowMs };
  }

  #setSaveFault(fault: string | undefined): void {
    if (fault === this.saveFault) return;
    if (fault) this.logger.error(fault);
    this.saveFault = fault;
    this.touch(undefined);
  }

  #report(error: unknown): void {
    if (this.signal.aborted || (error instanceof Error && error.name === 'AbortError')) return;
    this.logger.error(
      error instanceof Error && !(error instanceof DroverError) ? String(error.stack) : messageOf(error),
    );
  }
}

function stateNote(status: Status): TimelineNote {
  switch (status.state) {
    case 'queued':
      return { kind: 'state', text: 'Queued', lane: 'queued' };
    case 'running':
      return { kind: 'state', text: status.phase === 'landing' ? 'Landing' : 'Running', lane: 'working' };
    case 'waiting':
      return { kind: 'state', text: 'Waiting for you', lane: 'waiting' };
    case 'failed':
      return { kind: 'state', text: `Failed: ${status.detail}`, detail: status.detail, lane: 'ended' };
    default: {
      const text = { draft: 'Draft', review: 'Ready for review', done: 'Done', cancelled: 'Cancelled' }[status.state];
      return { kind: 'state', text, lane: 'ended' };
    }
  }
}
