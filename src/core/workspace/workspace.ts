import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { nameFiles } from '../../base/text';
import { publishedSchema, pullRequestSchema } from '../forge/pull-request';
import type { Stored } from '../stored';
import { repoSettingsSchema, type SetupEntry } from '../task/spec';

/** Below the ranges from which systems hand out ports of their own choosing. */
const FIRST_PORT = 20_000;
const PORTS_PER_TASK = 10;

/** A repository that a task works in. */
const repoSchema = z.object({
  /** The top folder of the user's checkout. */
  path: z.string(),
  /** Where the work lands. Absent when the base is a tag, a commit or a detached HEAD. */
  baseBranch: z.string().optional(),
  /** Where the base was when the task was queued, and then when its worktree was made. */
  baseCommit: z.string(),
  /** `baseCommit` is the upstream's, which was ahead of the local branch. */
  fromUpstream: z.boolean().optional(),
  /** The branch that the task's work belongs on, once it has one. */
  branch: z.string().optional(),
  /** The folder that the task was queued in, from the top, unless it was the top. */
  queuedIn: z.string().optional(),
  /** As they were when the task was queued. */
  settings: repoSettingsSchema,
});
export type Repo = Stored<typeof repoSchema>;

/** A worktree's commits, and its files on top of them. The two are one commit if nothing was uncommitted. */
const savedWorkSchema = z.object({
  head: z.string(),
  files: z.string(),
});
export type SavedWork = Stored<typeof savedWorkSchema>;

const inventoryRowSchema = z.object({
  repo: z.string(),
  branch: z.string().optional(),
  worktree: z.string().optional(),
  status: z.enum(['preparing', 'ready', 'failed', 'removed']),
  /** Drover deletes only what it `made`. `inPlace` is the user's own checkout. */
  kind: z.enum(['made', 'adopted', 'inPlace']),
  /** The commit that the task's own work starts from: its base, or the work of the tasks that it follows. */
  start: z.string(),
  /** The latest commits of the base that landing set out to merge in, oldest first. */
  updates: z.array(z.string()).optional(),
  /** Set once the files are all there. The ids of setup and teardown derive from it, so that each runs once. */
  build: z.string().optional(),
  /** The place on an executor in which its setup has run. */
  setUpIn: z.string().optional(),
  /** The setup commands, by their keys, whose output was taken from the cache. */
  reused: z.array(z.string()).optional(),
  /** The local files that were copied in, and are never committed. */
  copied: z.array(z.string()).optional(),
  /** Some of those that lead back to the user's checkout. */
  pointingBack: z.array(z.string()).optional(),
  /** The latest checkpoint, or what was saved at removal. */
  saved: savedWorkSchema.optional(),
  /** The files in that which hold conflict markers that the base does not have. */
  markers: z.array(z.string()).optional(),
  /** How that makes its check easier to pass, in phrases, and the check that this was worked out for. */
  weakened: z.array(z.string()).optional(),
  checkRead: z.string().optional(),
  /** What it adds that is seldom meant to be committed: installed packages and huge files. */
  bulky: z.array(z.string()).optional(),
  /** The nested repositories in that which have uncommitted edits. */
  editedNested: z.array(z.string()).optional(),
  /** For a sandboxed task: the changed files in that which other programs will run. */
  runsElsewhere: z.array(z.string()).optional(),
  published: publishedSchema.optional(),
  /** Its latest pull request. */
  pullRequest: pullRequestSchema.optional(),
  /** The commit of the base that holds this work. */
  landed: z.string().optional(),
});
export type InventoryRow = Stored<typeof inventoryRowSchema>;

export const workspaceSchema = z.object({
  repos: z.array(repoSchema),
  inventory: z.array(inventoryRowSchema),
  /** The first of its ports. */
  port: z.number().optional(),
  /** Paths in the first repository whose changes are neither committed nor counted, such as what init wrote. */
  leftOut: z.array(z.string()).optional(),
  /** For each task that it started from, that task's `review.work` at the time. */
  followed: z.record(z.string(), z.string()).optional(),
  /** Its branches are deleted along with its worktrees. */
  discarded: z.boolean().optional(),
  /** It was removed while in review, so that is where restoring takes it. */
  removedInReview: z.boolean().optional(),
  /** It was removed as a draft or from the queue, so restoring makes it a draft. */
  removedUnstarted: z.boolean().optional(),
  /** Its worktrees are being built again. An engine that finds this as it starts finishes the job. */
  restoring: z.boolean().optional(),
});
export type Workspace = Stored<typeof workspaceSchema>;

/** The row that says where the work in a repository is now, or last was. */
export function rowOf({ inventory }: Workspace, repo: Repo): InventoryRow | undefined {
  const rows = inventory.filter((row) => row.repo === repo.path);
  const wanted = rows.filter(({ branch }) => branch === repo.branch);
  return wanted.find(({ status }) => status === 'ready') ?? wanted.at(-1) ?? rows.at(-1);
}

/** A repository in which a task has begun. */
export interface TaskRepo {
  readonly repo: Repo;
  readonly row: InventoryRow;
}

export const taskReposOf = (workspace: Workspace): TaskRepo[] =>
  workspace.repos.flatMap((repo) => {
    const row = rowOf(workspace, repo);
    return row ? [{ repo, row }] : [];
  });

/** The folder that holds a row's files, even if its setup has yet to pass. */
export const folderOf = ({ status, build, worktree }: InventoryRow): string | undefined =>
  status === 'ready' || (status !== 'removed' && build !== undefined) ? worktree : undefined;

/** Where a task's work is, for its first repository. */
export function mainWorktreeOf(workspace: Workspace): { branch?: string; worktree?: string } {
  const row = workspace.repos[0] && rowOf(workspace, workspace.repos[0]);
  return { branch: row?.branch, worktree: row?.status === 'ready' ? row.worktree : undefined };
}

export function freePort(taken: readonly number[]): number {
  const used = new Set(taken);
  let port = FIRST_PORT;
  while (used.has(port)) port += PORTS_PER_TASK;
  return port;
}

export const portsOf = ({ port }: Workspace): number[] =>
  port === undefined ? [] : Array.from({ length: PORTS_PER_TASK }, (_, index) => port + index);

/** What a task's processes are told of their workspace. */
export const variablesOf = ({ repos: [first], port }: Workspace): Environment => ({
  ...(first && { DROVER_CHECKOUT: first.path }),
  ...(port !== undefined && { DROVER_PORT: String(port), DROVER_PORT_LAST: String(port + PORTS_PER_TASK - 1) }),
});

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
  /** Settings that its committed manifests and its ignored files suggest. */
  readonly proposal: {
    readonly setup?: string;
    /** The same in parts, if what any part makes can be reused. */
    readonly setupEntries?: readonly SetupEntry[];
    readonly copy: readonly string[];
    readonly check?: string;
    readonly allow?: readonly string[];
  };
}

/** The files of all its repositories that hold new conflict markers. */
export const markersOf = (workspace: Workspace): string[] =>
  taskReposOf(workspace).flatMap(({ row }) => row.markers ?? []);

export const weakenedOf = (workspace: Workspace): string[] =>
  taskReposOf(workspace).flatMap(({ row }) => row.weakened ?? []);

export const runsElsewhereOf = (workspace: Workspace): string[] =>
  taskReposOf(workspace).flatMap(({ row }) => row.runsElsewhere ?? []);

/** Why its check may have tested the user's files and not its own, with the cure. */
export function pointingBackCaveat(workspace: Workspace): string | undefined {
  const files = taskReposOf(workspace).flatMap(({ row }) => row.pointingBack ?? []);
  if (files.length === 0) return undefined;
  return `Copied files point back at your checkout, so its commands and its check may have run your code and not the task's: ${nameFiles(files, 3)}. Take them out of "copy" or .worktreeinclude, have "setup" make them (as "uv sync" or "npm ci" does), and queue the task again.`;
}

export const bulkyOf = (workspace: Workspace): string[] =>
  taskReposOf(workspace).flatMap(({ row }) => (row.landed === undefined && row.bulky) || []);

/** What it would add to the repository's history for good, with the cure. */
export function bulkyCaveat(workspace: Workspace): string | undefined {
  const paths = bulkyOf(workspace);
  if (paths.length === 0) return undefined;
  return `It adds installed packages or a file of over 50 MB, which landing would commit: ${nameFiles(paths, 3)}. If that is not meant, delete it from the worktree or add it to .gitignore there.`;
}
