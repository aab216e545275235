// Git LFS keeps a file's content beside git's objects, so a pack of the task's commits does not hold it.
import { createHash, randomUUID } from 'node:crypto';
import { createWriteStream, existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { hasCode } from '../../base/errors';
import { filesIn } from './confined-files';

/** Copies what the task's git has stored into the repository's store. A file whose name is not its hash is left. */
export async function takeLargeFiles(privateGit: string, commonDir: string): Promise<void> {
  const files = filesIn(privateGit);
  const list = async (folder: string, kind: string, pattern: RegExp) =>
    (await files.list(join(privateGit, folder)).catch(() => []))
      .filter((entry) => entry.kind === kind && pattern.test(entry.name))
      .map(({ name }) => ({ name, path: join(folder, name) }));

  async function take(name: string, path: string): Promise<void> {
    const target = join(commonDir, 'lfs', 'objects', name.slice(0, 2), name.slice(2, 4), name);
    if (existsSync(target)) return;
    const [draft, hash] = [join(commonDir, 'lfs', 'tmp', randomUUID()), createHash('sha256')];
    async function* hashing() {
      for await (const chunk of files.readFrom(join(privateGit, path), 0)) {
        hash.update(chunk);
        yield chunk;
      }
    }
    await mkdir(dirname(draft), { recursive: true });
    try {
      await pipeline(hashing, createWriteStream(draft));
      if (hash.digest('hex') !== name) return;
      await mkdir(dirname(target), { recursive: true });
      await rename(draft, target);
    } catch (error) {
      // The task has removed the file, or made it unreadable.
      if (!hasCode(error, 'ENOENT', 'EACCES')) throw error;
    } finally {
      await rm(draft, { force: true });
    }
  }

  for (const outer of await list('lfs/objects', 'folder', /^[0-9a-f]{2}$/))
    for (const inner of await list(outer.path, 'folder', /^[0-9a-f]{2}$/))
      for (const { name, path } of await list(inner.path, 'file', /^[0-9a-f]{64}$/)) await take(name, path);
}
