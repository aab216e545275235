import type { Task } from '../../core/task/task';
import { compareWithGit, matchRow, reuseRefusal, type Mismatch, type Wanted } from '../../core/workspace/inventory';
import type { InventoryRow, Repo } from '../../core/workspace/workspace';
import type { Checkout, Worktree } from '../ports/git';

type ReadyRow = InventoryRow & { readonly worktree: string };

const wantedBy = ({ spec }: Task, { path, branch }: Repo): Wanted => ({
  repo: path,
  branch,
  isolation: spec.isolation,
});

/** Git's entry for a row's folder. */
export async function listedWorktree(git: Checkout, row: InventoryRow): Promise<Worktree | undefined> {
  // Git's list names a submodule's checkout, or one with a separate git folder, by where its data is.
  if (row.kind === 'inPlace') return git.locate().then(({ root, branch }) => ({ path: root, branch, missing: false }));
  return (await git.worktrees()).find(({ path }) => path === row.worktree);
}

/** Checks the inventory, then git. It changes nothing. */
export async function confirmRow(git: Checkout, task: Task, repo: Repo): Promise<{ row: ReadyRow } | Mismatch> {
  const match = matchRow(task.workspace.inventory, wantedBy(task, repo));
  if ('problem' in match) return match;
  const { worktree } = match.row;
  if (worktree === undefined) return { problem: 'missing' };
  return compareWithGit(match.row, await listedWorktree(git, match.row)) ?? { row: { ...match.row, worktree } };
}

export async function requireReusable(git: Checkout, task: Task, repo: Repo): Promise<ReadyRow> {
  const found = await confirmRow(git, task, repo);
  if ('problem' in found) throw reuseRefusal({ id: task.id, title: task.spec.title }, wantedBy(task, repo), found);
  return found.row;
}
