// What is stored of a task's pull requests. Nothing here is particular to one forge.
import * as z from 'zod';
import type { Stored } from '../stored';

const upstreamSchema = z.object({ remote: z.string(), branch: z.string() });

/** A commit of the remote branch, and the task's own commit that it stands for. They differ if it is a copy. */
const pushSchema = z.object({ commit: z.string(), from: z.string() });

/** The remote branch that a task's work in one repository goes to. */
export const publishedSchema = z.object({
  head: upstreamSchema,
  base: upstreamSchema,
  /** What was last pushed there, or taken in from there. */
  last: pushSchema.optional(),
  /** Stored before a push, so that the next engine knows the commit for its own. */
  next: pushSchema.optional(),
  /** The remote branch has another history than the task's, so it only ever gets copies. */
  isCopy: z.boolean().optional(),
});
export type Published = Stored<typeof publishedSchema>;

const statusSchema = z.object({
  state: z.enum(['open', 'merged', 'closed']),
  draft: z.boolean(),
  head: z.string(),
  baseBranch: z.string(),
  checks: z.object({ passed: z.number(), failed: z.number(), total: z.number() }).optional(),
  review: z.enum(['approved', 'changes', 'required']).optional(),
  /** Absent while the forge is working that out. `blocked` is by the branch's rules. */
  mergeable: z.enum(['yes', 'conflict', 'blocked', 'behind']).optional(),
  /** The commit of the base that it conflicts with. */
  conflictsWith: z.string().optional(),
  autoMerge: z.boolean(),
  mergeCommit: z.string().optional(),
});
export type PullRequestStatus = Stored<typeof statusSchema>;

/** A comment of Drover's that is still to be posted. */
const replySchema = z.object({ mark: z.string(), body: z.string(), triedAtMs: z.number().optional() });
export type Reply = Stored<typeof replySchema>;

export const pullRequestSchema = z.object({
  url: z.string(),
  /** Absent if the address is not understood, and then it is not watched. */
  number: z.number().optional(),
  /** As last seen. */
  status: statusSchema.optional(),
  /** Why it could not be seen, or not wholly. */
  problem: z.string().optional(),
  /** The keys of what has been acted on, and of what the user has been told. */
  handled: z.array(z.string()),
  told: z.array(z.string()),
  replies: z.array(replySchema).optional(),
  /** It has merged, and the task has taken that in. */
  settled: z.boolean().optional(),
});
export type PullRequest = Stored<typeof pullRequestSchema>;

const authorSchema = z.object({
  login: z.string(),
  isBot: z.boolean(),
  /** It has write access, or is the user. Absent if the forge would not say. */
  writes: z.boolean().optional(),
});
export type Author = Stored<typeof authorSchema>;

const commentSchema = z.object({
  id: z.string(),
  author: authorSchema,
  text: z.string(),
  url: z.string(),
  atMs: z.number(),
  /** It asks for nothing: it is resolved, hidden or dismissed, or comes with an approval. */
  settled: z.boolean(),
  place: z
    .object({
      path: z.string(),
      side: z.enum(['old', 'new']),
      /** Absent for a comment on the whole file. */
      line: z.number().optional(),
      endLine: z.number().optional(),
      /** The commit in which the lines have those numbers. */
      commit: z.string().optional(),
      quote: z.string(),
    })
    .optional(),
});
export type ForgeComment = Stored<typeof commentSchema>;

const failedCheckSchema = z.object({
  name: z.string(),
  summary: z.string(),
  url: z.string().optional(),
  /** What the forge knows its log by, if it has one. */
  log: z.string().optional(),
  failsOnBase: z.boolean(),
});
export type FailedCheck = Stored<typeof failedCheckSchema>;

/** What people and checks have said of a pull request. It can be long, so it is kept outside the task's row. */
export const feedbackSchema = z.object({
  /** The status's `version` when this was read. */
  version: z.string(),
  /** The commit that the checks are of. */
  head: z.string(),
  failed: z.array(failedCheckSchema),
  /** Oldest first. */
  comments: z.array(commentSchema),
});
export type Feedback = Stored<typeof feedbackSchema>;

/** By the address of each of a task's pull requests. */
export type FeedbackByUrl = Readonly<Record<string, Feedback>>;

const mergeSourceSchema = z.enum(['base', 'branch']);
export type MergeSource = Stored<typeof mergeSourceSchema>;

/** A merge into a task's worktree, which is stored before it begins. */
const mergeSchema = z.object({
  repo: z.string(),
  source: mergeSourceSchema,
  /** The remote branch, for people to read. */
  name: z.string(),
  commit: z.string(),
  /** HEAD before it. */
  onto: z.string(),
  /** What the remote branch stands at once it is done. */
  published: publishedSchema.optional(),
  /** It is the start of a round. */
  inRound: z.boolean(),
});
export type PendingMerge = Stored<typeof mergeSchema>;

/** How a task's way to and through its pull requests stands, over all of its repositories. */
export const publishingSchema = z.object({
  /** The user asked for a pull request, when its branches were at `heads`, and that waits for a predecessor. */
  wish: z
    .object({ title: z.string().optional(), body: z.string().optional(), draft: z.boolean(), heads: z.string() })
    .optional(),
  /** Where its branches were when they were last all published. */
  heads: z.string().optional(),
  /** The repositories in which it has been given what its predecessors merged. */
  caughtUp: z.array(z.string()).optional(),
  merge: mergeSchema.optional(),
  /** Its commit `head` cannot be published until it is merged with the base or the remote branch, which conflicts. */
  clash: z.object({ repo: z.string(), source: mergeSourceSchema, head: z.string() }).optional(),
  /** How many rounds have begun. */
  rounds: z.number().optional(),
  /** The one under way, which lasts until its result is pushed. */
  round: z
    .object({
      /** Where its branches were before it. */
      heads: z.string(),
      /** The pull requests whose comments it deals with. */
      answers: z.array(z.string()),
      /** The agent's final message to the round's own prompt. */
      account: z.string().optional(),
    })
    .optional(),
  /** Why the latest thing that Drover tried by itself failed. It is tried again. */
  problem: z.string().optional(),
});
export type Publishing = Stored<typeof publishingSchema>;
