import type { Workspaces } from './workspace/contract';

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
      folders.map((folder) =>
        workspaces.locate(folder, { PATH, HOME }).then(
          ({ root }) => root,
          () => folder,
        ),
      ),
    );
}
