import { readFile, rm, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { unlessMissing } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import { parseJson } from '../../base/text';
import { readStored, type Stored } from '../../core/stored';
import { placementSchema } from '../../core/task/placement';
import { replaceFile } from '../../processes/replace-file';
import type { Machine } from './protocol';

const stateSchema = z.object({ tree: z.string(), head: z.string(), merging: z.array(z.string()) });
const scanSchema = stateSchema.extend({ branch: z.string().optional(), applied: z.string().optional() });

const mirrorSchema = z.object({
  /** How the far worktree stood when it was last seen or set. The local one has all of that. */
  agreed: stateSchema,
  /** A change that was on its way to one side, and may have arrived in whole or in part. */
  offered: z.object({ id: z.string(), to: z.enum(['here', 'there']), state: stateSchema }).optional(),
  /** The build of the local worktree that it mirrors. */
  build: z.string().optional(),
});
export type MirrorRecord = Stored<typeof mirrorSchema>;

const placeSchema = z.object({
  instance: z.string(),
  executor: z.string(),
  address: z.object({
    settings: placementSchema.shape.settings,
    pod: z.object({ name: z.string(), context: z.string().optional(), namespace: z.string().optional() }).optional(),
  }),
  /** A worker has made it. Until then nothing has run there. */
  made: z.boolean().optional(),
  /** Its work is home, and it only has to be removed. */
  leaving: z.boolean().optional(),
  /** The sessions that may have started there, and whose logs are not home yet. */
  sessions: z.array(z.string()),
  /** A program with no session has run there since the files last came home. */
  touched: z.boolean().optional(),
  /** What has been fetched and is not taken in yet: how each far worktree stood, and the session that had ended. */
  fetched: z.object({ scans: z.record(z.string(), scanSchema), ended: z.string().optional() }).optional(),
  /** By local worktree. */
  mirrors: z.record(z.string(), mirrorSchema),
});
export type PlaceRecord = Stored<typeof placeSchema>;

const fileSchema = z.object({
  place: placeSchema.optional(),
  /** Of the latest place. It outlasts that, since its paths are in what the sessions said. */
  machine: z.custom<Machine>((value) => typeof value === 'object').optional(),
});
type Content = Stored<typeof fileSchema>;

/** What this side remembers of a task's place, in a folder of the task's that also holds what is on its way. */
export class RecordFile {
  readonly #path: string;
  #content: Content = {};

  private constructor(readonly folder: string) {
    this.#path = join(folder, 'place.json');
  }

  static async open(folder: string): Promise<RecordFile> {
    const file = new RecordFile(folder);
    const text = await unlessMissing(readFile(file.#path, 'utf8'));
    if (text !== undefined) file.#content = readStored<Content>(fileSchema, parseJson(text), file.#path);
    return file;
  }

  get place(): PlaceRecord | undefined {
    return this.#content.place;
  }

  get machine(): Machine | undefined {
    return this.#content.machine;
  }

  /** It holds at once, and resolves when it is on disk. */
  set(change: Content): Promise<void> {
    this.#content = { ...this.#content, ...change };
    return this.#save();
  }

  /** Does nothing if the place has gone meanwhile. */
  async amend(change: (place: PlaceRecord) => Partial<PlaceRecord>): Promise<void> {
    if (this.place) await this.set({ place: { ...this.place, ...change(this.place) } });
  }

  remove(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }

  readonly #save = coalesce(async () => {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await replaceFile(this.#path, JSON.stringify(this.#content), { mode: 0o600, flush: true });
  });
}
