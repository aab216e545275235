import { randomUUID } from 'node:crypto';
import { rename, rm, writeFile } from 'node:fs/promises';

/**
 * Writes a file so that another process reads all of the old one or all of the new. write-file-atomic will not do: its
 * signal handlers stay in the editor's process, and make a limit on file size fatal.
 */
export async function replaceFile(
  path: string,
  text: string,
  options?: { mode?: number; flush?: boolean },
): Promise<void> {
  const unfinished = `${path}.${randomUUID()}`;
  try {
    await writeFile(unfinished, text, options);
    await rename(unfinished, path);
  } finally {
    await rm(unfinished, { force: true });
  }
}
