// Copies trees of many small files, as installed packages are.
import { chmod, cp, mkdir, readdir, stat, utimes } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { lastLine } from '../base/text';
import { HOUR_MS } from '../base/time';
import { runProgram } from '../processes/run-program';

/** Enough to keep the disk busy, and to stay within a command line. */
const FILES_AT_ONCE = 64;
/** One `cp` keeps one core busy, and waits for each file that is not in memory. */
const COPIERS = Math.min(8, 2 * availableParallelism());

/** A clone where the file system has them. Node's own `cp` takes several times as long, but Windows has no other. */
export const copyOptionsOn = (platform: NodeJS.Platform): string[] | undefined =>
  platform === 'win32' ? undefined : platform === 'darwin' ? ['-Rpc'] : ['-a', '--reflink=auto'];

export async function copyInto(folder: string, sources: readonly string[], signal: AbortSignal): Promise<void> {
  await mkdir(folder, { recursive: true });
  const options = copyOptionsOn(process.platform);
  for (const some of inGroups(sources)) {
    if (options) {
      const program = {
        command: 'cp',
        args: [...options, ...some, folder],
        env: { PATH: SYSTEM_PATH },
        timeoutMs: HOUR_MS,
      };
      const { code, stderr } = await runProgram(program, signal);
      if (code !== 0) throw new Error(lastLine(stderr));
    } else {
      const whole = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true };
      await Promise.all(some.map((source) => cp(source, join(folder, basename(source)), whole)));
    }
  }
}

/** A Mac may have GNU's `cp` first on its PATH, and NixOS has none in these folders. */
const SYSTEM_PATH = `/bin:/usr/bin:${process.env.PATH ?? ''}`;

export function* inGroups<Item>(items: readonly Item[]): Generator<Item[]> {
  for (let from = 0; from < items.length; from += FILES_AT_ONCE) yield items.slice(from, from + FILES_AT_ONCE);
}

/** Shares the work out among several copiers, from the first folder that has enough in it. */
export async function copyFolder(from: string, to: string, signal: AbortSignal): Promise<void> {
  const [entries, { mode, atime, mtime }] = await Promise.all([readdir(from, { withFileTypes: true }), stat(from)]);
  const deeper = entries.length < COPIERS ? entries.filter((entry) => entry.isDirectory()) : [];
  const rest = entries.filter((entry) => !deeper.includes(entry)).map(({ name }) => join(from, name));
  const shares = Array.from({ length: COPIERS }, (_, share) => rest.filter((_, index) => index % COPIERS === share));
  // None may still be writing when a failure is told.
  for (const outcome of await Promise.allSettled(shares.map((sources) => copyInto(to, sources, signal))))
    if (outcome.status === 'rejected') throw outcome.reason;
  for (const { name } of deeper) await copyFolder(join(from, name), join(to, name), signal);
  await utimes(to, atime, mtime);
  await chmod(to, mode);
}
