// What has been written in a repository lately, wherever it is. Times tell, so a task's start need not wait for a survey.
import { lstat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { RecentWork } from '../core/review/elsewhere';
import { BRANCHES } from '../core/workspace/refs';
import { commitsMadeOn } from './history';
import { isAncestor, refs } from './refs';
import type { GitRunner } from './runner';
import { worktrees } from './worktrees';

/** Enough to say what kind of work it is. */
const MAX_FILES = 200;

export async function recentWork(
  git: GitRunner,
  sinceMs: number,
  except: { folders: readonly string[]; branches: readonly string[] },
): Promise<RecentWork[]> {
  const [all, branches] = await Promise.all([worktrees(git), refs(git, BRANCHES)]);
  const paths = all.map(({ path }) => path);
  // A commit's time is in whole seconds.
  const isRecent = (atMs: number) => atMs + 1000 > sinceMs;
  const isNew = async (where: GitRunner, ref: string, commit: string) =>
    (await commitsMadeOn(where, ref)).includes(commit) && !(await isAncestor(git, commit, 'HEAD'));

  const found: RecentWork[] = [];
  const committed = new Map<string | undefined, string>();
  for (const { name, commit, atMs } of branches)
    if (isRecent(atMs) && !except.branches.includes(name) && (await isNew(git, BRANCHES + name, commit)))
      committed.set(name, commit);
  for (const { path: folder, branch, commit: head, missing } of all) {
    if (missing || head === undefined || except.folders.includes(folder)) continue;
    const there = git.in(folder);
    const madeAt = () => there.text(['log', '-1', '--no-show-signature', '--format=%ct'], { accept: 'any' });
    const isDetachedWork = !branch && isRecent(Number(await madeAt()) * 1000) && (await isNew(there, 'HEAD', head));
    const commit = isDetachedWork ? head : committed.get(branch);
    committed.delete(branch);
    const files = await editedSince(there, sinceMs, paths);
    if (commit !== undefined || files.length > 0) found.push({ folder, branch, commit, files });
  }
  return [...found, ...[...committed].map(([branch, commit]) => ({ branch, commit, files: [] }))];
}

async function editedSince(git: GitRunner, sinceMs: number, worktreePaths: readonly string[]): Promise<string[]> {
  // A worktree that git cannot read is no fault of the task's.
  const args = ['status', '--porcelain', '-z', '--untracked-files=all', '--no-renames'];
  const edited: string[] = [];
  for (const line of await git.fields(args, { accept: 'any' })) {
    const path = line.slice(3).replace(/\/$/, '');
    const file = join(git.folder, path);
    if (!worktreePaths.includes(file) && (await changedAtMs(file)) >= sinceMs) edited.push(path);
    if (edited.length === MAX_FILES) break;
  }
  return edited;
}

/** For a file that has been deleted, this is when its folder last changed. */
const changedAtMs = (path: string): Promise<number> =>
  lstat(path).then(
    ({ ctimeMs }) => ctimeMs,
    () => (dirname(path) === path ? 0 : changedAtMs(dirname(path))),
  );
