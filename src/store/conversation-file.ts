import { createReadStream } from 'node:fs';
import { appendFile, mkdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { unlessMissing } from '../base/errors';
import { LineSplitter } from '../base/lines';
import { parseJson } from '../base/text';
import { agentEntrySchema, updated, type KeptEntry } from '../core/conversation/entries';
import { PRIVATE_FILE, PRIVATE_FOLDER, renameFile } from './disk';

const CURRENT = 'conversation.jsonl';
const OLDER = 'conversation.1.jsonl';
/** Two files of this size hold tens of thousands of tool calls. */
const ROTATE_BYTES = 32 << 20;

/** With `follows`, the line has only what was added to the entry's growing text, which had this length. */
const lineSchema = z.object({ session: z.string(), follows: z.number().optional() });

const growing = (entry: KeptEntry | undefined): string =>
  (entry?.kind === 'tool' ? entry.output : entry?.kind === 'todos' ? undefined : entry?.text) ?? '';

const withGrowing = (entry: KeptEntry, text: string): KeptEntry =>
  entry.kind === 'todos' ? entry : { ...entry, [entry.kind === 'tool' ? 'output' : 'text']: text };

/** What a task's agents have said. Its caller makes one call at a time. */
export class ConversationFile {
  /** A streamed message comes again and again, longer each time. */
  #last?: KeptEntry;

  constructor(private readonly folder: string) {}

  async append(entries: readonly KeptEntry[]): Promise<void> {
    const path = join(this.folder, CURRENT);
    let last = this.#last;
    this.#last = undefined;
    const size = (await unlessMissing(stat(path)))?.size;
    if (size === undefined) await mkdir(this.folder, PRIVATE_FOLDER);
    else if (size >= ROTATE_BYTES) await renameFile(path, join(this.folder, OLDER));
    if (size === undefined || size >= ROTATE_BYTES) last = undefined;
    const lines = entries.map((entry) => {
      const [before, now] = [last?.id === entry.id ? growing(last) : '', growing(entry)];
      last = entry;
      const isLonger = before !== '' && now.startsWith(before);
      const line = isLonger ? { ...withGrowing(entry, now.slice(before.length)), follows: before.length } : entry;
      // The line break comes first, so that a line cut off by a kill or a full disk cannot spoil the next one.
      return `\n${JSON.stringify(line)}`;
    });
    await appendFile(path, lines.join(''), { mode: PRIVATE_FILE });
    this.#last = last;
  }

  /** Each id once, in the order in which they first came. A line that cannot be read is passed over. */
  async read(): Promise<KeptEntry[]> {
    const entries = new Map<string, KeptEntry>();
    const take = (line: Buffer): void => {
      const value = parseJson(line.toString());
      if (!z.validate(lineSchema, value) || !z.validate(agentEntrySchema, value)) return;
      const { follows, ...entry } = value as KeptEntry & { follows?: number };
      const earlier = entries.get(entry.id);
      const whole = follows ? withGrowing(entry, growing(earlier).slice(0, follows) + growing(entry)) : entry;
      entries.set(entry.id, updated(earlier, whole));
    };
    const readFile = async (name: string): Promise<void> => {
      const splitter = new LineSplitter();
      for await (const chunk of createReadStream(join(this.folder, name), { highWaterMark: 1 << 20 }))
        for (const line of splitter.push(chunk as Buffer)) take(line);
      for (const line of splitter.push(Buffer.from('\n'))) take(line);
    };
    for (const name of [OLDER, CURRENT]) await unlessMissing(readFile(name));
    return [...entries.values()];
  }
}
