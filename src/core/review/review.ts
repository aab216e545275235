import * as z from 'zod';
import { count, head, paragraphs } from '../../base/text';
import { publishingSchema } from '../forge/pull-request';
import { opinionSchema } from '../opinions/opinion';
import type { Stored } from '../stored';
import { landStrategies, type LandStrategy } from '../task/spec';

export const diffSizeSchema = z.object({
  files: z.number(),
  added: z.number(),
  removed: z.number(),
});
export type DiffSize = Stored<typeof diffSizeSchema>;

/** Which two states of a task's files a diff is between. A number is a checkpoint. */
export interface DiffSpan {
  readonly from: 'base' | 'review' | number;
  readonly to: 'now' | number;
  /** Another task, whose files as they are now take the place of `from`. */
  readonly against?: string;
}

const checkResultSchema = z.object({
  outcome: z.enum(['passed', 'failed']),
  /** The fingerprint of the trees that it tested. */
  tree: z.string(),
  /** The fingerprint just after it, if the files changed while it ran. */
  left: z.string().optional(),
  /** Files that it was given changed while it ran, so it may have tested other contents than those of `tree`. */
  unsure: z.boolean().optional(),
  session: z.string(),
  /** The end of its output. */
  output: z.string(),
  atMs: z.number(),
});
export type CheckResult = Stored<typeof checkResultSchema>;

/** How a check went on a commit that no task had touched. */
export const baseCheckSchema = z.object({
  commits: z.string(),
  command: z.string(),
  cwd: z.string().optional(),
  passed: z.boolean(),
});

/** Enough for a task's repairs, and a few runs by hand. */
const REMEMBERED_RUNS = 12;

/** Adds a run of the check to the task's record. One that has gone both ways on the same files is flaky. */
export function withRun({ runs = [], flaky }: Review, command: string, { tree, outcome, unsure }: CheckResult): Review {
  if (unsure) return {};
  const earlier = runs.filter((run) => run.command === command);
  const disagrees = earlier.some((run) => run.tree === tree && run.outcome !== outcome);
  const run = { command, tree, outcome };
  return {
    runs: [...earlier, run].slice(-REMEMBERED_RUNS),
    flaky: disagrees || (earlier.length > 0 && flaky) || undefined,
  };
}

/** Files in which a task would conflict with another task, or with its base when `task` is absent. */
const conflictSchema = z.object({
  task: z.string().optional(),
  title: z.string(),
  files: z.array(z.string()),
});
export type Conflict = Stored<typeof conflictSchema>;

export interface FileChange {
  /** From the top of the repository, with forward slashes. */
  readonly path: string;
  /** Where a renamed file was. */
  readonly oldPath?: string;
  readonly status: 'added' | 'modified' | 'deleted' | 'renamed';
  readonly added: number;
  readonly removed: number;
  readonly binary: boolean;
}

export interface RepoChanges {
  readonly repo: string;
  readonly branch?: string;
  /** Set when `to` is the worktree as it stands, so that an editor can show the real files and let them be edited. */
  readonly worktree?: string;
  /** Revisions for `fileAt`. What they name never changes. */
  readonly from: string;
  readonly to: string;
  readonly files: readonly FileChange[];
}

/** A task's diff, with the summary and the check that are shown above it. */
export interface TaskChanges {
  readonly task: string;
  readonly title: string;
  /** The agent's final message. */
  readonly summary?: string;
  /** What the whole change does, as it now stands. */
  readonly description?: string;
  readonly assumptions: readonly string[];
  readonly caveats: readonly string[];
  /** The files that hold conflict markers that the base does not have. */
  readonly markers: readonly string[];
  readonly check?: {
    readonly standing: 'passed' | 'failed' | 'stale';
    readonly command: string;
    readonly output: string;
    readonly session: string;
  };
  readonly stale: boolean;
  /** Changes have been requested, so there is a diff `from: 'review'`. */
  readonly reviewed: boolean;
  readonly size: DiffSize;
  readonly repos: readonly RepoChanges[];
}

/** A task's files as they were at one moment, such as the end of a turn. */
export interface Checkpoint {
  /** Counted from 1. */
  readonly number: number;
  readonly label: string;
  readonly atMs: number;
}

/** A commit that one of the user's hooks refused. */
export const hookRefusalSchema = z.object({ about: z.enum(['message', 'files']), output: z.string() });
export type HookRefusal = Stored<typeof hookRefusalSchema>;

/** What landing a task would do. */
export interface LandingPreview {
  readonly message: string;
  readonly strategy: LandStrategy;
  readonly push: boolean;
  readonly targets: readonly { readonly repo: string; readonly branch: string }[];
  /** The unlanded tasks that it follows, in the order in which they would land before it. */
  readonly predecessors: readonly { readonly id: string; readonly title: string }[];
  /** With its base, and with every other task that has not landed. */
  readonly conflicts: readonly Conflict[];
  /** The files whose conflict markers will stop it, unless they are allowed. */
  readonly markers: readonly string[];
}

/** `returned`: a conflict, a failing check or a refused message went back to the task's agent. `refused`: nothing changed. */
const landingResultSchema = z.object({
  task: z.string(),
  title: z.string(),
  outcome: z.enum(['landed', 'returned', 'refused']),
  /** A sentence for the user: where it landed, or why not and what to do. */
  detail: z.string(),
  /** Why it did not land, or why it landed but was not pushed. */
  code: z.string().optional(),
});
export type LandingResult = Stored<typeof landingResultSchema>;

const checkToRunSchema = z.object({ command: z.string(), cwd: z.string().optional() });
export type CheckToRun = Stored<typeof checkToRunSchema>;

/** A task's place in the merge queue, with all that a later engine needs to carry on. */
const landingRequestSchema = z.object({
  /** Its place in the queue. Each request of a task gets a new number. */
  order: z.number(),
  strategy: z.enum(landStrategies),
  message: z.string(),
  /** The user wrote the message, so it is for them to mend. */
  usersMessage: z.boolean().optional(),
  push: z.boolean(),
  auto: z.boolean(),
  /** The user has said that its conflict markers are meant. */
  allowMarkers: z.boolean().optional(),
  /** The user has said to land it without its check. */
  unchecked: z.boolean().optional(),
  /** Why it had failed, if it had. That is where it goes back to if it does not land. */
  failure: z.string().optional(),
  /** The user's own edits have been committed. */
  committed: z.boolean().optional(),
  /** By repository: the last of its commits, which its base is about to be given. */
  moves: z.record(z.string(), z.string()).optional(),
  /** The same for the last of the tasks that it lands with, which is where the base is moved to. */
  lastMoves: z.record(z.string(), z.string()).optional(),
  /** What is happening to it, for the user. */
  step: z.string().optional(),
  /** It is not to land together with other tasks. */
  alone: z.boolean().optional(),
  /** How often it has been checked with others and not landed. */
  failedBatches: z.number().optional(),
  /** A check that failed once its work was added to a batch. With no `failure`, that is to be tried in its own worktree. */
  breaks: checkToRunSchema
    .extend({ failure: z.object({ ending: z.string(), output: z.string() }).optional() })
    .optional(),
});
export type LandingRequest = Stored<typeof landingRequestSchema>;

/** What is known of a task's work. */
export const reviewSchema = z.object({
  /** The fingerprint of its trees when they were last read. */
  tree: z.string().optional(),
  /** Like `tree`, but it does not change when landing merges the base in. */
  work: z.string().optional(),
  /** How many checkpoints it has. */
  checkpoints: z.number().optional(),
  /** The fingerprint at the latest checkpoint, while the user's edits since then are in none. */
  checkpointed: z.string().optional(),
  /** The checkpoint at which it last went back to its agent. */
  reviewed: z.number().optional(),
  diff: diffSizeSchema.optional(),
  check: checkResultSchema.optional(),
  /** The latest runs of its check, oldest first. */
  runs: z.array(checkResultSchema.pick({ tree: true, outcome: true }).extend({ command: z.string() })).optional(),
  flaky: z.boolean().optional(),
  opinion: opinionSchema.optional(),
  /** How often its reviewer's findings have gone back to its agent since it was last in review. */
  reviewRounds: z.number().optional(),
  /** The check that also fails on the commit that the task started from. */
  failsOnBase: z.string().optional(),
  /** The user had it landed without its check. */
  landedUnchecked: z.boolean().optional(),
  conflicts: z.array(conflictSchema).optional(),
  /** The fingerprint for which those are all of its conflicts. */
  forecastOf: z.string().optional(),
  /** A task that it follows has changed since it started. */
  stale: z.boolean().optional(),
  landed: z.boolean().optional(),
  landing: landingRequestSchema.optional(),
  lastLanding: landingResultSchema.optional(),
  publishing: publishingSchema.optional(),
  /** The `work` that `land: auto` is not to land, since that was refused or the user took it back. */
  noAutoLandFor: z.string().optional(),
  /** How many landings in a row have gone back to the agent. */
  returns: z.number().optional(),
  /** Identifies the message with which the latest one did, which is no follow-up of the user's. */
  returnedWith: z.string().optional(),
  /** By repository: the files in which landing left conflicts to resolve. */
  conflicted: z.record(z.string(), z.array(z.string())).optional(),
});
export type Review = Stored<typeof reviewSchema>;

/** Changes have been requested of it, so there is a diff since that review. */
export const wasReviewed = ({ reviewed, landed }: Review): boolean => reviewed !== undefined && !landed;

/** How the check stands for the tree as it is now. An unchanged tree never shows as checked. */
export function checkStanding({ check, tree, diff }: Review): 'passed' | 'failed' | 'stale' | undefined {
  if (!check) return undefined;
  if (check.tree !== tree || (check.unsure && check.outcome === 'passed')) return 'stale';
  return check.outcome === 'passed' && !diff?.files ? undefined : check.outcome;
}

export const isSurePass = (check: CheckResult | undefined): check is CheckResult =>
  check?.outcome === 'passed' && !check.unsure;

/** Whether the check passed, and nothing has touched the files since it ended. It may have added some itself. */
export const isAsCheckLeftIt = ({ check, tree }: Review): boolean =>
  isSurePass(check) && (tree === check.tree || tree === check.left);

/** The one place where a diff's size is worked out. */
export const sizeOf = (files: readonly FileChange[]): DiffSize => ({
  files: files.length,
  added: files.reduce((sum, file) => sum + file.added, 0),
  removed: files.reduce((sum, file) => sum + file.removed, 0),
});

/** Text for a terminal or the clipboard takes a hyphen as its `minus`. */
export const sizeText = ({ files, added, removed }: DiffSize, minus = '−'): string =>
  `${count(files, 'file')} +${added} ${minus}${removed}`;

/** Every path that the changes touch, on either side of a rename. */
export const pathsOf = (files: readonly FileChange[]): string[] =>
  files.flatMap(({ path, oldPath }) => (oldPath === undefined ? [path] : [path, oldPath]));

const foldersOf = (path: string): string[] => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));

/** Gives a test of whether a path is among `others`, or is a file where one of them needs a folder, or the reverse. */
export function overlapping(others: readonly string[]): (path: string) => boolean {
  const files = new Set(others);
  const folders = new Set(others.flatMap(foldersOf));
  return (path) => files.has(path) || folders.has(path) || foldersOf(path).some((up) => files.has(up));
}

export const overlap = (paths: readonly string[], others: readonly string[]): string[] =>
  paths.filter(overlapping(others));

const MAX_COMMIT_BODY_CHARS = 4000;

/** An agent's own account of its work can be of any length. */
export const commitMessage = (subject: string, account: string | undefined): string =>
  paragraphs(subject, account && head(account, MAX_COMMIT_BODY_CHARS));
