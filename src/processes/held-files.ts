import { setTimeout } from 'node:timers/promises';
import { hasCode } from '../base/errors';

/** Together about five seconds, which is time for a virus scanner to read a large file. */
const PAUSES_MS = [5, 10, 20, 40, 80, 160, 320, 640, 1280, 2560];

/**
 * Windows refuses to rename or replace what another process has open, and virus scanners and the search indexer open
 * every new file. So there `work` is tried again for a while. On other systems these errors do not pass.
 */
export async function whenReleased(work: () => Promise<void>, platform = process.platform): Promise<void> {
  for (const pauseMs of platform === 'win32' ? PAUSES_MS : []) {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, 'EPERM', 'EACCES', 'EBUSY')) throw error;
      await setTimeout(pauseMs);
    }
  }
  return work();
}
