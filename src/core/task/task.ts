import * as z from 'zod';
import { nameFiles, oneLine, paragraphs, plainText } from '../../base/text';
import { grantSchema } from '../permission/grants';
import { respawnStateSchema } from '../respawn/state';
import { descriptionSchema, type Description } from '../review/description';
import { reviewSchema } from '../review/review';
import type { Stored } from '../stored';
import { bulkyCaveat, folderOf, pointingBackCaveat, taskReposOf, workspaceSchema } from '../workspace/workspace';
import { assignmentSchema, progressSchema, type Conversation } from './progress';
import { placementSchema } from './placement';
import { taskSpecSchema } from './spec';
import { noUsage, usageSchema } from './usage';

export const taskStates = ['draft', 'queued', 'running', 'waiting', 'review', 'done', 'failed', 'cancelled'] as const;
export type TaskState = (typeof taskStates)[number];

export type QueueReason = 'slot' | 'task' | 'time' | 'backoff' | 'limit' | 'budget' | 'pause' | 'disk';

const phaseSchema = z.enum(['preparing', 'step', 'checking', 'reviewing', 'landing']);
export type Phase = Stored<typeof phaseSchema>;

export const failureReasonSchema = z.enum(['error', 'check', 'timeout', 'budget', 'stuck', 'unfinished']);
export type FailureReason = Stored<typeof failureReasonSchema>;

export const statusSchema = z.discriminatedUnion('state', [
  z.object({ state: z.enum(['draft', 'review', 'done', 'cancelled']) }),
  /** Why a task is queued is worked out from the whole queue. It stores only a time that it has to wait for. */
  z.object({
    state: z.literal('queued'),
    notBefore: z.object({ atMs: z.number(), reason: z.enum(['time', 'backoff']) }).optional(),
  }),
  z.object({ state: z.literal('running'), phase: phaseSchema }),
  z.object({ state: z.literal('waiting'), reason: z.enum(['question', 'interrupted', 'paused', 'idle']) }),
  z.object({ state: z.literal('failed'), reason: failureReasonSchema, detail: z.string() }),
]);
export type Status = Stored<typeof statusSchema>;

export const taskSchema = z.object({
  id: z.string(),
  spec: taskSpecSchema,
  /** The tasks queued by one call share its key, and its cap if it set one. */
  batch: z.object({ key: z.string(), concurrency: z.number().optional() }),
  /** The ids of the tasks that it follows. */
  after: z.array(z.string()),
  /** The first task of the schedule that this is a later firing of. */
  series: z.string().optional(),
  /** It is one of several tasks for the same prompt. One that is `dropping` has yet to be discarded. */
  candidate: z
    .object({ of: z.array(z.string()), choice: z.enum(['picked', 'dropping', 'dropped']).optional() })
    .optional(),
  /** The task whose agent queued it, and that agent's name for it. */
  parent: z.object({ id: z.string(), name: z.string().optional() }).optional(),
  /** The tasks that its agent has queued. An id is stored first, so after a crash it may stand for none. */
  subtasks: z.array(z.string()).optional(),
  createdAtMs: z.number(),
  status: statusSchema,
  stateSinceMs: z.number(),
  /** The user asked for it to start whatever the caps say. */
  runNow: z.boolean().optional(),

  /** The agent in charge, which differs from the spec's after `auto` or a fallback, and who pays for it. */
  agent: assignmentSchema,
  /** The fallbacks that have not had the task yet. */
  fallbacks: z.array(assignmentSchema),
  /** The agent and the fallbacks that it was queued with. */
  firstAgents: z.tuple([assignmentSchema], assignmentSchema),
  /** How many attempts have started. */
  attempts: z.number(),
  /** Absent until an attempt starts, and again when the next one is due. */
  progress: progressSchema.optional(),
  /** What the next attempt starts from, if not from the first step. */
  nextProgress: progressSchema.optional(),
  /** It has just gone back to work, and what the user edited meanwhile has yet to be saved. */
  saveEditsFirst: z.boolean().optional(),
  /** What ended the attempt before, to tell the next one. */
  lastFailure: z.string().optional(),
  /** Messages that wait for the agent to be idle. */
  followUps: z.array(z.string()),
  /** While it is queued because of the user's follow-up: how it stood before, for if that is withdrawn. */
  beforeFollowUp: z
    .object({
      status: statusSchema,
      progress: progressSchema.optional(),
      respawn: respawnStateSchema.optional(),
      caveats: z.array(z.string()).optional(),
      agent: assignmentSchema,
      followUps: z.array(z.string()).optional(),
    })
    .optional(),
  respawn: respawnStateSchema.optional(),
  /** Tool uses that the user allowed for this task. */
  grants: z.array(grantSchema),

  /** The executor that it is on, from its first start. */
  placement: placementSchema.optional(),
  workspace: workspaceSchema,
  review: reviewSchema,
  /** The agent's final message, or the last command's output. */
  summary: z.string().optional(),
  description: descriptionSchema.optional(),
  /** Why the work may be incomplete whatever its check says, such as a refused command. */
  caveats: z.array(z.string()).optional(),
  /** The hosts that its sandbox has refused, and the user has not allowed since. */
  blockedHosts: z.array(z.string()).optional(),
  /** What the agent decided by itself because nobody answered. */
  assumptions: z.array(z.string()),
  warning: z.string().optional(),
  usage: usageSchema,
  /** A draft that Drover made to try something in a workspace. It has no events, is in no list, and is then forgotten. */
  scratch: z.boolean().optional(),
  /** The task whose reviewer works in this scratch one. */
  reviews: z.string().optional(),
  /** Out of the default list: `archived` by the user or by age, or `removed` with its workspace. */
  shelf: z.enum(['archived', 'removed']).optional(),
  /** The keys of the latest calls that changed it, so that a repeated call changes nothing. */
  requestKeys: z.array(z.string()),
});
export type Task = Stored<typeof taskSchema>;

export const attemptSchema = z.object({
  task: z.string(),
  /** Counted from 1. */
  number: z.number(),
  startedAtMs: z.number(),
  endedAtMs: z.number().optional(),
  outcome: z.enum(['review', 'done', 'failed', 'cancelled']).optional(),
  detail: z.string().optional(),
});
export type Attempt = Stored<typeof attemptSchema>;

/** In these states a task goes on, or will, without being asked again. */
export const activeStates = ['queued', 'running', 'waiting'] as const satisfies TaskState[];

export const isActive = ({ status }: Task): boolean => activeStates.some((state) => state === status.state);

/** It has stopped with a worktree of its own, so whatever changes there is the user's part of its work. */
export const takesEdits = (task: Task): boolean =>
  ['review', 'failed', 'cancelled'].includes(task.status.state) && task.spec.isolation !== 'none';

/** A task that is queued again, or waiting, still shows its last check, and an edit outdates that too. */
export const needsRescans = (task: Task): boolean =>
  takesEdits(task) ||
  (['queued', 'waiting'].includes(task.status.state) && !!task.review.check && task.spec.isolation !== 'none');

/** Its check fails, and did so before the task had changed anything. */
export const failsOnBase = ({ spec, review }: Task): boolean =>
  review.check?.outcome === 'failed' && review.failsOnBase !== undefined && review.failsOnBase === spec.check?.command;

const MAX_CAVEATS = 20;

export const withCaveat = ({ caveats = [] }: Task, text: string): Pick<Task, 'caveats'> => ({
  caveats: [...new Set([...caveats, oneLine(text, 300)])].slice(-MAX_CAVEATS),
});

/** Its own caveats, and those of its workspace, which last as long as their causes. */
export function caveatsOf({ caveats = [], spec, status, shelf, workspace }: Task): readonly string[] | undefined {
  const toLand = status.state === 'review' && spec.isolation !== 'none';
  const nested = toLand ? taskReposOf(workspace).flatMap(({ row }) => row.editedNested ?? []) : [];
  const unsaved =
    nested.length > 0 && `It cannot land until its edits in ${nameFiles(nested, 3)} are committed and pushed there.`;
  const isUnbuilt = toLand && !shelf && workspace.inventory.length > 0 && !workspace.inventory.some(folderOf);
  const unbuilt = workspace.restoring
    ? 'It is being restored.'
    : isUnbuilt && 'Its worktree was not restored. Repair its workspace.';
  const all = [unbuilt, pointingBackCaveat(workspace), bulkyCaveat(workspace), unsaved, ...caveats].filter(
    (text) => typeof text === 'string',
  );
  return all.length > 0 ? all : undefined;
}

/** What the whole change does. A task that has changed nothing, or has no agent, has no description. */
export function descriptionOf({ description, summary, spec, review }: Task): Description | undefined {
  if (!review.diff?.files) return undefined;
  // Tasks that release 0.1.0 finished have only their last reply.
  const reply = spec.steps.at(-1)?.kind === 'prompt' ? plainText(summary ?? '').trim() : '';
  return description ?? (reply ? { body: reply } : undefined);
}

export function describedAs(task: Task): string | undefined {
  const description = descriptionOf(task);
  return description && (paragraphs(description.subject, description.body) || undefined);
}

/** A task with no steps is driven by the user, in its agent's terminal. */
export const isInteractive = ({ spec }: Task): boolean => spec.steps.length === 0;

/** Its processes are kept from the user's machine, so it may have been let do as it liked. */
export const isConfined = ({ spec, placement }: Task): boolean => !!(spec.sandbox ?? placement?.settings.kubernetes);

/** The conversation of the agent in charge. */
export const conversationOf = ({ agent, progress }: Task): Conversation | undefined =>
  progress?.conversations.find((each) => each.agent === agent.name && each.model === agent.model);

/** The follow-ups that are still to be done if the turn at hand is given up. */
export const owedFollowUps = ({ progress, followUps }: Pick<Task, 'progress' | 'followUps'>): readonly string[] =>
  progress?.turn?.followUp === undefined ? followUps : [progress.turn.followUp, ...followUps];

/** When the task's running time will be used up, if its clock is running. */
export function timeoutAtMs({ spec, progress }: Task): number | undefined {
  if (spec.timeoutMs === undefined || progress?.clock.sinceMs === undefined) return undefined;
  return progress.clock.sinceMs + spec.timeoutMs - progress.clock.spentMs;
}

/** What is decided about a task when it is queued. */
export type TaskSeed = Pick<
  Task,
  | 'id'
  | 'spec'
  | 'status'
  | 'batch'
  | 'after'
  | 'series'
  | 'candidate'
  | 'parent'
  | 'runNow'
  | 'agent'
  | 'fallbacks'
  | 'workspace'
  | 'warning'
  | 'scratch'
  | 'reviews'
  | 'placement'
>;

export const newTask = (seed: TaskSeed, createdAtMs: number): Task => ({
  ...seed,
  createdAtMs,
  stateSinceMs: Math.floor(createdAtMs),
  firstAgents: [seed.agent, ...seed.fallbacks],
  attempts: 0,
  followUps: [],
  grants: [],
  review: {},
  assumptions: [],
  usage: noUsage,
  requestKeys: [],
});

/** The same task as new, with nothing of what the original has done. */
export function copyOf({ spec, batch, after, firstAgents, workspace }: Task, id: string, status: Status): TaskSeed {
  const [agent, ...fallbacks] = firstAgents;
  return {
    id,
    spec: { ...spec, candidates: undefined },
    status,
    batch,
    after,
    agent,
    fallbacks,
    workspace: { repos: workspace.repos, inventory: [] },
  };
}
