// A linked worktree and its repository each hold the other's path. A task can break its end, and a move breaks both.
import { existsSync } from 'node:fs';
import { lstat, readdir, readFile, realpath, rename, rm, stat, unlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { DroverError } from '../base/errors';

export const textOf = async (path: string): Promise<string> => (await readFile(path, 'utf8').catch(() => '')).trim();

/** Where a linked worktree says that it keeps its index and HEAD. */
export async function linkedGitDir(worktree: string): Promise<string | undefined> {
  const link = /^gitdir: (.*)/.exec(await textOf(join(worktree, '.git')))?.[1];
  return link && resolve(worktree, link);
}

export const isSymbolicLink = async (path: string): Promise<boolean> =>
  (await lstat(path).catch(() => undefined))?.isSymbolicLink() ?? false;

/** Deletes every link to a folder that is under `folder`, and nothing that one leads to. To Node a junction is a link. */
export async function unlinkFolders(folder: string): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isFile() || !(await stat(path).catch(() => undefined))?.isDirectory()) continue;
    await ((await isSymbolicLink(path)) ? unlink(path) : unlinkFolders(path));
  }
}

const realPathOf = (path: string) => realpath(path).catch(() => path);

/** Where the repository keeps a worktree's index and HEAD, and whether the worktree's `.git` leads there. */
export async function linkOf(commonDir: string, worktree: string) {
  const all = join(commonDir, 'worktrees');
  const top = await realPathOf(worktree);
  const isItsOwn = async (gitDir: string) =>
    (await realPathOf(dirname(resolve(gitDir, await textOf(join(gitDir, 'gitdir')))))) === top;

  const linked = await linkedGitDir(worktree);
  if (linked && (await realPathOf(dirname(linked))) === (await realPathOf(all)) && (await isItsOwn(linked)))
    return { gitDir: linked, intact: true };
  // What a link in the worktree's place leads to is not Drover's to read or mend.
  if (await isSymbolicLink(worktree)) return undefined;
  for (const name of await readdir(all).catch(() => []))
    if (await isItsOwn(join(all, name))) return { gitDir: join(all, name), intact: false };
  return undefined;
}

/** Makes a worktree's `.git` lead to its repository again. Returns where a repository that was in its way went. */
export async function relink(commonDir: string, worktree: string): Promise<string | undefined> {
  const link = await linkOf(commonDir, worktree);
  if (!link || link.intact) return undefined;
  const dotGit = join(worktree, '.git');
  const aside = (await lstat(dotGit).catch(() => undefined))?.isDirectory() ? freeName(worktree) : undefined;
  await (aside === undefined ? rm(dotGit, { force: true }) : rename(dotGit, aside));
  await writeFile(dotGit, `gitdir: ${link.gitDir}\n`);
  return aside;
}

function freeName(worktree: string): string {
  for (let number = 1; ; number++) {
    const path = join(dirname(worktree), `${basename(worktree)}-replaced-${number}.git`);
    if (!existsSync(path)) return path;
  }
}

export function assertNotMoved(repo: string): void {
  if (existsSync(join(repo, '.git'))) return;
  throw new DroverError(
    'repository_moved',
    `The repository is no longer at ${repo}. If it was moved, run "drover relocate" in its new place, and its tasks will follow.`,
    { path: repo },
  );
}
