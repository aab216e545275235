import { appendFile, open, readdir, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '../base/errors';
import { linesFromEnd } from '../base/lines';
import { head, parseJson } from '../base/text';
import { faultIn } from '../core/stored';
import { timelineEntrySchema, type TimelineEntry } from '../core/task/timeline';
import { checksumOf, PRIVATE_FILE, renameFile } from './disk';

const CURRENT = 'timeline.jsonl';
const OLDER = 'timeline.1.jsonl';
/** An empty file, whose name ends in the number of bytes that the two files must have between them. */
const SIZE_MARK = 'timeline.size.';

/** Two files of this size hold many nights of one task. */
const ROTATE_BYTES = 8 << 20;
/** The largest prompt fits whole. */
const MAX_DETAIL_CHARS = 256 << 10;
const MAX_TEXT_CHARS = 2000;

/** A line's first field has the checksum and the length of the rest. Lines that 0.1.0 wrote have no such field. */
const CHECK_FIELD = /^\{"check":"([\da-f]{8}):(\d+)",/;
const SPOILT_CHECK_FIELD = /^\{"check"|^.{9}"[\da-f]{8}:/s;
const CUT_IN_CHECK_FIELD = /^\{"check"(:("[\da-f]{0,8}(:\d*"?)?)?)?$/;

/** The line break comes first, so that a line cut off by a kill or a full disk cannot spoil the next one. */
function lineOf({ text, detail, ...rest }: TimelineEntry): string {
  const entry = { ...rest, text: head(text, MAX_TEXT_CHARS), detail: detail && head(detail, MAX_DETAIL_CHARS) };
  const fields = JSON.stringify(entry).slice(1);
  return `\n{"check":"${checksumOf(fields)}:${fields.length}",${fields}`;
}

function readLine(line: string): TimelineEntry | 'cut off' | 'damaged' {
  const [field = '', checksum, length] = CHECK_FIELD.exec(line) ?? [];
  const fields = line.slice(field.length);
  if (field && checksum !== checksumOf(fields)) return fields.length < Number(length) ? 'cut off' : 'damaged';
  if (!field && SPOILT_CHECK_FIELD.test(line)) return CUT_IN_CHECK_FIELD.test(line) ? 'cut off' : 'damaged';
  const entry = parseJson(field ? `{${fields}` : line);
  if (entry === undefined) return line.startsWith('{') ? 'cut off' : 'damaged';
  return faultIn(timelineEntrySchema, entry) ? 'damaged' : (entry as TimelineEntry);
}

/** A task's timeline. Its caller makes one call at a time, and `damaged` is called when entries have been lost. */
export class TimelineFile {
  constructor(
    private readonly folder: string,
    private readonly damaged: () => void,
  ) {}

  async append(entries: readonly TimelineEntry[]): Promise<void> {
    const sizes = await this.#checkSizes();
    let { mark, total } = sizes;
    if (sizes.current >= ROTATE_BYTES) {
      // The mark is lowered first, so that it is true whenever this process is killed.
      mark = await this.#setMark(mark, (total = sizes.current));
      await renameFile(join(this.folder, CURRENT), join(this.folder, OLDER));
    }
    const lines = Buffer.from(entries.map(lineOf).join(''));
    await appendFile(join(this.folder, CURRENT), lines, { mode: PRIVATE_FILE });
    await this.#setMark(mark, total + lines.length);
  }

  /** The latest entries, oldest first. One that was written again stays where it first was. */
  async read(limit: number): Promise<TimelineEntry[]> {
    await this.#checkSizes();
    const newestFirst = new Map<unknown, TimelineEntry>();
    for await (const entry of this.#entriesFromEnd()) {
      const key = entry.id ?? entry;
      if (!newestFirst.delete(key) && newestFirst.size >= limit) break;
      newestFirst.set(key, entry);
    }
    return [...newestFirst.values()].reverse();
  }

  async *#entriesFromEnd(): AsyncGenerator<TimelineEntry> {
    for (const name of [CURRENT, OLDER]) {
      for await (const lines of linesFromEnd(await unlessMissing(open(join(this.folder, name))))) {
        const read = lines.map(readLine);
        if (read.includes('damaged')) this.damaged();
        yield* read.filter((entry) => typeof entry !== 'string');
      }
    }
  }

  async #checkSizes() {
    const names = (await unlessMissing(readdir(this.folder))) ?? [];
    const sizeOf = async (name: string) => (names.includes(name) ? (await stat(join(this.folder, name))).size : 0);
    const current = await sizeOf(CURRENT);
    const total = current + (await sizeOf(OLDER));
    const mark = names.find((name) => name.startsWith(SIZE_MARK));
    if (total < Number(mark?.slice(SIZE_MARK.length))) this.damaged();
    return { mark, current, total };
  }

  async #setMark(old: string | undefined, bytes: number): Promise<string> {
    const name = `${SIZE_MARK}${bytes}`;
    const path = join(this.folder, name);
    await (old ? renameFile(join(this.folder, old), path) : writeFile(path, '', { mode: PRIVATE_FILE }));
    return name;
  }
}
