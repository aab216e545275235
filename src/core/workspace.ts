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

/** A worktree that the user made, and that no task has. */
export interface AdoptableWorktree {
  readonly path: string;
  readonly branch?: string;
  readonly commit: string;
}

/** What a folder's repository offers a new task. */
export interface FolderFacts {
  /** The top folder of the checkout. */
  readonly root: string;
  /** Local branches, the latest changed first. */
  readonly branches: readonly string[];
  /** Absent on a detached HEAD. */
  readonly currentBranch?: string;
  /** It has a `.drover/config.yaml`. */
  readonly hasSettings: boolean;
  readonly hasTasks: boolean;
  /** Settings that its lockfile, manifest and ignored files suggest. */
  readonly proposal: { readonly setup?: string; readonly copy: readonly string[]; readonly check?: string };
}
