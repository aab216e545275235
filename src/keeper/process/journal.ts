import type { JournalEntry, JournalEvent } from '../../core/session/terminal';
import { journalLine, readJournal } from '../folder/journal-files';
import { JOURNAL, SegmentWriter } from '../folder/segments';

/** Catching up reads a segment at a time, and acknowledging deletes whole ones. */
const SEGMENT_BYTES = 256 * 1024;
/** Far more than a night with no engine writes. Only a runaway process gets here. */
const MAX_BYTES = 256 * 1024 * 1024;
const MAX_UNWRITTEN_BYTES = 16 * 1024 * 1024;

/** Numbers what happens, and writes it down before anyone hears of it. While the disk is full, memory stands in. */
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

  /** What a session's process can add at will is refused, until an engine has caught up. */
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
