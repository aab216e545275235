import { copyFile, rename } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { DroverError } from '../base/errors';
import { type Database, openDatabase, setCounter } from './database';
import { asideName } from './disk';
import type { JournalEnd } from './journal';
import { listSegments, readSegment } from './journal-format';
import { readSnapshot, type Snapshot, writeSnapshot } from './snapshot';
import type { Texts } from './texts';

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
  /** The latest snapshot is missing, damaged, or of an older version, or the journal cannot be trusted again. */
  readonly needsSnapshot: boolean;
  readonly notices: readonly string[];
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

/** The newest good snapshot. It changes nothing, so a database that is refused stays as it was. */
export async function findSnapshot(sources: Sources): Promise<{ good?: Snapshot & { state: 'good' }; bad: string[] }> {
  const bad: string[] = [];
  for (const name of [LATEST, PREVIOUS]) {
    const snapshot = await readSnapshot(join(sources.folder, name));
    if (snapshot.state === 'missing') continue;
    // A newer Drover may seal its files in another way, so its header counts even when the checksum is wrong.
    refuseNewer(sources, snapshot.version ?? 0);
    if (snapshot.state === 'good') return { good: snapshot, bad };
    bad.push(name);
  }
  return { bad };
}

async function replay(sources: Sources, database: Database, texts: Texts) {
  const segments = await listSegments(sources.folder);
  const damaged: string[] = [];
  let lastNumber = database.version > 0 ? database.counter('journal') : 0;
  let segment: JournalEnd['segment'];
  let complete = true;
  let bytes = 0;
  let pauseAtMs = performance.now() + REPLAY_SLICE_MS;

  for (const [index, each] of segments.entries()) {
    if ((segments[index + 1]?.first ?? Infinity) <= lastNumber + 1) continue;
    complete &&= each.first <= lastNumber + 1;
    lastNumber = Math.max(lastNumber, each.first - 1);
    const read = await readSegment(each, async (record) => {
      if (record.number <= lastNumber) return;
      refuseNewer(sources, record.version);
      database.migrate(sources.migrations.slice(0, record.version));
      database.apply(record.changes);
      for (const [hash, text] of Object.entries(record.texts)) texts.restore(hash, text);
      complete &&= record.number === lastNumber + 1;
      lastNumber = record.number;
      if (performance.now() < pauseAtMs) return;
      await setImmediate();
      pauseAtMs = performance.now() + REPLAY_SLICE_MS;
    });
    bytes += read.end;
    if (read.damaged) damaged.push(each.path);
    segment = read.damaged ? undefined : { path: each.path, end: read.end };
  }
  return { journal: { lastNumber, segment }, damaged, complete: complete && damaged.length === 0, bytes };
}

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
  { good, bad }: Awaited<ReturnType<typeof findSnapshot>>,
  texts: Texts,
): Promise<Recovered> {
  const { folder, migrations } = sources;
  const database = await openDatabase(sources.wasmPath, good?.bytes);
  try {
    const number = good ? database.counter('journal') : 0;
    const { journal, damaged, complete, bytes } = await replay(sources, database, texts);
    await upgrade(sources, database, journal.lastNumber);

    const kept: string[] = [];
    // A damaged segment stays where it is as well, since its intact records count until the next snapshot.
    for (const path of [...bad.map((name) => join(folder, name)), ...damaged]) {
      const aside = asideName(path);
      await (damaged.includes(path) ? copyFile : rename)(path, aside);
      kept.push(basename(aside));
    }
    const fault = kept.length > 0 ? `was damaged (kept as ${kept.join(' and ')})` : 'had files missing';
    const outcome = complete
      ? 'It was rebuilt from the last good copy, and nothing was lost.'
      : 'It was rebuilt from what could be read, so some tasks or changes may be missing. Branches and worktrees are intact.';
    const notices = kept.length > 0 || !complete ? [`Drover's database in ${folder} ${fault}. ${outcome}`] : [];
    const needsSnapshot = notices.length > 0 || good?.version !== migrations.length;
    const snapshot = { number, bytes: good?.bytes.length ?? 0 };
    return { database, journal, snapshot, replayedBytes: bytes, needsSnapshot, notices };
  } catch (error) {
    database.close();
    throw error;
  }
}
