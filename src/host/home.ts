import { chmod, mkdir, realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { DroverError, messageOf } from '../base/errors';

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
