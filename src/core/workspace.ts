import type { RepoSettings } from './task-spec';

/** A repository that a task works in, as it was when the task was queued. */
export interface Repo {
  /** The top folder of the user's checkout. */
  readonly path: string;
  /** Where the work lands. Absent when the base is a tag, a commit or a detached HEAD. */
  readonly baseBranch?: string;
  readonly baseCommit: string;
  readonly settings: RepoSettings;
}

export interface InventoryRow {
  readonly repo: string;
  readonly branch?: string;
  readonly worktree?: string;
  readonly status: 'preparing' | 'ready' | 'failed' | 'removed';
}

export interface Workspace {
  readonly repos: readonly Repo[];
  readonly inventory: readonly InventoryRow[];
}

/** Where a task's work is, for its first repository. */
export function placeOf(workspace: Workspace): { branch?: string; worktree?: string } {
  const row = workspace.inventory.findLast(({ repo }) => repo === workspace.repos[0]?.path);
  return { branch: row?.branch, worktree: row?.status === 'ready' ? row.worktree : undefined };
}
