import type { Task } from '../../core/task/task';
import { BRANCHES, recoveryRef } from '../../core/workspace/refs';
import { folderOf, rowOf, taskReposOf, type InventoryRow, type Repo } from '../../core/workspace/workspace';
import type { Files } from '../ports/executor';
import type { Checkout } from '../ports/git';
import type { State } from '../state/state';
import type { Builder } from './builder';
import { confirmRow, listedWorktree, reconnect, type Inventory } from './inventory';
import type { GitAt } from './own-work';
import { lastSaved } from './removal';

interface Parts extends Pick<State, 'tasks' | 'ledger'> {
  readonly localFiles: Files;
  readonly inventory: Inventory;
  readonly builder: Builder;
}

/** Gives a task its worktrees back, after a removal or after they were changed from outside. */
export class Repair {
  constructor(private readonly parts: Parts) {}

  /** Builds a released workspace again, as it was saved. */
  async restore(id: string, at: GitAt, signal: AbortSignal): Promise<void> {
    const { tasks, inventory, builder } = this.parts;
    for (const { repo, row } of taskReposOf(tasks.get(id).workspace)) {
      if (row.status === 'ready') continue;
      // What has landed is no longer its own work. Only what was left over is.
      const again = row.landed && row.saved ? { ...row, start: row.saved.head, updates: [], landed: undefined } : row;
      const theirs = row.kind === 'made' ? undefined : await listedWorktree(at(repo.path), row);
      if (theirs && !theirs.missing) {
        await inventory.record(id, { ...again, status: 'ready', branch: theirs.branch });
      } else {
        await inventory.record(id, again);
        await builder.build(id, repo, at, signal);
      }
    }
  }

  /** Leaves each repository with one row that git confirms. It deletes no file and moves no branch backwards. */
  async repair(id: string, at: GitAt, signal: AbortSignal): Promise<void> {
    const { tasks } = this.parts;
    for (const repo of tasks.get(id).workspace.repos) await this.#repairRepo(tasks.get(id), repo, at, signal);
  }

  async #repairRepo(task: Task, repo: Repo, at: GitAt, signal: AbortSignal): Promise<void> {
    const { localFiles, ledger, inventory, builder } = this.parts;
    const git = at(repo.path);
    const current = rowOf(task.workspace, repo);
    if (!current || 'row' in (await confirmRow(git, task, repo))) return;
    const note = (text: string) => ({ notes: [{ kind: 'decision', text } as const] });

    const rows = task.workspace.inventory.filter((row) => row.repo === repo.path && row.branch === current.branch);
    for (const row of rows) {
      if (!(await localFiles.exists(folderOf(row) ?? ''))) continue;
      const folder = row.worktree ?? '';
      if (row.kind !== 'inPlace') await reconnect(git, ledger, task.id, folder);
      const listed = await listedWorktree(git, row);
      if (!listed) continue;

      let { branch } = listed;
      if (row.kind === 'made' && branch !== row.branch) {
        const same = row.branch !== undefined && (await canMoveUp(git, row.branch, listed.commit ?? ''));
        branch = same ? row.branch : builder.newBranch(task, await git.refs(BRANCHES));
        await at(folder).attachHead(branch);
      }
      const text = `Repaired the workspace: it is ${folder}, on ${branch ?? 'a detached HEAD'}.`;
      await inventory.record(task.id, { ...row, branch }, {}, note(text));
      if (row.status !== 'ready') await builder.build(task.id, { ...repo, branch }, at, signal);
      return;
    }

    const removed = await forget(git, task.id, current);
    await inventory.record(
      task.id,
      removed,
      {},
      note('Building its worktree again from the work that was last saved.'),
    );
    await builder.build(task.id, { ...repo, branch: removed.branch }, at, signal);
  }
}

/** Whether the task's branch can simply be moved up to a worktree's HEAD. */
export async function canMoveUp(git: Checkout, branch: string, head: string): Promise<boolean> {
  const tip = await git.resolve(BRANCHES + branch);
  const inUse = (await git.worktrees()).some((worktree) => worktree.branch === branch);
  return !inUse && (tip === undefined || (await git.isAncestor(tip, head)));
}

/** Git keeps a deleted worktree's branch for it until it is told that the worktree has gone. */
async function forget(git: Checkout, id: string, row: InventoryRow): Promise<InventoryRow> {
  if (row.status === 'removed') return row;
  const listed = await listedWorktree(git, row);
  const saved = await lastSaved(git, row, listed);
  await git.setRef(recoveryRef(id, saved.files), saved.files);
  if (listed && row.kind === 'made') await git.removeWorktree(listed.path, { halfMade: true });
  return { ...row, status: 'removed', worktree: undefined, saved };
}
