import * as z from 'zod';
import type { LineComment } from '../../core/review/comments';
import type { Checkpoint, LandingPreview, LandingResult, TaskChanges } from '../../core/review/review';
import { landStrategies } from '../../core/task/spec';
import type { TaskView } from '../../core/task/view';
import type { ProposedSetting } from '../../core/workspace/proposal';
import type { AdoptableWorktree, FolderFacts } from '../../core/workspace/workspace';
import { absolutePath, change, environment, query, task } from '../method';

const checkpoint = z.int().min(1);
/** Conflict markers that the base does not have are meant, or will be resolved later. */
const allowMarkers = z.boolean().default(false);
const line = z.int().min(1);
const comment = z.string().min(1).max(200);
const text = z.string().trim().min(1).max(20_000);

/** From where the task started, the last request for changes or a checkpoint, to a checkpoint or its files now. */
const range = {
  from: z.union([z.enum(['base', 'review']), checkpoint]).default('base'),
  to: z.union([z.literal('now'), checkpoint]).default('now'),
  /** Another task, whose files as they are now take the place of `from`. */
  against: task.optional(),
};

/** One of the task's repositories. The default is its first. */
const repo = absolutePath.optional();

export const reviewMethods = {
  /** New files and uncommitted edits count. The work of the tasks that it follows does not. */
  changes: query({ task, ...range }).returns<TaskChanges>(),
  /** The same as a unified diff. With several repositories, each path starts with its repository's name. */
  patch: query({ task, ...range }).returns<string>(),
  /** A file at the `from` or `to` of `changes`, or null if it is not there. */
  fileAt: query({
    task,
    repo,
    revision: z.string().regex(/^[0-9a-f]{40,64}$/, 'must be a full git object id'),
    path: z.string().min(1),
  }).returns<{ base64: string } | null>(),

  /** Oldest first. */
  checkpoints: query({ task }).returns<readonly Checkpoint[]>(),
  /**
   * Puts the files of a task that is not running back as they were. What they hold now becomes a checkpoint first.
   * One that conflicts with what the base has brought since is refused with `restore_conflict`, unless `allowMarkers`.
   */
  restoreCheckpoint: change({ task, checkpoint, allowMarkers }).returns<TaskView>(),

  /** Oldest first, each at the lines that it has moved to. Those with an `author` are from its pull requests. */
  comments: query({ task }).returns<readonly LineComment[]>(),
  addComment: change({
    task,
    repo,
    path: z.string().min(1),
    side: z.enum(['old', 'new']).default('new'),
    line,
    endLine: line.optional(),
    text,
  }).returns<LineComment>(),
  editComment: change({ task, comment, text }).returns<LineComment>(),
  deleteComment: change({ task, comment }).returns(),
  /** Sends `text` and every unsent comment, as one follow-up, to the task's conversation. */
  requestChanges: change({ task, text: text.optional() }).returns<TaskView>(),

  /** Looks for changes made outside Drover: edits, new conflicts, and work that was merged by hand. */
  refreshReview: query({}).returns(),

  landingPreview: query({ task }).returns<LandingPreview>(),
  /**
   * Puts tasks in the merge queue, and resolves when each has landed, gone back to its agent or been refused. Unlanded
   * predecessors that are not in `tasks` refuse the call with `unlanded_predecessors` (`data.tasks`), unless
   * `withPredecessors` lands them first. `message` is for a single task. Aborting takes out those not yet landed.
   */
  land: change({
    tasks: z.array(task).min(1),
    strategy: z.enum(landStrategies).optional(),
    message: text.optional(),
    push: z.boolean().optional(),
    withPredecessors: z.boolean().default(false),
    /** `false` lands the named tasks without their check, even those that it has failed. That is recorded. */
    check: z.boolean().default(true),
    allowMarkers,
    environment,
  }).returns<LandingResult[]>(),
  /**
   * Pushes the task's branch and opens a pull request with `gh`, in each repository that it changed. One that is open gets
   * the later work. With `wait`, a follower's opens when its predecessor's has merged, and until then the result is empty.
   */
  createPullRequest: change({
    task,
    title: text.optional(),
    body: z.string().max(60_000).optional(),
    draft: z.boolean().default(false),
    wait: z.boolean().default(false),
    environment,
  }).returns<{ repo: string; url: string }[]>(),
  /** Sends its pull requests' failed checks, trusted comments and conflicts to the agent. The result is checked and pushed. */
  addressPullRequest: change({ task, environment }).returns<TaskView>(),

  /** Finishes a task without landing it. Its branch is kept. */
  markDone: change({ task }).returns<TaskView>(),
  /** Like `remove`, but its branch is deleted too. `restore` still brings it back. */
  discard: change({ task }).returns<TaskView>(),
  /** Stops a task, saves its work to a recovery ref and deletes its worktrees. A branch with unlanded work is kept. */
  remove: change({ task }).returns<TaskView>(),
  restore: change({ task, environment }).returns<TaskView>(),
  /** The remedy for `workspace_reuse_unsafe`, whose `data.repair` says in a sentence what this will do. */
  repairWorkspace: change({ task, environment }).returns<TaskView>(),
  /**
   * The remedy for `repository_moved`: points the tasks of `from`, its `data.path`, at the repository that holds `to`.
   * Without `from`, it finds the one that has gone and whose tasks' work is in `to`.
   */
  relocateRepository: change({ from: absolutePath.optional(), to: absolutePath, environment }).returns<TaskView[]>(),

  /** Refuses with `not_a_repository`, `no_commits`, `git_missing`, `git_too_old` or `dubious_ownership`. */
  inspectFolder: query({ folder: absolutePath, environment }).returns<FolderFacts>(),
  /** What to put in the repository's `.drover/config.yaml`. It tries the sandbox, and writes nothing. */
  proposeSettings: query({ folder: absolutePath, environment }).returns<ProposedSetting[]>(),
  /** For `newSession`'s `adopt`. */
  adoptableWorktrees: query({ folder: absolutePath, environment }).returns<AdoptableWorktree[]>(),
  /** The remedy for `dubious_ownership`: adds its `data.path`, and nothing else, to the user's `safe.directory`. */
  trustRepository: change({ path: absolutePath, environment }).returns(),
};
