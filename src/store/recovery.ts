import { copyFile, readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { DroverError, unlessMissing } from '../base/errors';
import { openDatabase, setCounter, type Database } from './database';
import { asideName, renameFile } from './disk';
import { listSegments, readSegment, type JournalEnd, type JournalRecord } from './journal';
import { readSnapshot, writeSnapshot, type Snapshot } from './snapshot';
import type { Texts } from './texts';
import type { Expected } from './writer-mark';

export const LATEST = 'drover.db';
export const PREVIOUS = 'drover.previous.db';

/** Replaying pauses this often, so that the editor is never held up for long. */
const REPLAY_SLICE_MS = 10;

interface Sources {
  readonly folder: string;
  readonly wasmPath: string;
  readonly migrations: readonly string[];
}

export interface Recovered {
  readonly database: Database;
  readonly journal: JournalEnd;
  /** The snapshot that it started from: its last record and its size. Both are 0 if there was none. */
  readonly snapshot: { readonly number: number; readonly bytes: number };
  readonly replayedBytes: number;
  /** There is a snapshot, and it needed no migration. */
  readonly isCurrent: boolean;
  /** What to tell the user, if any file was damaged or missing. */
  readonly notice?: string;
}

function refuseNewer({ folder, migrations }: Sources, version: number): void {
  if (version <= migrations.length) return;
  throw new DroverError(
    'database_newer',
    `The database in ${folder} is from a newer Drover (format ${version}; this one reads up to ${migrations.length}). ` +
      'It has not been touched. Update Drover, or set DROVER_HOME to another folder.',
    { found: version, supported: migrations.length },
  );
}

interface Snapshots {
  /** The newest that is intact. */
  readonly good?: Snapshot & { state: 'good' };
  readonly bad: readonly string[];
  readonly missing: readonly string[];
}

/** It changes nothing, so a database that is refused stays as it was. */
export async function findSnapshots(sources: Sources): Promise<Snapshots> {
  const names = [LATEST, PREVIOUS];
  const found = await Promise.all(names.map((name) => readSnapshot(join(sources.folder, name))));
  const good = found.find((snapshot) => snapshot.state === 'good');
  for (const snapshot of found) {
    // A newer Drover may use another kind of checksum, so its header counts even when the checksum is wrong.
    if (snapshot.state !== 'missing') refuseNewer(sources, snapshot.version ?? 0);
    if (snapshot === good) break;
  }
  const named = (state: Snapshot['state']) => names.filter((_name, index) => found[index]?.state === state);
  return { good, bad: named('damaged'), missing: named('missing') };
}

/** Applies the records after number `start`, and checks the older ones, which a fall back would need. */
async function replay(sources: Sources, database: Database, texts: Texts, start: number) {
  const segments = await listSegments(sources.folder);
  const damaged: string[] = [];
  let lastNumber = start;
  let segment: JournalEnd['segment'];
  let hasGap = false;
  let bytes = 0;
  let pauseAtMs = performance.now() + REPLAY_SLICE_MS;

  for (const [index, each] of segments.entries()) {
    const nextFirst = segments[index + 1]?.first;
    let lastInSegment = each.first - 1;
    hasGap ||= lastInSegment > lastNumber;
    lastNumber = Math.max(lastNumber, lastInSegment);
    const read = await readSegment(each, async (number, json) => {
      lastInSegment = number;
      if (number <= lastNumber) return;
      const record = JSON.parse(json.toString()) as JournalRecord;
      refuseNewer(sources, record.version);
      database.migrate(sources.migrations.slice(0, record.version));
      database.apply(record.changes);
      for (const [hash, text] of Object.entries(record.texts)) texts.restore(hash, text);
      hasGap ||= number !== lastNumber + 1;
      lastNumber = number;
      bytes += json.length;
      if (performance.now() < pauseAtMs) return;
      await setImmediate();
      pauseAtMs = performance.now() + REPLAY_SLICE_MS;
    });
    if (read.damaged || lastInSegment + 1 < (nextFirst ?? 0)) damaged.push(each.path);
    segment = read.damaged ? undefined : { path: each.path, end: read.end };
  }
  return { firsts: segments.map(({ first }) => first), lastNumber, segment, damaged, hasGap, bytes };
}

/** Each task gets its folder after the database exists, so a folder without a database shows that one has gone. */
const hadTasks = async (folder: string): Promise<boolean> =>
  ((await unlessMissing(readdir(join(folder, '..', 'tasks')))) ?? []).some((name) => !name.startsWith('.'));

/** Brings the database to the current version. The files in use do not change until a snapshot is taken. */
async function upgrade({ folder, migrations }: Sources, database: Database, lastNumber: number): Promise<void> {
  const { version } = database;
  if (version > 0 && version < migrations.length) {
    database.apply([setCounter('journal', lastNumber)]);
    await writeSnapshot(join(folder, `drover.v${version}.db`), database.export());
  }
  database.migrate(migrations);
}

/** Rebuilds the database from the newest good snapshot and the journal after it. */
export async function recover(
  sources: Sources,
  { good, bad, missing }: Snapshots,
  expected: Expected,
  texts: Texts,
): Promise<Recovered> {
  const { folder, migrations } = sources;
  const database = await openDatabase(sources.wasmPath, good?.bytes);
  try {
    const number = good ? database.counter('journal') : 0;
    const { firsts, lastNumber, segment, damaged, hasGap, bytes } = await replay(sources, database, texts, number);
    // A snapshot is written only once the segment that follows it exists.
    const lacksJournal = !firsts.some((first) => first > number) && (good !== undefined || (await hadTasks(folder)));
    const endIsLost = expected.last > 0 ? lastNumber < expected.last : lacksJournal || (!segment && damaged.length > 0);
    const lacksFiles =
      lacksJournal ||
      (expected.first > 0 && !firsts.includes(expected.first)) ||
      [LATEST, PREVIOUS].slice(0, expected.snapshots).some((name) => missing.includes(name));
    const complete = !hasGap && !endIsLost;
    // Lost records keep their numbers, so that the gap shows for as long as it matters.
    const journal = {
      lastNumber: Math.max(lastNumber, expected.last),
      segment: complete && !lacksJournal ? segment : undefined,
    };
    await upgrade(sources, database, journal.lastNumber);

    const kept: string[] = [];
    // A damaged segment stays where it is as well, since its intact records count until the next snapshot.
    for (const path of [...bad.map((name) => join(folder, name)), ...damaged]) {
      const aside = asideName(path);
      await (damaged.includes(path) ? copyFile : renameFile)(path, aside);
      kept.push(basename(aside));
    }
    const fault = kept.length > 0 ? `was damaged (kept as ${kept.join(' and ')})` : 'had files missing or cut short';
    const outcome = complete
      ? 'It was rebuilt from the last good copy, and nothing was lost.'
      : 'It was rebuilt from what could be read, so some tasks or changes may be missing. Branches and worktrees are intact.';
    const isDamaged = kept.length > 0 || lacksFiles || !complete;
    const notice = isDamaged ? `Drover's database in ${folder} ${fault}. ${outcome}` : undefined;
    const snapshot = { number, bytes: good?.bytes.length ?? 0 };
    return {
      database,
      journal,
      snapshot,
      replayedBytes: bytes,
      isCurrent: good?.version === migrations.length,
      notice,
    };
  } catch (error) {
    database.close();
    throw error;
  }
}
