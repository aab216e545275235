import { setImmediate } from 'node:timers/promises';
import { crc32 } from 'node:zlib';
import { unlessMissing } from '../base/errors';
import { readAtOnce, writeDurably } from './disk';

/** A snapshot is a SQLite file followed by a checksum. SQLite ignores what follows its last page. */
const TRAILER_MARK = Buffer.from('drover:crc32');
const TRAILER_BYTES = TRAILER_MARK.length + 4;

/** The parts of SQLite's header that never vary, by offset. The version lies between them. */
const SQLITE_CONSTANTS = [
  [0, Buffer.from('SQLite format 3\0')],
  [21, Buffer.from([64, 32, 32])],
  [72, Buffer.alloc(20)],
] as const;
const USER_VERSION_OFFSET = 60;

/** The checksum is worked out this much at a time, so that the editor is never held up for long. */
const SLICE_BYTES = 4 << 20;

export type Snapshot =
  | { readonly state: 'missing' }
  /** `version` is what the header claims, if there is a header. */
  | { readonly state: 'damaged'; readonly version?: number }
  | { readonly state: 'good'; readonly version: number; readonly bytes: Uint8Array };

async function trailerOf(bytes: Uint8Array): Promise<Buffer> {
  let sum = 0;
  for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
    sum = crc32(bytes.subarray(at, at + SLICE_BYTES), sum);
    await setImmediate();
  }
  const trailer = Buffer.alloc(TRAILER_BYTES, TRAILER_MARK);
  trailer.writeUInt32BE(sum, TRAILER_MARK.length);
  return trailer;
}

export async function readSnapshot(path: string): Promise<Snapshot> {
  const file = await unlessMissing(readAtOnce(path));
  if (!file) return { state: 'missing' };
  const hasHeader = SQLITE_CONSTANTS.every(([at, bytes]) => bytes.equals(file.subarray(at, at + bytes.length)));
  if (!hasHeader) return { state: 'damaged' };
  const version = file.readUInt32BE(USER_VERSION_OFFSET);
  const bytes = file.subarray(0, -TRAILER_BYTES);
  const intact = file.subarray(-TRAILER_BYTES).equals(await trailerOf(bytes));
  return intact ? { state: 'good', version, bytes } : { state: 'damaged', version };
}

export async function writeSnapshot(
  path: string,
  bytes: Uint8Array,
  beforeReplacing?: () => Promise<unknown>,
): Promise<void> {
  await writeDurably(path, [bytes, await trailerOf(bytes)], beforeReplacing);
}
