import { readdir, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Logger } from '../../base/logger';
import { HOUR_MS } from '../../base/time';
import { isAlive } from '../../processes/process-table';
import { readRecord } from '../folder/record';
import { cleanUpAfterKeeper } from './connection';
import { EDITOR_COPY } from './editor-copy';

/** A folder with no record may be about to get one, and another version may be about to use its runtime. */
const SETTLED_MS = HOUR_MS;

interface PruneRequest {
  readonly sessions: string;
  /** This version's runtime, if it could be installed. */
  readonly runtime: string | undefined;
  readonly maxAgeMs: number;
  readonly maxTotalBytes: number;
  readonly keep: ReadonlySet<string>;
}

/** Deletes ended sessions, oldest first, and the runtimes that no keeper uses any more. */
export async function prune(request: PruneRequest, logger: Logger, signal: AbortSignal): Promise<void> {
  const runtimesInUse = new Set([request.runtime]);
  const ended = [];
  let totalBytes = 0;
  for (const id of await namesIn(request.sessions)) {
    if (signal.aborted) return;
    const folder = join(request.sessions, id);
    const { bytes, ageMs } = await measure(folder);
    const record = readRecord(folder);
    totalBytes += bytes;
    if (record?.keeper && (await isAlive(record.keeper.process))) runtimesInUse.add(dirname(record.keeper.script));
    else if (!request.keep.has(id) && (record ?? ageMs > SETTLED_MS)) ended.push({ folder, bytes, ageMs, record });
  }

  for (const { folder, bytes, ageMs, record } of ended.sort((a, b) => b.ageMs - a.ageMs)) {
    if (signal.aborted || (ageMs <= request.maxAgeMs && totalBytes <= request.maxTotalBytes)) break;
    // The record is the only way to find what a killed keeper left running.
    if (record?.keeper) await cleanUpAfterKeeper(folder, record.keeper, 'lost', logger);
    await rm(folder, { recursive: true, force: true });
    totalBytes -= bytes;
  }

  if (request.runtime === undefined) return;
  const runtimes = dirname(request.runtime);
  for (const folder of (await namesIn(runtimes)).map((name) => join(runtimes, name))) {
    if (runtimesInUse.has(folder) || (await measure(folder)).ageMs <= SETTLED_MS) continue;
    // Windows refuses this while a background server runs on the program, which then needs the rest too.
    const isFree = await rm(join(folder, EDITOR_COPY), { force: true }).then(
      () => true,
      () => false,
    );
    if (isFree) await rm(folder, { recursive: true, force: true });
  }
}

async function namesIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
}

/** A folder's size, and how long ago anything in it changed. */
async function measure(folder: string): Promise<{ bytes: number; ageMs: number }> {
  const names = await readdir(folder, { recursive: true }).catch(() => []);
  const all = await Promise.all(['.', ...names].map((name) => stat(join(folder, name)).catch(() => undefined)));
  const found = all.filter((stats) => stats !== undefined);
  return {
    bytes: found.reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0),
    ageMs: Date.now() - found.reduce((latest, { mtimeMs }) => Math.max(latest, mtimeMs), 0),
  };
}
