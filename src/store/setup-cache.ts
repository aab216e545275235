import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { lstat, mkdir, readdir, readFile, readlink, realpath, rename, stat, utimes, writeFile } from 'node:fs/promises';
import { release } from 'node:os';
import { dirname, join, relative } from 'node:path';
import * as z from 'zod';
import { hasCode, unlessMissing } from '../base/errors';
import { isWithin } from '../base/paths';
import { parseJson } from '../base/text';
import { DAY_MS } from '../base/time';
import type { CachedSetup, SetupCache } from '../engine/ports/setup-cache';
import { copyFolder, copyInto, inGroups } from './copying';
import { Trash } from '../processes/trash';

const LIMIT_BYTES = 10e9;
/** Without a lockfile, the same inputs come to mean newer packages. */
const MAX_AGE_MS = 7 * DAY_MS;

/** A file of less is read whole. */
const SMALL_BYTES = 1 << 20;

// An entry is a folder, named by its key, that holds these two. It gets its name only once it is whole.
const RECORD = 'entry.json';
const FILES = 'files';

const paths = z.array(z.string());
const recordSchema = z.object({
  madeAtMs: z.number(),
  bytes: z.number(),
  setup: z.union([z.object({ refusal: z.string() }), z.object({ paths, replaces: paths })]),
});

/** Everything at and under a path. No link is followed. */
async function walk(path: string): Promise<string[]> {
  if (!(await unlessMissing(lstat(path)))?.isDirectory()) return [path];
  const found = [path];
  for (const folders = [path]; folders.length > 0;) {
    const folder = folders.pop() ?? '';
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      found.push(join(folder, entry.name));
      if (entry.isDirectory()) folders.push(join(folder, entry.name));
    }
  }
  return found;
}

async function holdsAny(file: string, size: number, texts: readonly string[]): Promise<boolean> {
  if (size < SMALL_BYTES) return readFile(file).then((content) => texts.some((text) => content.includes(text)));
  const overlap = Math.max(...texts.map((text) => Buffer.byteLength(text)));
  let before = Buffer.alloc(0);
  for await (const chunk of createReadStream(file, { highWaterMark: SMALL_BYTES })) {
    const content = Buffer.concat([before, chunk as Buffer]);
    if (texts.some((text) => content.includes(text))) return true;
    before = content.subarray(-overlap);
  }
  return false;
}

/** Gives the size of a worktree's paths, or why a copy of them would not do elsewhere. */
async function examine(worktree: string, tops: readonly string[], limitBytes: number, signal: AbortSignal) {
  // The task's folder holds its other worktrees too. Scripts write a Windows path in several ways.
  const own = dirname(worktree);
  const spellings = [...new Set([own, own.replaceAll('\\', '/'), own.replaceAll('\\', '\\\\')])];
  let bytes = 0;
  async function namesOwn(file: string): Promise<boolean> {
    const stats = await lstat(file);
    bytes += stats.size;
    if (stats.isSymbolicLink()) return (await readlink(file)).includes(own);
    return stats.isFile() && holdsAny(file, stats.size, spellings);
  }
  for (const top of tops) {
    for (const some of inGroups(await walk(join(worktree, top)))) {
      signal.throwIfAborted();
      const file = some[(await Promise.all(some.map(namesOwn))).indexOf(true)];
      if (file) return `${relative(worktree, file)} names its own worktree, so a copy would use that one's files`;
      if (bytes > limitBytes) return 'it is larger than the whole cache may be';
    }
  }
  return bytes;
}

export function openSetupCache(home: string, limitBytes = LIMIT_BYTES): SetupCache {
  const folder = join(home, 'setup-cache');
  const trash = new Trash(home);
  const drop = (path: string) => trash.use((to) => unlessMissing(rename(path, to)));

  /** The record's own time says when the entry was last used. */
  async function read(key: string) {
    const file = join(folder, key, RECORD);
    const [text = '', stats] = await Promise.all([unlessMissing(readFile(file, 'utf8')), unlessMissing(stat(file))]);
    const { data } = recordSchema.safeParse(parseJson(text));
    return data && data.madeAtMs > Date.now() - MAX_AGE_MS ? { ...data, usedAtMs: stats?.mtimeMs ?? 0 } : undefined;
  }

  /** Drops what is damaged or too old, and then what was used longest ago, until there is room. */
  async function makeRoom(bytes: number) {
    const keys = (await unlessMissing(readdir(folder))) ?? [];
    const entries = await Promise.all(
      keys.map(async (key) => ({ key, record: await read(key).catch(() => undefined) })),
    );
    const kept = { entries: 0, bytes: 0 };
    for (const { key, record } of entries.sort((a, b) => (b.record?.usedAtMs ?? 0) - (a.record?.usedAtMs ?? 0))) {
      if (record && kept.bytes + record.bytes + bytes <= limitBytes) {
        kept.bytes += record.bytes;
        kept.entries += Number('paths' in record.setup);
      } else await drop(join(folder, key));
    }
    return kept;
  }

  return {
    async digest(worktree, files, programs) {
      const hash = createHash('sha256').update(`${process.platform} ${process.arch} ${release()}`);
      for (const file of files) {
        const path = join(worktree, file);
        const stats = await unlessMissing(stat(path));
        if (stats?.isDirectory()) throw new Error(`${file} is a submodule or a link to a folder. Name its files.`);
        hash.update(`\0${file}\0${stats?.size ?? 'none'}\0`);
        if (stats?.isFile()) for await (const chunk of createReadStream(path)) hash.update(chunk as Buffer);
      }
      for (const program of programs) {
        const [path, { size, mtimeMs }] = await Promise.all([realpath(program), stat(program)]);
        hash.update(`\0${path}\0${size}\0${mtimeMs}`);
      }
      return hash.digest('hex');
    },

    async stamps(worktree, tops) {
      const stamps = new Map<string, string>();
      for (const top of tops) {
        const hash = createHash('sha256');
        const own = await unlessMissing(lstat(join(worktree, top)));
        // husky writes its hooks again, just as they were copied.
        if (own?.isFile() && own.size < SMALL_BYTES) hash.update(await readFile(join(worktree, top)));
        else
          for (const some of inGroups((await walk(join(worktree, top))).sort())) {
            const found = await Promise.all(some.map((file) => unlessMissing(lstat(file))));
            hash.update(JSON.stringify([some, found.map((stats) => [stats?.size, stats?.ctimeMs])]));
          }
        stamps.set(top, hash.digest('hex'));
      }
      return stamps;
    },

    find: async (key) => (await read(key))?.setup,

    async keep(key, worktree, output, signal) {
      const found = 'paths' in output ? await examine(worktree, output.paths, limitBytes, signal) : output.refusal;
      const [setup, bytes]: [CachedSetup, number] =
        typeof found === 'string' ? [{ refusal: found }, 0] : [output, found];
      await makeRoom(bytes);
      await trash.use(async (entry) => {
        await mkdir(join(entry, FILES), { recursive: true });
        const byFolder = new Map<string, string[]>();
        for (const path of 'paths' in setup ? setup.paths : [])
          if (!byFolder.get(dirname(path))?.push(join(worktree, path)))
            byFolder.set(dirname(path), [join(worktree, path)]);
        for (const [above, sources] of byFolder) await copyInto(join(entry, FILES, above), sources, signal);
        await writeFile(join(entry, RECORD), JSON.stringify({ madeAtMs: Date.now(), bytes, setup }));
        await mkdir(folder, { recursive: true, mode: 0o700 });
        await rename(entry, join(folder, key)).catch((error: unknown) => {
          // Another task has kept the same meanwhile.
          if (!hasCode(error, 'ENOTEMPTY', 'EEXIST', 'EPERM')) throw error;
        });
      });
      return setup;
    },

    async restore(key, worktree, { paths: tops, replaces }, signal) {
      for (const top of tops) {
        const target = join(worktree, top);
        if (!replaces.includes(top) && (await unlessMissing(lstat(target))))
          throw new Error(`${top} is there already.`);
        let above = dirname(target);
        while (!existsSync(above)) above = dirname(above);
        if (!isWithin(await realpath(worktree), await realpath(above))) throw new Error(`${top} is behind a link.`);
      }
      await utimes(join(folder, key, RECORD), new Date(), new Date());
      await trash.use(async (copy) => {
        await copyFolder(join(folder, key, FILES), join(copy, FILES), signal);
        for (const top of tops) await lstat(join(copy, FILES, top));
        for (const top of tops) {
          const target = join(worktree, top);
          if (replaces.includes(top)) await drop(target);
          await mkdir(dirname(target), { recursive: true });
          await rename(join(copy, FILES, top), target);
        }
      });
    },

    use: async () => ({ folder, limitBytes, ...(await makeRoom(0)) }),
  };
}
