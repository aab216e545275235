import { DroverError, hasCode } from '../../base/errors';
import { nameFiles } from '../../base/text';
import type { Task } from '../../core/task/task';
import { BRANCHES, checkpointRefs, privateRefs, recoveryRef } from '../../core/workspace/refs';
import {
  folderOf,
  taskReposOf,
  type InventoryRow,
  type SavedWork,
  type TaskRepo,
} from '../../core/workspace/workspace';
import type { Executor, Files } from '../ports/executor';
import type { Checkout, Worktree } from '../ports/git';
import type { State } from '../state/state';
import { listedWorktree, reconnect } from './inventory';
import { exclusionsOf, savedWork, type GitAt } from './own-work';
import type { Setup } from './setup';

interface Parts extends Pick<State, 'tasks' | 'ledger'> {
  readonly executor: Executor;
  readonly localFiles: Files;
  readonly setup: Setup;
}

/** Takes workspaces off the disk, having first made sure that all they held is in the repository. */
export class Removal {
  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  async release(id: string, at: GitAt): Promise<void> {
    const { executor, localFiles, tasks, ledger } = this.parts;
    const task = tasks.get(id);
    const all = taskReposOf(task.workspace);
    const there = await Promise.all(all.map(({ repo }) => isThere(at(repo.path), repo.path, localFiles)));
    const taskRepos = all.filter((_, index) => there[index]);
    if (!task.scratch) for (const taskRepo of taskRepos) await refuseUnsaved(at, task.spec.title, taskRepo);

    for (const taskRepo of taskRepos) {
      const { repo, row } = taskRepo;
      if (row.status !== 'removed' || row.worktree !== undefined) await this.#releaseRow(id, taskRepo, at);
      const git = at(repo.path);
      const unused = await this.#isUnused(id, git, taskRepo);
      if (task.workspace.discarded || row.landed !== undefined || unused) await this.#deleteBranch(id, git, row);
      if (row.landed !== undefined) await foldCheckpoints(git, id);
      // A command that runs every hour and changes nothing must not add refs for ever.
      else if (unused && task.status.state === 'done' && task.review.checkpoints === 1)
        await dropRefs(git, privateRefs(id));
    }
    // With its repository gone there is nowhere to save to, so the folder is left as it is.
    for (const { repo } of all.filter((_, index) => !there[index]))
      await ledger.commit(id, { rows: { [repo.path]: { status: 'removed' } } });
    await executor.release(tasks.get(id));
  }

  async #releaseRow(id: string, taskRepo: TaskRepo, at: GitAt): Promise<void> {
    const { localFiles, tasks, ledger, setup } = this.parts;
    const { repo, row } = taskRepo;
    const git = at(repo.path);
    const amend = (change: Partial<InventoryRow>) => ledger.commit(id, { rows: { [repo.path]: change } });
    const note = (text: string) => ledger.note(id, { kind: 'decision', text });
    const listed = row.worktree === undefined ? undefined : await listedWorktree(git, row);
    const present = listed !== undefined && !listed.missing;

    if (row.status !== 'removed') {
      const saved =
        present && folderOf(row) ? await snapshotOf(at, tasks.get(id), row) : await lastSaved(git, row, listed);
      await git.setRef(recoveryRef(id, saved.files), saved.files);
      // From here on a crash resumes the deletion, and never takes a half-deleted folder for the task's work.
      await amend({ status: 'removed', saved });
      if (saved.files !== saved.head) note(`Saved its uncommitted files as ${recoveryRef(id, saved.files)}.`);
    } else if (present) {
      const late = await snapshotOf(at, tasks.get(id), row).catch(() => undefined);
      if (late) await git.setRef(recoveryRef(id, late.files), late.files);
    }

    if (row.kind !== 'made' || row.worktree === undefined) return;
    if (listed) {
      if (present && !(await git.isLinked(row.worktree))) await reconnect(git, ledger, id, row.worktree);
      if (present) await setup.tearDown(id, taskRepo, this.signal);
      try {
        await git.removeWorktree(row.worktree, { halfMade: row.build === undefined });
      } catch (error) {
        if (await listedWorktree(git, row)) {
          await amend({ status: row.status === 'removed' ? 'ready' : row.status });
          throw error;
        }
      }
    }
    if (await localFiles.exists(row.worktree))
      note(`Left ${row.worktree} on disk, since git does not list it as a worktree.`);
    await amend({ worktree: undefined });
  }

  async #isUnused(id: string, git: Checkout, { repo, row }: TaskRepo): Promise<boolean> {
    const { tasks } = this.parts;
    if (row.branch === undefined || (await git.resolve(BRANCHES + row.branch)) !== row.start) return false;
    const saved = taskReposOf(tasks.get(id).workspace).find((taskRepo) => taskRepo.repo.path === repo.path)?.row.saved;
    return saved?.files === row.start;
  }

  async #deleteBranch(id: string, git: Checkout, { kind, branch }: InventoryRow): Promise<void> {
    if (kind !== 'made' || branch === undefined) return;
    const tip = await git.resolve(BRANCHES + branch);
    if (tip === undefined || (await git.worktrees()).some((worktree) => worktree.branch === branch)) return;
    await git.setRef(recoveryRef(id, tip), tip);
    await git.deleteRefs([BRANCHES + branch]);
  }
}

async function isThere(git: Checkout, repo: string, files: Files): Promise<boolean> {
  if (!(await files.exists(repo))) return false;
  return git.worktrees().then(
    () => true,
    (error: unknown) => !hasCode(error, 'repository_moved'),
  );
}

/** A ref holds only a pointer to a nested repository's commit, and its data goes with the worktree. */
async function refuseUnsaved(at: GitAt, title: string, { repo, row }: TaskRepo): Promise<void> {
  const folder = row.kind === 'made' ? folderOf(row) : undefined;
  if (folder === undefined || (await listedWorktree(at(repo.path), row))?.missing !== false) return;
  const nested = await at(folder).unsavedRepositories();
  if (nested.length === 0) return;
  throw new DroverError(
    'unsaved_repository',
    `The worktree of "${title}" is kept: the repository at ${nameFiles(nested)} in ${folder} has work that exists nowhere else. Push, move or delete it first.`,
    { folder, nested },
  );
}

async function snapshotOf(at: GitAt, task: Task, row: InventoryRow): Promise<SavedWork> {
  const exclusions = { ...exclusionsOf(task, row), unchanged: undefined };
  const snapshot = await at(row.worktree ?? '').snapshot('Work saved before removal', exclusions);
  // A merge cannot be put back half done, so it comes back as made.
  return snapshot.parents.length > 1 ? { head: snapshot.commit, files: snapshot.commit } : savedWork(snapshot);
}

/** The most that is known of a worktree whose files cannot be read. */
export async function lastSaved(git: Checkout, row: InventoryRow, listed: Worktree | undefined): Promise<SavedWork> {
  const known = await git.resolve(listed?.commit ?? BRANCHES + (row.branch ?? ''));
  const head = known ?? row.saved?.head ?? row.start;
  return row.saved?.head === head ? row.saved : { head, files: head };
}

/** An edit of the user's that was later written over is only in a checkpoint, so one ref goes on holding them all. */
async function foldCheckpoints(git: Checkout, id: string): Promise<void> {
  const prefix = checkpointRefs(id);
  const all = await git.refs(prefix);
  const commits = [...new Set(all.map(({ commit }) => commit))];
  const [first] = commits;
  if (first === undefined) return;
  const folded = await git.join(await git.treeOf(first), commits, 'The checkpoints of a task that has landed');
  await git.setRef(recoveryRef(id, folded), folded);
  await git.deleteRefs(all.map(({ name }) => prefix + name));
}

export async function dropRefs(git: Checkout, prefix: string): Promise<void> {
  await git.deleteRefs((await git.refs(prefix)).map(({ name }) => prefix + name));
}
