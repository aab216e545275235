import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import type { Workspaces } from './contract';

export type ReposOf = (folders: readonly string[]) => Promise<string[]>;

/**
 * Finds the repositories that hold some folders, to filter tasks by. A folder in none stands for itself, so the tasks
 * of a repository that has gone are still found.
 */
export function repoFinder(workspaces: Workspaces): ReposOf {
  // No task is at hand to lend its environment, and git needs only to be found and to read the user's settings.
  const { PATH = '', HOME = '' } = process.env;
  return (folders) =>
    Promise.all(
      folders.map(async (folder) => {
        try {
          // A window is nearly always open on the top of a checkout, and its tree should not wait for git to say so.
          if (existsSync(join(folder, '.git', 'HEAD'))) return await realpath(folder);
          return (await workspaces.locate(folder, { PATH, HOME })).root;
        } catch {
          return folder;
        }
      }),
    );
}
