import { type FileHandle, open, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Change } from './database';
import { checksumOf, readAtOnce, writeDurably } from './disk';

/** One save. It is a line of its own, after its checksum, so it is there whole or not at all. */
export interface JournalRecord {
  /** Counted from 1, across segments. */
  readonly number: number;
  /** The schema that its changes are for. */
  readonly version: number;
  readonly changes: readonly Change[];
  /** Long strings, by hash, that have no file yet. */
  readonly texts: Readonly<Record<string, string>>;
}

/** One file of the journal, named for the first record that it may hold. */
interface Segment {
  readonly path: string;
  readonly first: number;
}

const SEGMENT_HEADER = Buffer.from('drover journal\n');

const SUM_BYTES = 9;
const NEWLINE = 10;
const SECTOR_BYTES = 512;

function encodeRecord(record: JournalRecord): Buffer {
  const json = JSON.stringify(record);
  return Buffer.from(`${checksumOf(json)} ${json}\n`);
}

const segmentAt = (folder: string, first: number): Segment => ({
  path: join(folder, `journal.${first}`),
  first,
});

/** Oldest first. */
export async function listSegments(folder: string): Promise<Segment[]> {
  const numbers = (await readdir(folder)).flatMap((name) => /^journal\.(\d+)$/.exec(name)?.[1] ?? []).map(Number);
  return numbers.sort((a, b) => a - b).map((first) => segmentAt(folder, first));
}

/**
 * Hands over each intact record with its number, and says where the last one ends. Parsing is left to the caller, since
 * a segment that a snapshot covers is only checked.
 */
export async function readSegment(
  { path }: Segment,
  take: (number: number, json: Buffer) => Promise<void>,
): Promise<{ end: number; damaged: boolean }> {
  const file = await readAtOnce(path);
  let damaged = !SEGMENT_HEADER.equals(file.subarray(0, SEGMENT_HEADER.length));
  let end = SEGMENT_HEADER.length;
  for (let start = end, stop; (stop = file.indexOf(NEWLINE, start)) >= 0; start = stop + 1) {
    const json = file.subarray(start + SUM_BYTES, stop);
    if (json.length === 0 || file.toString('latin1', start, start + SUM_BYTES) !== `${checksumOf(json)} `) continue;
    damaged ||= start !== end;
    end = stop + 1;
    await take(parseInt(json.toString('latin1', '{"number":'.length, 30)), json);
  }
  return { end, damaged: damaged || !isBlankOrCutOff(file, end) };
}

/** Whether all that follows the last intact record is blank space, perhaps after the start of a save that was cut off. */
function isBlankOrCutOff(file: Buffer, end: number): boolean {
  const blankAt = file.includes(0, end) ? file.indexOf(0, end) : file.length;
  const isWholeRecord = /^.{9}\{"number":.*\n/s.test(file.toString('latin1', end, blankAt));
  const rest = file.subarray(blankAt);
  if (isWholeRecord || rest.equals(Buffer.alloc(rest.length))) return !isWholeRecord;
  // A power cut can keep a later sector of a save and lose an earlier one.
  return (blankAt + rest.findIndex((byte) => byte !== 0)) % SECTOR_BYTES === 0;
}

/** Blank space kept after the last record. On a full disk it takes a hundred or so saves, such as cancellations. */
const RESERVE_BYTES = 256 << 10;

/** Where the next record goes. */
export interface JournalEnd {
  readonly lastNumber: number;
  /** Absent when a new segment is needed. */
  readonly segment?: { readonly path: string; readonly end: number };
}

async function writeAt(file: FileHandle, bytes: Buffer, position: number): Promise<void> {
  for (let done = 0; done < bytes.length;) {
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
  }
}

/** The saves since the last snapshots. Its caller makes one call at a time. */
export class Journal {
  lastNumber: number;
  #path: string | undefined;
  #file: FileHandle | undefined;
  #end: number;

  constructor(
    private readonly folder: string,
    { lastNumber, segment }: JournalEnd,
  ) {
    this.lastNumber = lastNumber;
    this.#path = segment?.path;
    this.#end = segment?.end ?? 0;
  }

  /** Resolves, with the record's size, once it is on disk. After a failure the next record takes its place. */
  async append(record: Omit<JournalRecord, 'number'>): Promise<number> {
    const file = await this.#openFile();
    const bytes = encodeRecord({ number: this.lastNumber + 1, ...record });
    await writeAt(file, bytes, this.#end);
    await file.datasync();
    this.#end += bytes.length;
    this.lastNumber += 1;
    return bytes.length;
  }

  /** Grows the blank space at the end back to its full size, and by `extraBytes`. It fails if the disk is full. */
  async refillReserve(extraBytes = 0): Promise<void> {
    const file = await this.#openFile();
    const { size } = await file.stat();
    await writeAt(file, Buffer.alloc(Math.max(0, this.#end + RESERVE_BYTES + extraBytes - size)), size);
  }

  /** Goes on in a new file, so that this one can be deleted some day. Returns the new file's path. */
  async startSegment(): Promise<string> {
    const { path } = segmentAt(this.folder, this.lastNumber + 1);
    if (path === this.#path) return path;
    await writeDurably(path, [SEGMENT_HEADER, Buffer.alloc(RESERVE_BYTES)]);
    const [file, end] = [this.#file, this.#end];
    this.#file = undefined;
    this.#path = path;
    this.#end = SEGMENT_HEADER.length;
    try {
      await file?.truncate(end);
    } finally {
      await file?.close();
    }
    return path;
  }

  /** Deletes the segments that hold nothing after record `number`. */
  async dropThrough(number: number): Promise<void> {
    const segments = await listSegments(this.folder);
    for (const [index, { path }] of segments.entries()) {
      if ((segments[index + 1]?.first ?? Infinity) <= number + 1) await rm(path);
    }
  }

  async close(): Promise<void> {
    await this.#file?.close();
  }

  async #openFile(): Promise<FileHandle> {
    this.#file ??= await open(this.#path ?? (await this.startSegment()), 'r+');
    return this.#file;
  }
}
