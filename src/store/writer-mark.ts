import { randomUUID } from 'node:crypto';
import { access, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DroverError, unlessMissing } from '../base/errors';
import { PRIVATE_FILE, UNFINISHED } from './disk';

/**
 * Marks this process as the folder's one writer, and returns a check that it still is. The engine's lock should be
 * enough, but its socket file can be deleted, and macOS reports a frozen host with a full backlog as gone.
 */
export async function claimFolder(folder: string, displaced: () => void): Promise<() => Promise<void>> {
  const mark = join(folder, `writer.${randomUUID()}`);
  const names = await readdir(folder);
  const [last, ...others] = names.filter((name) => name.startsWith('writer.'));
  // Renaming works on a disk with no room for a new file.
  await (last ? rename(join(folder, last), mark) : writeFile(mark, '', { mode: PRIVATE_FILE }));
  const litter = [...others, ...names.filter((name) => name.endsWith(UNFINISHED))];
  await Promise.all(litter.map((name) => rm(join(folder, name), { force: true })));

  return async () => {
    if (await unlessMissing(access(mark).then(() => true))) return;
    displaced();
    throw new DroverError(
      'store_displaced',
      `Another Drover has taken over ${folder}, so this one saves nothing more.`,
    );
  };
}
