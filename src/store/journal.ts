import { type FileHandle, open, rm } from 'node:fs/promises';
import { writeDurably } from './disk';
import { encodeRecord, type JournalRecord, listSegments, SEGMENT_HEADER, segmentAt } from './journal-format';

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

  /** Fails if the disk has no room to make up for what the reserve has lost. */
  async refillReserve(): Promise<void> {
    const file = await this.#openFile();
    const { size } = await file.stat();
    await writeAt(file, Buffer.alloc(Math.max(0, this.#end + RESERVE_BYTES - size)), size);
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
