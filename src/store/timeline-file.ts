import { appendFile, open, rename, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '../core/errors';
import { head, parseJson } from '../core/text';
import type { TimelineEntry } from '../core/timeline';
import { PRIVATE_FILE } from './disk';

const CURRENT = 'timeline.jsonl';
const OLDER = 'timeline.1.jsonl';

/** Two files of this size hold many nights of one task. */
const ROTATE_BYTES = 8 << 20;
/** The largest prompt fits whole. */
const MAX_DETAIL_CHARS = 256 << 10;
const MAX_TEXT_CHARS = 2000;
const CHUNK_BYTES = 64 << 10;
const NEWLINE = 10;

/** The line break comes first, so that a line cut off by a kill or a full disk cannot spoil the next one. */
const lineOf = ({ text, detail, ...rest }: TimelineEntry) =>
  `\n${JSON.stringify({ ...rest, text: head(text, MAX_TEXT_CHARS), detail: detail && head(detail, MAX_DETAIL_CHARS) })}`;

export async function appendEntries(folder: string, entries: readonly TimelineEntry[]): Promise<void> {
  const path = join(folder, CURRENT);
  if (((await unlessMissing(stat(path)))?.size ?? 0) >= ROTATE_BYTES) await rename(path, join(folder, OLDER));
  await appendFile(path, entries.map(lineOf).join(''), { mode: PRIVATE_FILE });
}

async function* linesFromEnd(path: string): AsyncGenerator<string> {
  const file = await unlessMissing(open(path));
  if (!file) return;
  try {
    let unread = Buffer.alloc(0);
    for (let position = (await file.stat()).size; position > 0;) {
      const chunk = Buffer.alloc(Math.min(CHUNK_BYTES, position));
      position -= chunk.length;
      await file.read(chunk, 0, chunk.length, position);
      unread = Buffer.concat([chunk, unread]);
      for (let at; (at = unread.lastIndexOf(NEWLINE)) >= 0; unread = unread.subarray(0, at)) {
        yield unread.toString('utf8', at + 1);
      }
    }
  } finally {
    await file.close();
  }
}

/** The latest entries, oldest first. One that was written again stays where it first was. */
export async function readEntries(folder: string, limit: number): Promise<TimelineEntry[]> {
  const newestFirst = new Map<unknown, TimelineEntry>();
  for (const name of [CURRENT, OLDER]) {
    for await (const line of linesFromEnd(join(folder, name))) {
      const entry = parseJson(line) as TimelineEntry | undefined;
      if (!entry) continue;
      const key = entry.id ?? entry;
      if (!newestFirst.delete(key) && newestFirst.size >= limit) return [...newestFirst.values()].reverse();
      newestFirst.set(key, entry);
    }
  }
  return [...newestFirst.values()].reverse();
}
