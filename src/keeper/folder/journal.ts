import { readFileSync } from 'node:fs';
import { hasCode } from '../../base/errors';
import { hideSecrets, revealSecrets } from '../../base/secrets';
import { parseJson } from '../../base/text';
import type { Exit } from '../../core/session/exit';
import type { JournalEntry, JournalEvent } from '../../core/session/terminal';
import { tryWriteJson } from './record';
import { JOURNAL, listSegments, segmentName, SegmentWriter } from './segments';

/** Catching up reads a segment at a time, and acknowledging deletes whole ones. */
const SEGMENT_BYTES = 256 * 1024;
/** Far more than a night with no engine writes. Only a runaway process gets here. */
const MAX_BYTES = 256 * 1024 * 1024;
const MAX_UNWRITTEN_BYTES = 16 * 1024 * 1024;

/** Numbers a session's events, and writes each before it is sent. While the disk is full they are kept in memory. */
export class Journal {
  readonly #folder: string;
  readonly #secrets: readonly string[];
  readonly #writer: SegmentWriter;
  readonly #unwritten: { readonly entry: JournalEntry; readonly line: Buffer }[] = [];
  #unwrittenBytes = 0;
  #lastSeq = 0;
  #acknowledged = 0;

  constructor(folder: string, secrets: readonly string[]) {
    this.#folder = folder;
    this.#secrets = secrets;
    this.#writer = new SegmentWriter(folder, JOURNAL);
  }

  get lastSeq(): number {
    return this.#lastSeq;
  }

  /** While this is true, hooks, titles and notifications are refused. It clears when an engine acknowledges entries. */
  get full(): boolean {
    return this.#unwrittenBytes > MAX_UNWRITTEN_BYTES || this.#writer.totalBytes > MAX_BYTES;
  }

  add(event: JournalEvent): JournalEntry {
    const entry = { seq: this.#lastSeq + 1, atMs: Date.now(), ...event };
    const line = Buffer.from(journalLine(entry, this.#secrets));
    this.#lastSeq = entry.seq;
    this.#unwritten.push({ entry, line });
    this.#unwrittenBytes += line.length;
    this.save();
    return entry;
  }

  *after(cursor: number): Generator<JournalEntry> {
    if (cursor >= this.#lastSeq) return;
    yield* readJournal(this.#folder, cursor, this.#secrets);
    yield* this.#unwritten.map(({ entry }) => entry).filter(({ seq }) => seq > cursor);
  }

  acknowledge(cursor: number): void {
    this.#acknowledged = Math.max(this.#acknowledged, Math.min(cursor, this.#lastSeq));
    while ((this.#writer.segments[1]?.number ?? Infinity) <= this.#acknowledged + 1) this.#writer.dropOldest();
  }

  /** Writes what is still unwritten, and says whether every entry is now safe, here or with an engine. */
  save(): boolean {
    for (let next = this.#unwritten[0]; next; next = this.#unwritten[0]) {
      const hasRoom = (this.#writer.segments.at(-1)?.bytes ?? Infinity) < SEGMENT_BYTES;
      const written = hasRoom ? this.#writer.append(next.line) : this.#writer.begin(next.entry.seq, next.line);
      if (!written && next.entry.seq > this.#acknowledged) return false;
      this.#unwritten.shift();
      this.#unwrittenBytes -= next.line.length;
    }
    return true;
  }
}

export type ExitEntry = Extract<JournalEntry, { type: 'exit' }>;

/** On a full disk a keeper sends entries that it could not write, so an exit written for it must come after any. */
const AFTER_ALL = 1e15;

/** An entry as a line on disk. A secret is stored as its number, which only the living keeper can read back. */
function journalLine(entry: JournalEntry, secrets: readonly string[]): string {
  const fields = Object.entries(entry).map(([key, value]: [string, unknown]) => {
    const isOwnWord = ['type', 'channel', 'id'].includes(key) || entry.type === 'exit';
    return [key, isOwnWord ? value : hideSecrets(value, secrets)] as const;
  });
  return `${JSON.stringify(Object.fromEntries(fields))}\n`;
}

/** The entries after `cursor`, read a segment at a time. A segment is named for its first entry. */
export function* readJournal(folder: string, cursor: number, secrets: readonly string[] = []): Generator<JournalEntry> {
  const segments = listSegments(folder, JOURNAL);
  for (const [index, { path }] of segments.entries()) {
    if ((segments[index + 1]?.number ?? Infinity) <= cursor + 1) continue;
    for (const line of linesOf(path)) {
      const entry = parseEntry(line, secrets);
      if (entry && entry.seq > cursor) yield entry;
    }
  }
}

export function readExit(folder: string): ExitEntry | undefined {
  const newest = listSegments(folder, JOURNAL).at(-1);
  const entry = newest && parseEntry(linesOf(newest.path).at(-1) ?? '', []);
  return entry?.type === 'exit' ? entry : undefined;
}

/** Records the exit of a session whose keeper could not. */
export function writeExit(folder: string, exit: Exit): ExitEntry {
  const entry = { seq: AFTER_ALL, atMs: Date.now(), type: 'exit', exit } as const;
  tryWriteJson(folder, segmentName(JOURNAL, AFTER_ALL), entry);
  return entry;
}

function linesOf(path: string): string[] {
  try {
    return readFileSync(path, 'utf8').trimEnd().split('\n');
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return [];
    throw error;
  }
}

/** A kill can tear the last line, which then was never sent to anyone. */
function parseEntry(line: string, secrets: readonly string[]): JournalEntry | undefined {
  return revealSecrets(parseJson(line), secrets) as JournalEntry | undefined;
}
