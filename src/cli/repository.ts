import { readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

/** The checkout that holds a folder and, if that is a linked worktree such as a task's own, the main one too. */
function checkoutsOf(folder: string): string[] | undefined {
  const dotGit = join(folder, '.git');
  const found = statSync(dotGit, { throwIfNoEntry: false });
  if (!found) return dirname(folder) === folder ? undefined : checkoutsOf(dirname(folder));
  const main = found.isFile() && /^gitdir: (.+)\/\.git\/worktrees\//.exec(readFileSync(dotGit, 'utf8'))?.[1];
  return main ? [folder, resolve(folder, main)] : [folder];
}

/** The repository that the command is run in, or every one with `--all` or outside any. */
export const foldersFor = ({ all }: { all?: boolean }): string[] | undefined =>
  all ? undefined : checkoutsOf(process.cwd());
