import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, unlessMissing } from '../base/errors';
import { Lanes } from '../base/lanes';
import type { Logger } from '../base/logger';
import { setCounter, type Change, type Database } from './database';
import { explainDiskFull, isDiskFull, renameFile } from './disk';
import { Journal, listSegments } from './journal';
import { LATEST, PREVIOUS, type Recovered } from './recovery';
import { textsInUse } from './rows';
import { writeSnapshot } from './snapshot';
import type { Texts } from './texts';
import type { WriterMark } from './writer-mark';

/** A larger database takes longer to write, so it lets the journal grow further between snapshots. */
const snapshotAfterBytes = (databaseBytes: number) => Math.max(1 << 20, databaseBytes / 16);
/** Less than this replays faster than a snapshot is written, so a short command leaves it in the journal. */
const SNAPSHOT_AT_CLOSE_BYTES = 128 << 10;
/** More than the records of any one call come to. */
const ROOM_FOR_A_CALL_BYTES = 64 << 10;

interface Parts {
  readonly folder: string;
  readonly recovered: Recovered;
  readonly texts: Texts;
  readonly mark: WriterMark;
  readonly logger: Logger;
}

/** Gets changes to disk: at once in the journal, and now and then as a snapshot, after which old segments are deleted. */
export class Saver {
  readonly #database: Database;
  readonly #version: number;
  readonly #journal: Journal;
  /** Keyed by row, so that only the latest change to each is kept while the disk is full. */
  readonly #unsaved = new Map<string, Change>();
  /** Counts deletions. A row put after one is not merged with the same row put before it. */
  #deletions = 0;
  #latest: Recovered['snapshot'];
  #bytesSinceSnapshot: number;
  readonly #lanes = new Lanes();
  #nextSave: Promise<void> | undefined;
  #snapshotting: Promise<void> | undefined;
  #reserveIsShort = false;

  constructor(private readonly parts: Parts) {
    const { recovered } = parts;
    this.#database = recovered.database;
    this.#version = this.#database.version;
    this.#journal = new Journal(parts.folder, recovered.journal);
    this.#latest = recovered.snapshot;
    this.#bytesSinceSnapshot = recovered.replayedBytes;
  }

  add(changes: readonly Change[]): void {
    for (const change of changes) {
      if ('put' in change) this.#unsaved.set(`${this.#deletions} ${change.put} ${change.row.id}`, change);
      else this.#unsaved.set(`${(this.#deletions += 1)}`, change);
    }
  }

  /** Everyone who calls while the disk is busy shares the next write. */
  save(): Promise<void> {
    this.#nextSave ??= this.#inTurn(() => {
      this.#nextSave = undefined;
      return this.#append().catch((error: unknown) => explainDiskFull(error, this.parts.folder));
    });
    return this.#nextSave;
  }

  requireRoom(): Promise<void> {
    return this.#inTurn(async () => {
      await this.parts.mark.assertHeld();
      await this.#journal
        .refillReserve(ROOM_FOR_A_CALL_BYTES)
        .catch((error: unknown) => explainDiskFull(error, this.parts.folder));
    });
  }

  /** Never rejects: the journal still has everything, and a later snapshot will try again. */
  snapshot(): Promise<void> {
    this.#snapshotting ??= this.#takeSnapshot()
      .catch((error: unknown) => this.parts.logger.warn(`Cannot take a snapshot of the database: ${messageOf(error)}`))
      .finally(() => (this.#snapshotting = undefined));
    return this.#snapshotting;
  }

  /** Records what the folder holds now, so that the next engine misses whatever has gone. */
  expectPresentFiles(): Promise<void> {
    const { folder, mark } = this.parts;
    return this.#inTurn(async () => {
      const [names, [oldest]] = await Promise.all([readdir(folder), listSegments(folder)]);
      const snapshots = !names.includes(LATEST) ? 0 : names.includes(PREVIOUS) ? 2 : 1;
      await mark.expect({ first: oldest?.first ?? 0, last: this.#journal.lastNumber, snapshots });
    });
  }

  async close(): Promise<void> {
    try {
      await this.save();
      await this.#snapshotting;
      if (this.#bytesSinceSnapshot >= SNAPSHOT_AT_CLOSE_BYTES) await this.snapshot();
    } catch (error) {
      if (this.#unsaved.size > 0) this.parts.logger.error(`The latest changes were not saved: ${messageOf(error)}`);
    }
    await this.#snapshotting;
    await this.#inTurn(() => this.#journal.close());
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#lanes.run('journal', work);
  }

  async #append(): Promise<void> {
    if (this.#unsaved.size === 0 && !this.#reserveIsShort) return;
    await this.parts.mark.assertHeld();
    if (this.#unsaved.size > 0) await this.#appendRecord();
    // The record is safe even if this fails, but the engine has to learn that the disk is full.
    this.#reserveIsShort = true;
    await this.#journal.refillReserve();
    this.#reserveIsShort = false;
    if (this.#bytesSinceSnapshot >= snapshotAfterBytes(this.#latest.bytes)) void this.snapshot();
  }

  async #appendRecord(): Promise<void> {
    const rows = new Map(this.#unsaved);
    const texts = Object.fromEntries(this.parts.texts.unsaved);
    const bytes = await this.#journal.append({ version: this.#version, changes: [...rows.values()], texts });
    // This also fails if another process opened the folder during the write, and so may not have seen the record.
    await this.parts.mark.expect({ last: this.#journal.lastNumber }).catch((error: unknown) => {
      if (!isDiskFull(error)) throw error;
      return this.parts.mark.assertHeld();
    });
    this.#bytesSinceSnapshot += bytes;
    for (const [key, change] of rows) if (this.#unsaved.get(key) === change) this.#unsaved.delete(key);
    for (const hash of Object.keys(texts)) this.parts.texts.unsaved.delete(hash);
  }

  async #takeSnapshot(): Promise<void> {
    const { folder, texts, mark } = this.parts;
    this.#bytesSinceSnapshot = 0;
    const number = await this.#inTurn(async () => {
      await mark.assertHeld();
      await this.#journal.startSegment();
      return this.#journal.lastNumber;
    });
    this.#database.apply([setCounter('journal', number)]);
    const bytes = this.#database.export();
    await texts.settle(textsInUse(this.#database), async () => {
      // The export can hold changes made after record `number`. A replay would undo them unless they are saved.
      await this.save();
      await writeSnapshot(join(folder, LATEST), bytes, async () => {
        // From here on files are renamed and deleted, and a kill may leave any of them missing.
        await mark.expect({ first: 0, snapshots: 0 });
        await unlessMissing(renameFile(join(folder, LATEST), join(folder, PREVIOUS)));
      });
    });
    const previous = this.#latest;
    this.#latest = { number, bytes: bytes.length };
    // With the journal since the previous snapshot, falling back to that one loses nothing.
    await this.#journal.dropThrough(previous.number);
    await this.expectPresentFiles();
  }
}
