// Git changes a checkout file by file, and leaves it half changed if it fails or is killed. So before a move, Drover
// writes down what it is about to do and keeps a hard link to each old file. Putting those back needs no filter and no
// free space.
import { cp, link, lstat, mkdir, readFile, readlink, rename, rm, rmdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { hasCode } from '../base/errors';
import { MINUTE_MS } from '../base/time';
import { entries, GITLINK, type Entry } from './entries';
import { clearLocksOfKilledGit } from './locks';
import { isAncestor, position, resolve } from './refs';
import type { GitRunner } from './runner';

/** For a filter that is run only to recognise a file. It may be the one that hung. */
const FILTER_LIMIT_MS = MINUTE_MS;
const PLAN = 'move.json';

const moveSchema = z.object({ checkout: z.string(), branch: z.string(), from: z.string(), to: z.string() });
export type Move = z.output<typeof moveSchema>;

export const moveFolder = async (git: GitRunner): Promise<string> => join(await git.commonDir(), 'drover-move');

const statOf = (path: string) => lstat(path).catch(() => undefined);

/** The paths that `git status` shows, without ignored files. */
export async function editedPaths(checkout: GitRunner): Promise<string[]> {
  const status = ['status', '--porcelain', '-z', '--no-renames', '--untracked-files=all', '--ignore-submodules=all'];
  return (await checkout.fields(status)).map((entry) => entry.slice('XY '.length));
}

export async function prepareMove(git: GitRunner, move: Move): Promise<void> {
  const folder = await moveFolder(git);
  try {
    await mkdir(folder, { recursive: true });
    for (const [index, { path }] of (await entries(git, move.from, move.to)).entries()) {
      const [file, kept] = [join(move.checkout, path), join(folder, String(index))];
      const found = await statOf(file);
      if (!found || found.isDirectory()) continue;
      const copy = () => cp(file, kept, { verbatimSymlinks: true });
      await (found.isSymbolicLink() ? copy() : link(file, kept).catch(copy));
    }
    await writeFile(join(folder, PLAN), JSON.stringify(move), { flush: true });
  } catch (error) {
    await forgetMove(git);
    throw error;
  }
}

export async function forgetMove(git: GitRunner): Promise<void> {
  const folder = await moveFolder(git);
  await rm(join(folder, PLAN), { force: true });
  await rm(folder, { recursive: true, force: true });
}

/**
 * Leaves the checkout wholly moved or as it was. If that fails the plan stays, for the next try. A git that `exited` by
 * itself left no lock, so any that is there is someone else's.
 */
export async function settle(git: GitRunner, exited: boolean): Promise<void> {
  const folder = await moveFolder(git);
  if (!(await statOf(folder))) return;
  const move = await readFile(join(folder, PLAN), 'utf8')
    .then((text) => moveSchema.parse(JSON.parse(text)))
    .catch(() => undefined);
  if (move && (await statOf(move.checkout))) await settleIn(git.in(move.checkout), move, folder, exited);
  await forgetMove(git);
}

async function settleIn(git: GitRunner, { branch, from, to }: Move, folder: string, exited: boolean): Promise<void> {
  const ref = `refs/heads/${branch}`;
  const forwards = await isAncestor(git, from, to);
  // A fast-forward moves the branch last, so at most a hook is still running.
  if (forwards && (await isAncestor(git, to, (await resolve(git, ref)) ?? from))) return;

  await git.shared.running.afterEarlier(folder);
  const { gitDir } = await position(git);
  const locks = ['index', 'HEAD', 'ORIG_HEAD'].map((name) => join(gitDir, `${name}.lock`));
  if (!exited) await clearLocksOfKilledGit(git, [...locks, join(dirname(folder), `${ref}.lock`)]);

  const incoming = await entries(git, from, to);
  const tip = (await resolve(git, ref)) ?? from;
  if (await isAncestor(git, to, tip)) {
    // `git checkout` moves the branch even if it could not write every file.
    if (forwards || tip !== to || !(await hasUnwrittenFile(git, incoming))) return;
    await git.call(['update-ref', '-m', 'drover: undo an unfinished landing', ref, from, to]);
  }
  // What the user has since committed, or checked out, is theirs.
  const theirs = new Set((await entries(git, from, (await position(git)).head)).map(({ path }) => path));
  const undone = incoming.flatMap((entry, index) =>
    theirs.has(entry.path) ? [] : [{ ...entry, kept: join(folder, String(index)) }],
  );
  await putFilesBack(git, undone);
  await putIndexBack(git, undone, to);
}

async function hasUnwrittenFile(git: GitRunner, incoming: readonly Entry[]): Promise<boolean> {
  const edited = new Set(await editedPaths(git));
  for (const entry of incoming.filter(({ path, after }) => after && edited.has(path)))
    if (!(await statOf(join(git.folder, entry.path))) || (await isWrittenByGit(git, entry))) return true;
  return false;
}

async function putFilesBack(git: GitRunner, undone: readonly (Entry & { kept: string })[]): Promise<void> {
  // All new files go first, since one can be where an old file's folder was.
  for (const entry of undone) {
    const file = join(git.folder, entry.path);
    const [now, old] = await Promise.all([statOf(file), statOf(entry.kept)]);
    if (now && now.ino === old?.ino) continue;
    if (now && !now.isDirectory() && (await isWrittenByGit(git, entry))) await rm(file);
    if (!entry.before) await removeEmptyFolders(git.folder, entry.path);
  }
  for (const { path, before, kept } of undone) {
    const file = join(git.folder, path);
    if (before?.mode === GITLINK) await mkdir(file, { recursive: true }).catch(() => undefined);
    if (!(await statOf(kept))) continue;
    await rmdir(file).catch(() => undefined);
    if (await statOf(file)) continue;
    try {
      await mkdir(dirname(file), { recursive: true });
      await rename(kept, file);
    } catch (error) {
      if (hasCode(error, 'EXDEV')) await cp(kept, file, { verbatimSymlinks: true });
      // Otherwise the user has since put a file where its folder was.
      else if (!hasCode(error, 'EEXIST', 'ENOTDIR')) throw error;
    }
  }
}

async function removeEmptyFolders(top: string, path: string): Promise<void> {
  for (let folder = path; folder !== '.'; folder = dirname(folder))
    await rmdir(join(top, folder)).catch(() => undefined);
}

/** Whether a file holds what the move was to write, or the start of that. Anything else is an edit of the user's. */
async function isWrittenByGit(git: GitRunner, { path, after }: Entry): Promise<boolean> {
  if (!after || after.mode === GITLINK) return false;
  const file = join(git.folder, path);
  const content = await readlink(file, 'buffer').catch(() => readFile(file));
  const isStartOf = (whole: Buffer) => content.equals(whole.subarray(0, content.length));
  if (isStartOf((await git.call(['cat-file', 'blob', after.id])).stdout)) return true;
  const filtering = { accept: 'any', limitMs: FILTER_LIMIT_MS } as const;
  if ((await git.text(['hash-object', '--', path], filtering)) === after.id) return true;
  return isStartOf((await git.call(['cat-file', '--filters', `--path=${path}`, after.id], filtering)).stdout);
}

async function putIndexBack(git: GitRunner, undone: readonly Entry[], to: string): Promise<void> {
  const notMoved = new Set(await git.fields(['diff-index', '--cached', '-z', '--name-only', '--no-renames', to]));
  const moved = undone.filter(({ path }) => !notMoved.has(path));
  if (moved.length === 0) return;
  const lines = moved.map(
    ({ path, before }) => `${before?.mode ?? 0} ${before?.id ?? '0'.repeat(to.length)}\t${path}\0`,
  );
  await git.call(['update-index', '-z', '--index-info'], { input: lines.join('') });
}
