import type { ToolUse } from '../question/question';
import type { RespawnState } from '../respawn/state';
import type { Review } from '../review/review';
import type { Workspace } from '../workspace/workspace';
import type { Assignment, Conversation, Progress } from './progress';
import type { TaskSpec } from './spec';
import { noUsage, type Usage } from './usage';

export const taskStates = ['draft', 'queued', 'running', 'waiting', 'review', 'done', 'failed', 'cancelled'] as const;
export type TaskState = (typeof taskStates)[number];

export type QueueReason = 'slot' | 'task' | 'time' | 'backoff' | 'limit' | 'budget' | 'pause' | 'disk';
export type Phase = 'preparing' | 'step' | 'checking' | 'landing';
export type FailureReason = 'error' | 'check' | 'timeout' | 'budget' | 'stuck' | 'unfinished';

export type Status =
  | { readonly state: 'draft' | 'review' | 'done' | 'cancelled' }
  /** Why a task is queued is worked out from the whole queue. It stores only a time that it has to wait for. */
  | { readonly state: 'queued'; readonly notBefore?: { readonly atMs: number; readonly reason: 'time' | 'backoff' } }
  | { readonly state: 'running'; readonly phase: Phase }
  | { readonly state: 'waiting'; readonly reason: 'question' | 'interrupted' | 'paused' | 'idle' }
  | { readonly state: 'failed'; readonly reason: FailureReason; readonly detail: string };

export interface Task {
  readonly id: string;
  readonly spec: TaskSpec;
  /** The tasks queued by one call share its key, and its cap if it set one. */
  readonly batch: { readonly key: string; readonly concurrency?: number };
  /** The ids of the tasks that it follows. */
  readonly after: readonly string[];
  /** The first task of the schedule that this is a later firing of. */
  readonly series?: string;
  readonly createdAtMs: number;
  readonly status: Status;
  readonly stateSinceMs: number;
  /** The user asked for it to start whatever the caps say. */
  readonly runNow?: boolean;

  /** The agent in charge, which differs from the spec's after `auto` or a fallback, and who pays for it. */
  readonly agent: Assignment;
  /** The fallbacks that have not had the task yet. */
  readonly fallbacks: readonly Assignment[];
  /** The agent and the fallbacks that it was queued with. */
  readonly firstAgents: readonly [Assignment, ...Assignment[]];
  /** How many attempts have started. */
  readonly attempts: number;
  /** Absent until an attempt starts, and again when the next one is due. */
  readonly progress?: Progress;
  /** What ended the attempt before, to tell the next one. */
  readonly lastFailure?: string;
  /** Messages that wait for the agent to be idle. */
  readonly followUps: readonly string[];
  readonly respawn?: RespawnState;
  /** Tool uses that the user allowed for this task. */
  readonly grants: readonly ToolUse[];

  readonly workspace: Workspace;
  readonly review: Review;
  /** The agent's final message, or the last command's output. */
  readonly summary?: string;
  /** What the agent decided by itself because nobody answered. */
  readonly assumptions: readonly string[];
  readonly warning?: string;
  readonly usage: Usage;
  /** Out of the default list: `archived` by the user or by age, or `removed` with its workspace. */
  readonly shelf?: 'archived' | 'removed';
  /** The keys of the latest calls that changed it, so that a repeated call changes nothing. */
  readonly requestKeys: readonly string[];
}

export interface Attempt {
  readonly task: string;
  /** Counted from 1. */
  readonly number: number;
  readonly startedAtMs: number;
  readonly endedAtMs?: number;
  readonly outcome?: 'review' | 'done' | 'failed' | 'cancelled';
  readonly detail?: string;
}

/** In these states a task goes on, or will, without being asked again. */
export const activeStates = ['queued', 'running', 'waiting'] as const satisfies TaskState[];

export const isActive = ({ status }: Task): boolean => activeStates.some((state) => state === status.state);

/** A task with no steps is driven by the user, in its agent's terminal. */
export const isInteractive = ({ spec }: Task): boolean => spec.steps.length === 0;

/** The conversation of the agent in charge. */
export const conversationOf = ({ agent, progress }: Task): Conversation | undefined =>
  progress?.conversations.find((each) => each.agent === agent.name && each.model === agent.model);

/** The follow-ups that are still to be done if the turn at hand is given up. */
export const owedFollowUps = ({ progress, followUps }: Task): readonly string[] =>
  progress?.turn?.followUp === undefined ? followUps : [progress.turn.followUp, ...followUps];

/** When the task's running time will be used up, if its clock is running. */
export function timeoutAtMs({ spec, progress }: Task): number | undefined {
  if (spec.timeoutMs === undefined || progress?.clock.sinceMs === undefined) return undefined;
  return progress.clock.sinceMs + spec.timeoutMs - progress.clock.spentMs;
}

/** What is decided about a task when it is queued. */
export type TaskSeed = Pick<
  Task,
  'id' | 'spec' | 'status' | 'batch' | 'after' | 'series' | 'runNow' | 'agent' | 'fallbacks' | 'workspace' | 'warning'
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
  return { id, spec, status, batch, after, agent, fallbacks, workspace: { repos: workspace.repos, inventory: [] } };
}
