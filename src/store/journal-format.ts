import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import type { Change } from './database';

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
export interface Segment {
  readonly path: string;
  readonly first: number;
}

export const SEGMENT_HEADER = Buffer.from('drover journal\n');

const SUM_BYTES = 9;
const NEWLINE = 10;

const sumOf = (json: string | Buffer) => `${crc32(json).toString(16).padStart(8, '0')} `;

export function encodeRecord(record: JournalRecord): Buffer {
  const json = JSON.stringify(record);
  return Buffer.from(`${sumOf(json)}${json}\n`);
}

export const segmentAt = (folder: string, first: number): Segment => ({
  path: join(folder, `journal.${first}`),
  first,
});

/** Oldest first. */
export async function listSegments(folder: string): Promise<Segment[]> {
  const numbers = (await readdir(folder)).flatMap((name) => /^journal\.(\d+)$/.exec(name)?.[1] ?? []).map(Number);
  return numbers.sort((a, b) => a - b).map((first) => segmentAt(folder, first));
}

/**
 * Hands over each intact record, and says where the last one ends. Bad lines at the end are a save that was cut off,
 * and so never acknowledged; anywhere else they are damage.
 */
export async function readSegment(
  { path }: Segment,
  take: (record: JournalRecord) => Promise<void>,
): Promise<{ end: number; damaged: boolean }> {
  const file = await readFile(path);
  const hasHeader = SEGMENT_HEADER.equals(file.subarray(0, SEGMENT_HEADER.length));
  let damaged = !hasHeader;
  let end = SEGMENT_HEADER.length;
  for (let start = end, stop; (stop = file.indexOf(NEWLINE, start)) >= 0; start = stop + 1) {
    const json = file.subarray(start + SUM_BYTES, stop);
    if (json.length === 0 || file.toString('latin1', start, start + SUM_BYTES) !== sumOf(json)) continue;
    damaged ||= start !== end;
    end = stop + 1;
    await take(JSON.parse(json.toString()) as JournalRecord);
  }
  return { end, damaged };
}
