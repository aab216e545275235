import { messageOf } from '../../base/errors';
import { Listeners } from '../../base/listeners';
import type { Logger } from '../../base/logger';
import { head, oneLine } from '../../base/text';
import type { KeptEntry } from '../../core/conversation/entries';
import type { DroverEvent } from '../../core/task/events';
import { stateNote, transition, type Transition } from '../../core/task/lifecycle';
import { newTask, type Attempt, type Task, type TaskSeed } from '../../core/task/task';
import type { TimelineEntry } from '../../core/task/timeline';
import type { Store, TaskFiles, Writes } from '../ports/store';
import type { Clock } from '../ports/system';
import { Alarm } from './alarm';
import { withFields, type Change } from './change';
import type { Environments } from './environments';
import type { Notifier } from './notifier';
import type { Tasks } from './tasks';

/** Soon enough that freeing space feels like the cure, and rare enough to leave a failing disk alone. */
const SAVE_AGAIN_MS = 2000;
const MAX_NOTE_DETAIL = 50_000;

/** What has just been added to a task's files. */
interface Appended {
  readonly task: string;
  readonly notes?: readonly TimelineEntry[];
  readonly said?: readonly KeptEntry[];
}

interface Parts {
  readonly clock: Clock;
  readonly store: Pick<Store, 'write' | 'save' | 'lastSeq'>;
  readonly taskFiles: Pick<TaskFiles, 'appendTimeline' | 'appendConversation'>;
  readonly tasks: Tasks;
  readonly environments: Environments;
  readonly notifier: Notifier;
  readonly events: Listeners<DroverEvent>;
  readonly logger: Logger;
}

/**
 * Every change of state is written here. A change can be read at once; the promise says when it is on disk, and only
 * then are its events told.
 */
export class Ledger {
  /** Why saving fails, while it does. */
  saveFault: string | undefined;
  /** The number of the latest event that has been told. */
  lastSeq: number;
  readonly appended = new Listeners<Appended>((error) => this.parts.logger.error(messageOf(error)));
  #unsaved: DroverEvent[] = [];
  #lastCreatedAtMs = 0;
  readonly #saveAgain: Alarm;

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {
    this.lastSeq = parts.store.lastSeq;
    this.#saveAgain = new Alarm(parts.clock, () => void this.save().catch(() => undefined), signal);
  }

  /** Stores new tasks, all or none. */
  async add(seeds: readonly TaskSeed[]): Promise<void> {
    const nowMs = this.parts.clock.now();
    const tasks = seeds.map((seed) => {
      // Age breaks ties in the queue, so tasks made in the same millisecond still need an order.
      this.#lastCreatedAtMs = Math.max(nowMs, this.#lastCreatedAtMs + 0.001);
      return newTask(seed, this.#lastCreatedAtMs);
    });
    const at = new Date(nowMs).toISOString();
    const queued = tasks.filter(({ status }) => status.state === 'queued');
    const events = queued.map(({ id, spec }) => ({ type: 'task.queued', at, task: id, title: spec.title }) as const);
    const ids = tasks.map(({ id }) => id);
    this.#write({ tasks, events });
    for (const task of queued) this.#append(task.id, [stateNote(task)]);
    try {
      await this.save();
    } catch (error) {
      this.#write({ forget: ids });
      this.#unsaved = this.#unsaved.filter(({ task }) => !ids.includes(task));
      throw error;
    }
    for (const id of ids) this.parts.notifier.changed(id);
  }

  async commit(id: string, change: Change): Promise<Task> {
    const nowMs = this.parts.clock.now();
    const before = this.parts.tasks.get(id);
    const edited = withFields(before, change);
    const { task, events, attempt }: Transition = change.status
      ? transition(edited, change.status, nowMs)
      : { task: edited, events: [] };

    const at = new Date(nowMs).toISOString();
    this.#write({
      tasks: task === before ? [] : [task],
      attempts: attempt && task.attempts > 0 ? [{ ...this.#currentAttempt(task, nowMs), ...attempt }] : [],
      sessions: change.sessions,
      questions: change.questions,
      events: (task.scratch ? [] : [...(change.events ?? []), ...events]).map((event) => ({
        ...event,
        at,
        task: task.id,
      })),
      values: change.values,
    });
    const moved = task.status.state === before.status.state ? [] : [stateNote(task)];
    this.note(task.id, ...moved, ...(change.notes ?? []));
    await this.save();
    return task;
  }

  /** Deletes a task with all its rows. */
  async forget(id: string): Promise<void> {
    this.#write({ forget: [id] });
    await this.save();
  }

  /** Runs a call's `work` unless its key has changed this task before. `work` must commit the key. */
  async once(id: string, key: string | undefined, work: (task: Task) => Promise<unknown>): Promise<Task> {
    const task = this.parts.tasks.get(id);
    await (key !== undefined && task.requestKeys.includes(key) ? this.save() : work(task));
    return this.parts.tasks.get(task.id);
  }

  /** Stores values that belong to no task. */
  async setValues(values: Writes['values']): Promise<void> {
    this.#write({ values });
    this.parts.notifier.changed(undefined);
    await this.save();
  }

  /** Adds to a task's timeline. */
  note(id: string, ...notes: NonNullable<Change['notes']>): void {
    if (notes.length > 0) this.#append(id, notes);
    this.parts.notifier.changed(id);
  }

  /** Adds to what a task's agents have said. No rule reads that, so it is no change and wakes nothing. */
  keep(id: string, said: readonly KeptEntry[]): void {
    this.parts.taskFiles.appendConversation(id, said);
    this.appended.tell({ task: id, said });
  }

  /** Gives back what was just read once it is on disk, so nobody acts on what a crash would undo. A full disk does not stop it. */
  async afterSaving<Value>(read: Value): Promise<Value> {
    await this.save().catch(() => undefined);
    return read;
  }

  async save(): Promise<void> {
    const { store, events } = this.parts;
    const upTo = store.lastSeq;
    try {
      await store.save();
    } catch (error) {
      this.#setSaveFault(messageOf(error));
      this.#saveAgain.setAfter(SAVE_AGAIN_MS);
      throw error;
    }
    this.#setSaveFault(undefined);
    const saved = this.#unsaved.filter(({ seq }) => seq <= upTo);
    this.#unsaved = this.#unsaved.slice(saved.length);
    for (const event of saved) {
      this.lastSeq = event.seq;
      events.tell(event);
    }
  }

  #write(writes: Writes): void {
    // Once the engine has closed, another may own the database.
    this.signal.throwIfAborted();
    this.#unsaved.push(...this.parts.store.write(writes));
    this.parts.tasks.updateCache(writes);
  }

  #append(id: string, notes: NonNullable<Change['notes']>): void {
    const { clock, tasks, environments, taskFiles } = this.parts;
    const attempt = tasks.find(id)?.attempts ?? 0;
    // Programs' output was masked as it came in. This is for what the user wrote: prompts, commands and answers.
    const entries = notes.map(({ text, detail, atMs = clock.now(), ...note }) => ({
      ...note,
      text: oneLine(environments.mask(id, text), 500),
      detail: detail && head(environments.mask(id, detail), MAX_NOTE_DETAIL),
      atMs,
      attempt,
    }));
    taskFiles.appendTimeline(id, entries);
    this.appended.tell({ task: id, notes: entries });
  }

  #currentAttempt({ id, attempts }: Task, nowMs: number): Attempt {
    const known = this.parts.tasks.attemptsOf(id).find(({ number }) => number === attempts);
    return known ?? { task: id, number: attempts, startedAtMs: nowMs };
  }

  #setSaveFault(fault: string | undefined): void {
    if (fault === this.saveFault) return;
    if (fault) this.parts.logger.error(fault);
    this.saveFault = fault;
    this.parts.notifier.changed(undefined);
  }
}
