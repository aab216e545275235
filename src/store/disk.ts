import { randomUUID } from 'node:crypto';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { crc32 } from 'node:zlib';
import { DroverError, hasCode } from '../base/errors';
import { whenReleased } from '../processes/held-files';

export const PRIVATE_FOLDER = { recursive: true, mode: 0o700 } as const;
export const PRIVATE_FILE = 0o600;
/** How the name of a file ends until it is complete. */
export const UNFINISHED = '.unfinished';

export const checksumOf = (data: string | Buffer): string => crc32(data).toString(16).padStart(8, '0');

/** To the user, a used-up quota and a limit on file size are a full disk too. */
export const isDiskFull = (error: unknown): boolean => hasCode(error, 'ENOSPC', 'EDQUOT', 'EFBIG');

/** Rethrows a lack of space as advice, and anything else as it is. */
export function explainDiskFull(error: unknown, folder: string): never {
  if (!isDiskFull(error)) throw error;
  throw new DroverError(
    'disk_full',
    `The disk that holds ${folder} is full, so Drover starts no new work. Free some space and it will carry on.`,
    { folder },
  );
}

/** `readFile` comes back to this thread for every half megabyte, so it makes little headway while that is busy. */
export async function readAtOnce(path: string): Promise<Buffer> {
  const file = await open(path, 'r');
  try {
    const bytes = Buffer.allocUnsafeSlow((await file.stat()).size);
    let done = 0;
    for (let more = true; more && done < bytes.length;) {
      const { bytesRead } = await file.read(bytes, done, bytes.length - done, done);
      done += bytesRead;
      more = bytesRead > 0;
    }
    return bytes.subarray(0, done);
  } finally {
    await file.close();
  }
}

export const renameFile = (from: string, to: string): Promise<void> => whenReleased(() => rename(from, to));

/** Makes a file's name last through a power cut. Windows cannot open a folder, and needs no such step. */
export async function syncFolder(folder: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

/**
 * Replaces a file whole or not at all, and resolves once it is on disk. write-file-atomic will not do here: it takes
 * a short write on a full disk for success, and follows a link that an agent may have left in the file's place.
 */
export async function writeDurably(
  path: string,
  data: string | readonly Uint8Array[],
  beforeReplacing?: () => Promise<unknown>,
): Promise<void> {
  const unfinished = `${path}.${randomUUID()}${UNFINISHED}`;
  try {
    await writeFile(unfinished, data, { flag: 'wx', mode: PRIVATE_FILE, flush: true });
    await beforeReplacing?.();
    await renameFile(unfinished, path);
  } catch (error) {
    await rm(unfinished, { force: true });
    throw error;
  }
  await syncFolder(dirname(path));
}

/** A name for a damaged file that nothing will read, replace or delete. */
export const asideName = (path: string): string => `${path}.damaged-${new Date().toISOString().replaceAll(':', '')}`;
