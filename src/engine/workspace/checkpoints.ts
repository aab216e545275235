import { existsSync } from 'node:fs';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { sizeOf } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import { folderOf, taskReposOf, type TaskRepo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import type { GitAt, Records } from './inventory';
import { exclusionsOf, fingerprintOf, originOf, savedWork } from './own-work';
import { checkpointRefs } from './refs';

/** A repository whose files are on disk. */
type RepoOnDisk = TaskRepo & { readonly folder: string };

export const reposOnDisk = (task: Task): RepoOnDisk[] =>
  taskReposOf(task.workspace).flatMap((taskRepo) => {
    const folder = folderOf(taskRepo.row);
    return folder !== undefined && existsSync(folder) ? [{ ...taskRepo, folder }] : [];
  });

/**
 * Saves every worktree under the next number, unless nothing has changed. `update` says that the change came from the
 * base. Returns the fingerprint.
 */
export async function takeCheckpoint(records: Records, id: string, label: string, update = false): Promise<string> {
  const at = await records.gitFor(id);
  const task = records.ledger.task(id);
  const taskRepos = reposOnDisk(task);
  if (taskRepos.length === 0) return task.review.tree ?? '';

  const scanned = await Promise.all(
    taskRepos.map(async (taskRepo) => ({
      taskRepo,
      scan: await at(taskRepo.folder).scan(exclusionsOf(task, taskRepo.row)),
    })),
  );
  const tree = fingerprintOf(scanned.map(({ scan }) => scan.tree));
  const changed = tree !== task.review.tree;
  const moved = scanned.some(({ taskRepo: { row }, scan }) => scan.head !== (row.saved?.head ?? row.start));
  const { checkpoints = 0 } = task.review;
  if (!changed && !moved && checkpoints > 0) return tree;

  // Committing what the latest checkpoint holds makes no new one.
  const number = changed || checkpoints === 0 ? checkpoints + 1 : undefined;
  const taken = await Promise.all(
    scanned.map(async ({ taskRepo, scan }) => {
      const git = at(taskRepo.repo.path);
      const isCommitted = number === undefined && !scan.dirty;
      const commit = isCommitted ? scan.head : await git.join(scan.tree, scan.parents, oneLine(label));
      const [origin] = await Promise.all([
        originOf(git, taskRepo, commit),
        git.setRef(checkpointRefs(id) + String(number ?? 'latest'), commit),
      ]);
      return {
        repo: taskRepo.repo.path,
        saved: savedWork({ ...scan, commit }),
        files: await git.changes(origin, commit),
      };
    }),
  );
  await records.amend(id, {
    rows: Object.fromEntries(taken.map(({ repo, saved }) => [repo, { saved }])),
    review: {
      tree,
      diff: sizeOf(taken.flatMap(({ files }) => files)),
      checkpoints: number ?? checkpoints,
      ...(changed && !update && { work: tree }),
    },
  });
  return tree;
}

export async function checkpointCommit(git: Checkout, task: Task, number: number): Promise<string> {
  const commit = await git.resolve(checkpointRefs(task.id) + String(number));
  if (commit === undefined)
    throw new DroverError('checkpoint_unknown', `"${task.spec.title}" has no checkpoint ${number}.`);
  return commit;
}

/** Changes only the files, so that going back is itself something to review, commit or undo. */
export async function restoreFiles(at: GitAt, task: Task, number: number): Promise<void> {
  const moves = await Promise.all(
    reposOnDisk(task).map(async (taskRepo) => {
      const git = at(taskRepo.folder);
      const wanted = await checkpointCommit(git, task, number);
      const now = (await git.snapshot('Before restoring', exclusionsOf(task, taskRepo.row))).commit;
      // A checkpoint from before the base was merged in must not take the base's changes out again.
      const [then, since] = await Promise.all([originOf(git, taskRepo, wanted), originOf(git, taskRepo, now)]);
      return { git, now, to: then === since ? wanted : (await git.merge(since, wanted, then)).tree };
    }),
  );
  for (const { git, now, to } of moves) await git.restoreFiles(now, to);
}
