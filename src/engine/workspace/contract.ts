import type { Environment } from '../../base/environment';
import type { RepoSettings, TaskSpec } from '../../core/task/spec';
import type { Task } from '../../core/task/task';
import type { TaskView } from '../../core/task/view';
import type { Workspace } from '../../core/workspace/workspace';
import type { Location } from '../ports/git';
import type { Change } from '../state/change';

export interface WorkspaceRequest {
  /** The checkout that the task is queued in. */
  readonly here: Location;
  readonly spec: TaskSpec;
  readonly environment: Environment;
  readonly settingsOf: (root: string) => Promise<RepoSettings>;
  /** A worktree of the user's, to be used as it is. */
  readonly adopt?: string;
}

/** What queueing and running a task need of git. Each call can be repeated after a crash. */
export interface Workspaces {
  /** The checkout that holds `folder`. Rejects with `not_a_repository`, naming the way out. */
  locate(folder: string, environment: Environment): Promise<Location>;
  /** Finds the repositories and their bases. It changes nothing. */
  resolve(request: WorkspaceRequest): Promise<Workspace>;
  /**
   * Makes the workspace ready, or checks the one that the task has. Afterwards `mainWorktreeOf` gives its folder, also with
   * `isolation: none`. Returns what the agent has to be told first, if anything.
   */
  prepare(task: string, signal: AbortSignal): Promise<string | undefined>;
  /** Checks that a workspace can be used as it is, and changes nothing. Returns its folders, the main one first. */
  attach(task: string): Promise<readonly string[]>;
  /** Saves the trees to private refs, stores `review.tree` and `review.diff`, and returns the fingerprint. */
  checkpoint(task: string, label: string): Promise<string>;
  /** Commits what is uncommitted on the task's branches, then checkpoints. A refusal rejects, keeping the changes. */
  commit(task: string, message: string, signal: AbortSignal): Promise<string>;
}

/** What review and landing need besides. The task's processes must have been stopped for all but the first. */
export interface WorkspaceUpkeep {
  /** A checkpoint after the base was merged in, which is no change to the task's own work. */
  checkpointUpdate(task: string, label: string): Promise<string>;
  restoreCheckpoint(task: string, checkpoint: number): Promise<void>;
  /** Saves everything to recovery refs, runs teardown and deletes the worktrees that Drover made. */
  release(task: string): Promise<void>;
  /** Builds a released workspace again, as it was saved. */
  restore(task: string, signal: AbortSignal): Promise<void>;
  /** Makes the inventory and git agree, losing nothing that either has. */
  repair(task: string, signal: AbortSignal): Promise<void>;
}

/** What review and landing need of running tasks. */
export interface TaskControl {
  /** Ends the task's run and all its sessions, and withdraws its questions. Its status is the caller's to change. */
  stop(task: string): Promise<void>;
  /** Queues a task that is in review or landing for a further turn on `text`, in one transaction with `also`. */
  sendBack(task: string, text: string, also?: Omit<Change, 'status'>): Promise<Task>;
  view(task: Task): TaskView;
}
