import { existsSync } from 'node:fs';
import type { Task } from '../../core/task/task';
import { folderOf, rowOf, type InventoryRow, type Repo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import type { Builder } from './builder';
import type { GitAt, Records } from './inventory';
import { BRANCHES, recoveryRef } from './refs';
import { lastSaved } from './removal';
import { confirmRow, listedWorktree } from './reuse';

/** Whether the task's branch can simply be moved up to a worktree's HEAD. */
export async function canMoveUp(git: Checkout, branch: string, head: string): Promise<boolean> {
  const tip = await git.resolve(BRANCHES + branch);
  const inUse = (await git.worktrees()).some((worktree) => worktree.branch === branch);
  return !inUse && (tip === undefined || (await git.isAncestor(tip, head)));
}

/** Leaves one repository with one row that git confirms. It deletes no file and moves no branch backwards. */
export async function repairRepo(
  { records, builder }: { records: Records; builder: Builder },
  task: Task,
  repo: Repo,
  at: GitAt,
  signal: AbortSignal,
): Promise<void> {
  const git = at(repo.path);
  const current = rowOf(task.workspace, repo);
  if (!current || 'row' in (await confirmRow(git, task, repo))) return;
  const note = (text: string) => ({ notes: [{ kind: 'decision', text } as const] });

  const rows = task.workspace.inventory.filter((row) => row.repo === repo.path && row.branch === current.branch);
  for (const row of rows.filter((each) => existsSync(folderOf(each) ?? ''))) {
    const folder = row.worktree ?? '';
    if (row.kind !== 'inPlace') await git.reconnectWorktree(folder);
    const listed = await listedWorktree(git, row);
    if (!listed) continue;

    let { branch } = listed;
    if (row.kind === 'made' && branch !== row.branch) {
      const same = row.branch !== undefined && (await canMoveUp(git, row.branch, listed.commit ?? ''));
      branch = same ? row.branch : builder.newBranch(task, await git.refs(BRANCHES));
      await at(folder).attachHead(branch);
    }
    const text = `Repaired the workspace: it is ${folder}, on ${branch ?? 'a detached HEAD'}.`;
    await records.place(task.id, { ...row, branch }, {}, note(text));
    if (row.status !== 'ready') await builder.build(task.id, { ...repo, branch }, at, signal);
    return;
  }

  const removed = await forget(git, task.id, current);
  await records.place(task.id, removed, {}, note('Building its worktree again from the work that was last saved.'));
  await builder.build(task.id, { ...repo, branch: removed.branch }, at, signal);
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
