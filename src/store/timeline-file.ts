import { appendFile, open, rename, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '../base/errors';
import { linesFromEnd } from '../base/lines';
import { head, parseJson } from '../base/text';
import { faultIn } from '../core/stored';
import { timelineEntrySchema, type TimelineEntry } from '../core/task/timeline';
import { PRIVATE_FILE } from './disk';

const CURRENT = 'timeline.jsonl';
const OLDER = 'timeline.1.jsonl';

/** Two files of this size hold many nights of one task. */
const ROTATE_BYTES = 8 << 20;
/** The largest prompt fits whole. */
const MAX_DETAIL_CHARS = 256 << 10;
const MAX_TEXT_CHARS = 2000;

/** The line break comes first, so that a line cut off by a kill or a full disk cannot spoil the next one. */
const lineOf = ({ text, detail, ...rest }: TimelineEntry) =>
  `\n${JSON.stringify({ ...rest, text: head(text, MAX_TEXT_CHARS), detail: detail && head(detail, MAX_DETAIL_CHARS) })}`;

export async function appendEntries(folder: string, entries: readonly TimelineEntry[]): Promise<void> {
  const path = join(folder, CURRENT);
  if (((await unlessMissing(stat(path)))?.size ?? 0) >= ROTATE_BYTES) await rename(path, join(folder, OLDER));
  await appendFile(path, entries.map(lineOf).join(''), { mode: PRIVATE_FILE });
}

async function* entriesFromEnd(folder: string): AsyncGenerator<TimelineEntry> {
  for (const name of [CURRENT, OLDER])
    for await (const lines of linesFromEnd(await unlessMissing(open(join(folder, name)))))
      yield* lines.map(parseJson).filter((entry): entry is TimelineEntry => !faultIn(timelineEntrySchema, entry));
}

/** The latest entries, oldest first. One that was written again stays where it first was. */
export async function readEntries(folder: string, limit: number): Promise<TimelineEntry[]> {
  const newestFirst = new Map<unknown, TimelineEntry>();
  for await (const entry of entriesFromEnd(folder)) {
    const key = entry.id ?? entry;
    if (!newestFirst.delete(key) && newestFirst.size >= limit) break;
    newestFirst.set(key, entry);
  }
  return [...newestFirst.values()].reverse();
}
