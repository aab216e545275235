import type { Environment } from '../../base/environment';
import type { RespawnOptions } from '../respawn/options';

export const priorities = ['low', 'normal', 'high', 'urgent'] as const;
export type Priority = (typeof priorities)[number];

export const permissionModes = ['ask', 'edits', 'plan', 'auto', 'bypass'] as const;
export type PermissionMode = (typeof permissionModes)[number];

export const landStrategies = ['squash', 'merge', 'rebase'] as const;
export type LandStrategy = (typeof landStrategies)[number];

export type Step = { readonly name?: string } & (
  | { readonly kind: 'prompt'; readonly text: string; readonly agent?: string; readonly model?: string }
  /** A `run: {script: NAME}` has been replaced by that script's command. */
  | { readonly kind: 'run'; readonly command: string }
  | {
      readonly kind: 'mcp';
      readonly server: string;
      readonly tool: string;
      readonly args: Readonly<Record<string, unknown>>;
    }
);

export interface RetryPolicy {
  /** Counts the first attempt. */
  readonly attempts: number;
  readonly delayMs: number;
  readonly backoff: 'fixed' | 'linear' | 'exponential';
}

export interface QuestionPolicy {
  readonly afterMs: number;
  readonly then: 'wait' | 'deny' | 'skip' | 'fail' | 'decide';
}

export type Schedule =
  | { readonly kind: 'cron'; readonly expression: string; readonly zone?: string }
  | { readonly kind: 'once'; readonly atMs: number };

/** What a step does: its prompt, its command or its tool. */
export const stepText = (step: Step): string =>
  step.kind === 'prompt' ? step.text : step.kind === 'run' ? step.command : `${step.server}.${step.tool}`;

/** What the user asked for, with every default filled in. Running a task never changes it. */
export interface TaskSpec {
  readonly title: string;
  /** None for an interactive session. */
  readonly steps: readonly Step[];
  readonly continueOnFailure: boolean;
  readonly check?: { readonly command: string; readonly repairs: number };

  /** A built-in agent, a profile or `auto`. */
  readonly agent: string;
  readonly model?: string;
  readonly fallback: readonly string[];
  readonly permissions: PermissionMode;
  readonly plans: 'ask' | 'accept';
  readonly context: readonly string[];
  readonly instructions?: string;
  readonly allowTools: readonly string[];
  readonly denyTools: readonly string[];
  readonly args: readonly string[];

  readonly priority: Priority;
  readonly retry?: RetryPolicy;
  readonly timeoutMs?: number;
  readonly budgetUsd?: number;
  readonly schedule?: Schedule;
  readonly questions?: QuestionPolicy;
  readonly respawn?: RespawnOptions;

  readonly base?: string;
  /** As written: absolute, or relative to the folder that the task is queued in. None means that folder. */
  readonly repos: readonly { readonly path: string; readonly base?: string }[];
  readonly isolation: 'worktree' | 'none';
  readonly land: { readonly when: 'manual' | 'auto'; readonly strategy?: LandStrategy; readonly push?: boolean };
}

export type McpServer =
  | { readonly command: string; readonly args: readonly string[]; readonly env: Environment }
  | { readonly url: string; readonly headers: Readonly<Record<string, string>> };

/** How a repository's worktrees are made ready, from its `.drover/config.yaml`. */
export interface RepoSettings {
  readonly setup?: string;
  readonly teardown?: string;
  readonly copy: readonly string[];
  readonly scripts: Readonly<Record<string, string>>;
}
