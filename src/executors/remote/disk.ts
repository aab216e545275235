// Copies plain files between two machines: packs, logs, transcripts, hooks and local files. Both sides use it.
import { createHash } from 'node:crypto';
import { constants, createReadStream } from 'node:fs';
import { chmod, lstat, mkdir, open, readdir, readlink, rm, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { deflate, inflate } from 'node:zlib';
import { unlessMissing } from '../../base/errors';

/** Small enough that keys and heartbeats get a turn on a slow link. */
const CHUNK_BYTES = 512 << 10;
/** So many chunks are on their way at a time, or each would cost a round trip. */
const IN_FLIGHT = 6;

export interface FileInfo {
  /** From the folder that was listed. */
  readonly name: string;
  readonly size: number;
  readonly mode: number;
  readonly link?: string;
}

async function describe(folder: string, name: string): Promise<FileInfo[]> {
  const path = join(folder, name);
  const stats = await unlessMissing(lstat(path));
  if (stats?.isSymbolicLink()) return [{ name, size: 0, mode: 0, link: await readlink(path) }];
  if (stats?.isFile()) return [{ name, size: stats.size, mode: stats.mode & 0o777 }];
  const inside = stats?.isDirectory() ? await readdir(path).catch(() => []) : [];
  return (await Promise.all(inside.map((each) => describe(folder, join(name, each))))).flat();
}

export const disk = {
  /** The files and links at or under `names`, or else in the whole folder. */
  async list({ folder, names = [''], pattern = '' }: { folder: string; names?: readonly string[]; pattern?: string }) {
    const [found, wanted] = [await Promise.all(names.map((name) => describe(folder, name))), new RegExp(pattern)];
    return found.flat().filter(({ name }) => wanted.test(name));
  },

  /** Of a file's first `length` bytes. */
  async digest({ path, length }: { path: string; length: number }): Promise<string> {
    const hash = createHash('sha256');
    await pipeline(createReadStream(path, { end: length - 1 }), hash);
    return hash.digest('hex');
  },

  async readChunk({ path, start, length }: { path: string; start: number; length: number }): Promise<string> {
    const file = await open(path);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, start).finally(() => file.close());
    return (await promisify(deflate)(buffer.subarray(0, bytesRead), { level: 1 })).toString('base64');
  },

  async writeChunk({ path, start, data }: { path: string; start: number; data: string }): Promise<void> {
    const bytes = await promisify(inflate)(Buffer.from(data, 'base64'), { maxOutputLength: CHUNK_BYTES });
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    const file = await open(path, constants.O_WRONLY | constants.O_CREAT | constants.O_NOFOLLOW, 0o600);
    await file.write(bytes, 0, bytes.length, start).finally(() => file.close());
  },

  /** Gives a file its mode, or makes the link. */
  async finish({ path, mode, link }: { path: string; mode: number; link?: string }): Promise<void> {
    if (link === undefined) return chmod(path, (mode & 0o777) | 0o600);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await rm(path, { force: true });
    await symlink(link, path);
  },

  discard: ({ path }: { path: string }): Promise<void> => rm(path, { recursive: true, force: true }),
};
export type Disk = typeof disk;

interface Side {
  readonly disk: Disk;
  readonly folder: string;
}

/** For what a task may have had a hand in: it can be written here, and leads nowhere else. */
export const isPlainFile = ({ name, link }: FileInfo): boolean =>
  link === undefined && name.split(/[\\/]/).every((part) => !['', '.', '..'].includes(part));

/** Copies what differs. Of a file that has only grown, as a transcript does, that is its end. */
export async function copyFiles(from: Side, to: Side, files: readonly FileInfo[]): Promise<void> {
  if (files.length === 0) return;
  const had = await to.disk.list({ folder: to.folder, names: files.map(({ name }) => name) });
  const sizes = new Map(had.map(({ name, size }) => [name, size]));
  const chunks: { source: string; path: string; start: number; length: number }[] = [];

  await inParallel(files, async ({ name, size, link }) => {
    const [source, path, length] = [join(from.folder, name), join(to.folder, name), sizes.get(name)];
    const isStart =
      !!length &&
      length <= size &&
      (await from.disk.digest({ path: source, length })) === (await to.disk.digest({ path, length }));
    if (length !== undefined && !isStart) await to.disk.discard({ path });
    // An empty file is one empty chunk.
    for (let start = isStart ? length : 0; link === undefined && start < (size || 1); start += CHUNK_BYTES)
      chunks.push({ source, path, start, length: Math.min(CHUNK_BYTES, size - start) });
  });
  await inParallel(chunks, async ({ source, path, start, length }) =>
    to.disk.writeChunk({ path, start, data: await from.disk.readChunk({ path: source, start, length }) }),
  );
  const special = files.filter(({ mode, link }) => link !== undefined || mode & 0o100);
  await inParallel(special, ({ name, mode, link }) => to.disk.finish({ path: join(to.folder, name), mode, link }));
}

async function inParallel<Item>(items: readonly Item[], work: (item: Item) => Promise<void>): Promise<void> {
  const next = items.values();
  const lane = async () => {
    for (const item of next) await work(item);
  };
  // None may still be writing when a failure is told.
  for (const outcome of await Promise.allSettled(Array.from({ length: IN_FLIGHT }, lane)))
    if (outcome.status === 'rejected') throw outcome.reason;
}
