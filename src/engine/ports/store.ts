import type * as z from 'zod';
import type { KeptEntry } from '../../core/conversation/entries';
import type { Question } from '../../core/question/question';
import type { Session } from '../../core/session/session';
import type { DroverEvent, NewEvent } from '../../core/task/events';
import type { Private } from '../../core/task/spec';
import type { Attempt, Task, TaskState } from '../../core/task/task';
import type { TimelineEntry } from '../../core/task/timeline';
import type { Audience } from '../../core/task/view';

/** Rows to insert or replace, together or not at all. */
export interface Writes {
  readonly tasks?: readonly Task[];
  readonly attempts?: readonly Attempt[];
  readonly sessions?: readonly Session[];
  readonly questions?: readonly Question[];
  readonly events?: readonly NewEvent[];
  /** Small named values. `undefined` deletes one. */
  readonly values?: Readonly<Record<string, unknown>>;
  /** Tasks to delete, with all their rows and events. */
  readonly forget?: readonly string[];
}

export interface TaskQuery {
  readonly states?: readonly TaskState[];
  /** Tasks that work in any of these repositories. */
  readonly repos?: readonly string[];
  /** Absent means any. */
  readonly shelves?: readonly ('none' | 'archived' | 'removed')[];
  readonly batch?: string;
  readonly idPrefix?: string;
  /** Part of the title, in any case. */
  readonly search?: string;
  /** Bounds on `stateSinceMs`. */
  readonly sinceMs?: number;
  readonly beforeMs?: number;
  readonly limit?: number;
  readonly offset?: number;
}

/**
 * The database. Reads see a write at once; it is on disk when `save` has resolved. A row that does not fit its schema
 * is left out of every read, and gets a notice.
 */
export interface Store {
  /** The damage found since it was opened, in words for the user. The list grows as more is read. */
  readonly notices: readonly string[];
  onNotice(listener: () => void): void;
  /** The notices that this audience has not been given yet, those of earlier engines included. */
  takeNotices(audience: Audience): readonly string[];
  /** Returns the events with their numbers. It does not touch the disk, so it cannot fail for lack of space. */
  write(writes: Writes): readonly DroverEvent[];
  /**
   * Resolves once all earlier writes are on disk; calls are batched. Rejects with `disk_full` for as long as there is
   * no room, though a reserve still gets the first hundred or so small saves onto the disk.
   */
  save(): Promise<void>;
  /** Sets room aside for the saves of one call, or rejects with `disk_full`. */
  requireRoom(): Promise<void>;

  task(id: string): Task | undefined;
  /** The latest change of state first. */
  tasks(query: TaskQuery): readonly Task[];
  attempts(task: string): readonly Attempt[];
  session(id: string): Session | undefined;
  /** A task's sessions, or all that have not ended. Oldest first. */
  sessions(query: { readonly task: string } | 'live'): readonly Session[];
  question(id: string): Question | undefined;
  /** A task's questions, or all that are open. Oldest first. */
  questions(query: { readonly task: string } | 'open'): readonly Question[];
  /** Only the latest few thousand are kept. */
  events(afterSeq: number): readonly DroverEvent[];
  readonly lastSeq: number;
  value<Value>(key: string, schema: z.ZodType<Value>): Value | undefined;
  /** The keys of the values that start so, in order. */
  valueKeys(start: string): readonly string[];
  close(): Promise<void>;
}

/** What is kept for each task outside the database. */
export interface TaskFiles {
  /** Resolves once it is on disk, readable by this user alone. */
  writePrivate(task: string, value: Private): Promise<void>;
  readPrivate(task: string): Promise<Private | undefined>;
  /** Never throws: a timeline must not stop the work that it describes. */
  appendTimeline(task: string, entries: readonly TimelineEntry[]): void;
  /** The latest `limit` entries, oldest first, each id once. */
  readTimeline(task: string, limit: number): Promise<readonly TimelineEntry[]>;
  /** Adds to what the task's agents have said, or updates it. Never throws. */
  appendConversation(task: string, entries: readonly KeptEntry[]): void;
  /** All that was appended before this call, each id once. */
  readConversation(task: string): Promise<readonly KeptEntry[]>;
  /** The folder that the task's agent and commands may read and write, for results and notes. Made on demand. */
  sharedFolder(task: string): Promise<string>;
  /** Writes a file in that folder, atomically, and returns its path. */
  writeShared(task: string, name: string, text: string): Promise<string>;
  /** The first `maxBytes` of a regular file in that folder. */
  readShared(task: string, name: string, maxBytes: number): Promise<string | undefined>;
  forget(task: string): Promise<void>;
  close(): Promise<void>;
}
