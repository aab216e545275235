import { appendFileSync, renameSync, statSync } from 'node:fs';
import { chmod, mkdir, realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { DroverError, messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { head, plainText } from '../base/text';

/** The log and the one before it hold weeks of ordinary use. */
const ROTATE_BYTES = 2 << 20;
const MAX_MESSAGE_CHARS = 20_000;

/** Where Drover keeps its state. A `~` is expanded, since launchers and service files leave it as it is. */
export function droverHome({ DROVER_HOME }: NodeJS.ProcessEnv): string {
  return DROVER_HOME ? resolve(DROVER_HOME.replace(/^~(?=$|[\\/])/, () => homedir())) : join(homedir(), '.drover');
}

/** Makes sure that the folder exists and admits this user alone, and returns its real path. */
export async function prepareHome(home: string): Promise<string> {
  try {
    await mkdir(home, { recursive: true, mode: 0o700 });
    // Windows has no modes; there the folder has the access list of the user's profile.
    if (process.getuid) {
      const { uid, mode } = await stat(home);
      if (uid !== process.getuid()) throw new Error('it belongs to another user');
      if (mode & 0o1000) throw new Error('it is a folder that all users share');
      if (mode & 0o077) await chmod(home, 0o700);
    }
    return await realpath(home);
  } catch (error) {
    throw new DroverError(
      'home_unusable',
      `Drover cannot keep its state in ${home}: ${messageOf(error)}. Set DROVER_HOME to a folder of your own.`,
      { home },
    );
  }
}

/** The command's log. Several processes can share it, since each line is one append. */
export function fileLogger(home: string): Logger {
  const path = join(home, 'drover.log');
  const at = (level: string) => (message: string) => {
    const line = `${new Date().toISOString()} [${process.pid}] ${level} ${head(plainText(message), MAX_MESSAGE_CHARS)}\n`;
    try {
      const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
      if (size >= ROTATE_BYTES) renameSync(path, join(home, 'drover.1.log'));
      appendFileSync(path, line, { mode: 0o600 });
    } catch {
      // A full disk must not stop the work that is being logged.
    }
  };
  return { info: at('info'), warn: at('warn'), error: at('error') };
}
