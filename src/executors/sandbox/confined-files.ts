// Drover's own reads and writes in folders that a task can write, where any name may be a link that leads out.
import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, open, readdir, readFile, readlink, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { hasCode, unlessMissing } from '../../base/errors';
import { isWithin } from '../../base/paths';
import type { Files } from '../../engine/ports/executor';

/** Linux's flag to hold a file without opening it. Node has no name for it. */
const O_PATH = 0o10000000;

export type ConfinedFiles = Omit<Files, 'findExecutable' | 'makeTemporaryFolder'>;

const refusal = (path: string, why: string) => Object.assign(new Error(`${path} ${why}.`), { code: 'EACCES' });

/**
 * `rootOf` gives the folder that a path has to stay in, if it may be used at all. Each file is held first and checked
 * afterwards, so swapping a link in at the right moment gains nothing. `remove` takes only files and links.
 */
export function confinedFiles(rootOf: (path: string) => string | undefined): ConfinedFiles {
  /** `held` is a name for the very file that was checked. */
  async function hold(path: string) {
    const root = rootOf(resolve(path));
    if (root === undefined) throw refusal(path, "is not in the task's sandbox");
    const handle = await open(path, O_PATH);
    try {
      const held = `/proc/self/fd/${handle.fd}`;
      const real = await readlink(held);
      if (!isWithin(root, real) || isWithin(join(root, '.git'), real))
        throw refusal(path, "is a link that leads out of the task's sandbox");
      return { held, real, release: () => handle.close() };
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  async function holding<Result>(path: string, use: (held: string, real: string) => Promise<Result>): Promise<Result> {
    const { held, real, release } = await hold(path);
    return use(held, real).finally(release);
  }

  /** A pipe in a file's place would be waited on for ever. */
  async function assertIsFile(path: string, held: string): Promise<void> {
    if (!(await stat(held)).isFile()) throw refusal(path, 'is not a file');
  }

  const realPath = (path: string) => holding(path, (_held, real) => Promise.resolve(real));
  const inFolderOf = (path: string, use: (name: string) => Promise<void>) =>
    holding(dirname(path), (folder) => use(join(folder, basename(path))));

  async function makeFolder(path: string): Promise<void> {
    if (await unlessMissing(realPath(path))) return;
    await makeFolder(dirname(path));
    await inFolderOf(path, (name) => mkdir(name)).catch((error: unknown) => {
      if (!hasCode(error, 'EEXIST')) throw error;
    });
  }

  return {
    read: (path) => holding(path, (held) => assertIsFile(path, held).then(() => readFile(held))),
    async *readFrom(path, start) {
      const { held, release } = await hold(path);
      try {
        await assertIsFile(path, held);
        yield* createReadStream(held, { start });
      } finally {
        await release();
      }
    },
    // A link that stays inside is written through. Any other is replaced.
    async write(path, content) {
      const found = holding(path, async (held, real) => ({ real, mode: (await stat(held)).mode & 0o777 }));
      const { real, mode } = await found.catch(() => ({ real: path, mode: 0o644 }));
      await inFolderOf(real, async (name) => {
        const draft = `${name}.${randomUUID()}`;
        await writeFile(draft, content, { flag: 'wx', mode });
        await rename(draft, name).finally(() => rm(draft, { force: true }));
      });
    },
    list: async (folder) =>
      (await holding(folder, (held) => readdir(held, { withFileTypes: true }))).map((entry) => ({
        name: entry.name,
        kind: entry.isFile() ? 'file' : entry.isDirectory() ? 'folder' : 'other',
      })),
    stat: (path) => holding(path, (held) => stat(held)).then(({ size, mtimeMs }) => ({ size, modifiedAtMs: mtimeMs })),
    exists: (path) => realPath(path).then(Boolean, () => false),
    realPath,
    makeFolder,
    remove: (path) => unlessMissing(inFolderOf(path, (name) => rm(name, { force: true }))),
  };
}

/** The same for one folder. */
export const filesIn = (root: string): ConfinedFiles =>
  confinedFiles((path) => (isWithin(root, path) ? root : undefined));
