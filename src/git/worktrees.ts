import { existsSync } from 'node:fs';
import { cp, readdir, rename, rm, rmdir } from 'node:fs/promises';
import { dirname, join, normalize } from 'node:path';
import { DroverError, unlessMissing } from '../base/errors';
import { nameFiles } from '../base/text';
import { MINUTE_MS } from '../base/time';
import type { Worktree } from '../engine/ports/git';
import { markOf } from './confinement';
import { isSymbolicLink, linkedGitDir, linkOf, relink, textOf, unlinkFolders } from './links';
import { relinkSubmodules } from './nested';
import { removalFollowsLinksOn } from './platform';
import { position } from './refs';
import type { GitRunner } from './runner';

/** A checkout may download submodules and LFS files, but must not hold up its repository for ever. */
export const CHECKOUT_LIMIT_MS = 30 * MINUTE_MS;

/** Deleting more than this takes long enough to be felt, so it is done in the background. */
const LARGE_FILES = 1000;

/** git-crypt looks for this folder in each worktree's own git folder, and no file can be checked out without it. */
const KEYS = 'git-crypt/keys';

export async function worktrees(git: GitRunner): Promise<Worktree[]> {
  const records = (await git.text(['worktree', 'list', '--porcelain', '-z'])).split('\0\0').filter(Boolean);
  return records.map((record) => {
    const lines = record.split('\0');
    const field = (start: string) => lines.find((line) => line.startsWith(start))?.slice(start.length);
    const path = normalize(field('worktree ') ?? '');
    return { path, commit: field('HEAD '), branch: field('branch refs/heads/'), missing: !existsSync(path) };
  });
}

export async function addWorktree(
  git: GitRunner,
  path: string,
  { branch, commit, create }: { branch: string; commit: string; create: boolean },
): Promise<void> {
  const where = create ? ['--no-track', '-b', branch, path, commit] : [path, branch];
  const options = { limitMs: CHECKOUT_LIMIT_MS, ownRef: `refs/heads/${branch}`, changes: path };
  const folders = [await linkedGitDir(git.folder), await git.commonDir()];
  const keys = folders.flatMap((folder) => (folder === undefined ? [] : join(folder, KEYS))).find(existsSync);
  await git.write(['worktree', 'add', ...(keys ? ['--no-checkout'] : []), ...where], options);
  if (keys === undefined) return;

  const worktree = git.in(path);
  await cp(keys, join((await position(worktree)).gitDir, KEYS), { recursive: true, dereference: true });
  await worktree.call(['reset', '--quiet', '--hard', '--no-recurse-submodules'], options);
  const hook = ['hook', 'run', '--ignore-missing', 'post-checkout', '--', '0'.repeat(commit.length), commit, '1'];
  await worktree.call(hook, options);
}

/** For a folder of a repository that is no checkout, such as a bare one: a refusal that names its checkouts. */
export async function notACheckout(git: GitRunner): Promise<DroverError | undefined> {
  if ((await git.call(['rev-parse', '--git-dir'], { accept: 'any' })).code !== 0) return undefined;
  const usable = (await worktrees(git)).filter(({ missing, commit }) => !missing && commit !== undefined);
  const paths = usable.map(({ path }) => path);
  const advice =
    paths.length > 0
      ? `Use one of its worktrees: ${nameFiles(paths)}.`
      : 'Make a worktree with "git worktree add FOLDER BRANCH", and use that.';
  const message = `${git.folder} holds a repository's data, but no files are checked out there. ${advice}`;
  return new DroverError('not_a_repository', message, { folder: git.folder, worktrees: paths });
}

export async function populate(git: GitRunner): Promise<void> {
  if (git.sandboxed !== undefined) return;
  if (existsSync(join(git.folder, '.gitmodules')) && (!git.isConfined || (await hasUsersSubmodules(git)))) {
    await git.write(['submodule', 'init']);
    await git.call(['submodule', 'update', '--init', '--recursive'], {
      limitMs: CHECKOUT_LIMIT_MS,
      changes: git.folder,
    });
  }
  const path = join(git.folder, '.gitattributes');
  const attributes = (await isSymbolicLink(path)) ? '' : await textOf(path);
  if (!/^[^#\n]*\sfilter=lfs\b/m.test(attributes)) return;
  // With no filter set up, git checks out the pointers in place of the files and says nothing.
  if (await git.text(['config', '--get-regexp', '^filter\\.lfs\\.(process|smudge)$'], { accept: [0, 1] })) return;
  throw new DroverError(
    'lfs_missing',
    'This repository keeps files in Git LFS, which is not set up. Install it, run "git lfs install", then try again.',
  );
}

/** A sandboxed task may start from another's work, and must not have git fetch from an address of that one's choosing. */
async function hasUsersSubmodules({ folder, checkout }: GitRunner): Promise<boolean> {
  const [ours, theirs] = [join(folder, '.gitmodules'), join(checkout, '.gitmodules')];
  return !(await isSymbolicLink(ours)) && (await textOf(ours)) === (await textOf(theirs));
}

export async function removeWorktree(git: GitRunner, path: string, options?: { halfMade: boolean }): Promise<void> {
  if (await isSymbolicLink(path))
    throw new DroverError('worktree_replaced', `${path} has been replaced by a link, so Drover will not delete it.`);
  // Outside the repository's lane, so that other tasks do not wait too.
  await git.shared.running.afterEarlier(path, git.signal);
  const force = options?.halfMade ? ['--force', '--force'] : ['--force'];
  const remove = async () => {
    if (removalFollowsLinksOn(process.platform) && existsSync(path)) await unlinkFolders(path);
    await git.write(['worktree', 'remove', ...force, path], { changes: path });
  };
  if ((await isLarge(path)) && (await isLinked(git, path))) {
    await git.shared.trash.use(async (aside) => {
      // If it cannot be moved, as from another disk, git deletes it where it is.
      await rename(path, aside).catch(() => undefined);
      await remove().catch(async (error: unknown) => {
        await unlessMissing(rename(aside, path));
        throw error;
      });
    });
  } else await remove();
  await rm(markOf(path), { recursive: true, force: true });
  // The task's own folder goes with its last worktree. While it holds anything, this fails.
  await rmdir(dirname(path)).catch(() => undefined);
}

async function isLarge(path: string): Promise<boolean> {
  let files = 0;
  for (const folders = [path]; files <= LARGE_FILES && folders.length > 0;) {
    const folder = folders.shift() ?? '';
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    files += entries.length;
    for (const entry of entries) if (entry.isDirectory()) folders.push(join(folder, entry.name));
  }
  return files > LARGE_FILES;
}

export const isLinked = async (git: GitRunner, path: string): Promise<boolean> =>
  (await linkOf(await git.commonDir(), path))?.intact ?? false;

export async function reconnectWorktree(git: GitRunner, path: string): Promise<string | undefined> {
  const commonDir = await git.commonDir();
  if (!existsSync(path)) return undefined;
  const aside = await relink(commonDir, path);
  await git.write(['worktree', 'repair', path], { accept: 'any' });
  const link = await linkOf(commonDir, path);
  if (link?.intact) await relinkSubmodules(git.in(path), link.gitDir);
  return aside;
}

export async function attachHead(git: GitRunner, branch: string): Promise<void> {
  await git.write(['checkout', '--quiet', '--no-track', '-B', branch], {
    limitMs: CHECKOUT_LIMIT_MS,
    changes: git.folder,
  });
}
