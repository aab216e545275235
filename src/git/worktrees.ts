import { existsSync } from 'node:fs';
import { rm, rmdir } from 'node:fs/promises';
import { dirname, join, normalize } from 'node:path';
import { DroverError } from '../base/errors';
import { MINUTE_MS } from '../base/time';
import type { Worktree } from '../engine/ports/git';
import { markOf } from './confinement';
import { isSymbolicLink, linkOf, relink, textOf } from './links';
import { relinkSubmodules } from './nested';
import type { GitRunner } from './runner';

/** A checkout may download submodules and LFS files, but must not hold up its repository for ever. */
export const CHECKOUT_LIMIT_MS = 30 * MINUTE_MS;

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
  await git.write(['worktree', 'add', ...where], {
    limitMs: CHECKOUT_LIMIT_MS,
    ownRef: `refs/heads/${branch}`,
    changes: path,
  });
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
  await git.write(['worktree', 'remove', '--force', ...(options?.halfMade ? ['--force'] : []), path], {
    changes: path,
  });
  await rm(markOf(path), { recursive: true, force: true });
  // The task's own folder goes with its last worktree. While it holds anything, this fails.
  await rmdir(dirname(path)).catch(() => undefined);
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
