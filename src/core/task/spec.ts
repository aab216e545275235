import * as z from 'zod';
import { respawnOptionsSchema } from '../respawn/options';
import type { Stored } from '../stored';

export const priorities = ['low', 'normal', 'high', 'urgent'] as const;
export type Priority = (typeof priorities)[number];

export const permissionModes = ['ask', 'edits', 'plan', 'auto', 'bypass'] as const;
export type PermissionMode = (typeof permissionModes)[number];

export const landStrategies = ['squash', 'merge', 'rebase'] as const;
export type LandStrategy = (typeof landStrategies)[number];

const stepSchema = z.discriminatedUnion('kind', [
  z.object({
    name: z.string().optional(),
    kind: z.literal('prompt'),
    text: z.string(),
    agent: z.string().optional(),
    model: z.string().optional(),
  }),
  /** A `run: {script: NAME}` has been replaced by that script's command. */
  z.object({
    name: z.string().optional(),
    kind: z.literal('run'),
    command: z.string(),
  }),
  z.object({
    name: z.string().optional(),
    kind: z.literal('mcp'),
    server: z.string(),
    tool: z.string(),
    args: z.record(z.string(), z.unknown()),
  }),
]);
export type Step = Stored<typeof stepSchema>;

const retryPolicySchema = z.object({
  /** Counts the first attempt. */
  attempts: z.number(),
  delayMs: z.number(),
  backoff: z.enum(['fixed', 'linear', 'exponential']),
});
export type RetryPolicy = Stored<typeof retryPolicySchema>;

const questionPolicySchema = z.object({
  afterMs: z.number(),
  then: z.enum(['wait', 'deny', 'skip', 'fail', 'decide']),
});

const scheduleSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('cron'), expression: z.string(), zone: z.string().optional() }),
  z.object({ kind: z.literal('once'), atMs: z.number() }),
]);
export type Schedule = Stored<typeof scheduleSchema>;

/** What a sandboxed task may use beyond the defaults. */
const sandboxSchema = z.object({
  network: z.array(z.string()),
  /** As written: absolute, from `~`, or from the top of the checkout. */
  read: z.array(z.string()),
  write: z.array(z.string()),
  /** Names of the submitter's variables. */
  env: z.array(z.string()),
});
export type SandboxSpec = Stored<typeof sandboxSchema>;

const issueSchema = z.object({
  /** A number or an address. The other fields are added when the issue is read. */
  written: z.string(),
  url: z.string().optional(),
  /** What names it in a pull request of the task's first repository. */
  reference: z.string().optional(),
  /** Its author is not known to have write access. */
  untrusted: z.boolean().optional(),
  /** How much of the first prompt is the user's own. The quoted issue follows. */
  ownChars: z.number().optional(),
});
export type Issue = Stored<typeof issueSchema>;

const reviewerSchema = z.object({
  agent: z.string(),
  model: z.string().optional(),
  /** How often its serious findings go back to the author unasked. */
  rounds: z.number(),
  instructions: z.string().optional(),
});
export type Reviewer = Stored<typeof reviewerSchema>;

/** What a step does: its prompt, its command or its tool. */
export const stepText = (step: Step): string =>
  step.kind === 'prompt' ? step.text : step.kind === 'run' ? step.command : `${step.server}.${step.tool}`;

/** What the user asked for, with every default filled in. Running a task never changes it. */
export const taskSpecSchema = z.object({
  title: z.string(),
  /** None for an interactive session. */
  steps: z.array(stepSchema),
  issue: issueSchema.optional(),
  continueOnFailure: z.boolean(),
  check: z.object({ command: z.string(), repairs: z.number() }).optional(),
  reviewer: reviewerSchema.optional(),

  /** A built-in agent, a profile or `auto`. */
  agent: z.string(),
  model: z.string().optional(),
  /** The agent of each of its candidates. Each is a task, which has its own as `agent` and `model`. */
  candidates: z.array(z.object({ agent: z.string(), model: z.string().optional() })).optional(),
  /** How many further tasks its agent may queue. */
  delegate: z.number().optional(),
  fallback: z.array(z.string()),
  permissions: z.enum(permissionModes),
  sandbox: sandboxSchema.optional(),
  /** The executors that it may run on. With none it runs on this machine. */
  executor: z.array(z.string()).optional(),
  plans: z.enum(['ask', 'accept']),
  context: z.array(z.string()),
  instructions: z.string().optional(),
  /** Command prefixes that need no permission. */
  allow: z.array(z.string()).optional(),
  allowTools: z.array(z.string()),
  denyTools: z.array(z.string()),
  args: z.array(z.string()),

  priority: z.enum(priorities),
  retry: retryPolicySchema.optional(),
  timeoutMs: z.number().optional(),
  budgetUsd: z.number().optional(),
  schedule: scheduleSchema.optional(),
  questions: questionPolicySchema.optional(),
  respawn: respawnOptionsSchema.optional(),

  base: z.string().optional(),
  /** As written: absolute, or relative to the folder that the task is queued in. None means that folder. */
  repos: z.array(z.object({ path: z.string(), base: z.string().optional() })),
  /** Where the steps and the check run: from the top of the first repository, with forward slashes. */
  cwd: z.string().optional(),
  isolation: z.enum(['worktree', 'none']),
  land: z.object({
    when: z.enum(['manual', 'auto']),
    strategy: z.enum(landStrategies).optional(),
    push: z.boolean().optional(),
  }),
  /** Its pull request is opened, and kept going, with nobody there. */
  pr: z.object({ draft: z.boolean(), rounds: z.number(), merge: z.boolean() }).optional(),
});
export type TaskSpec = Stored<typeof taskSpecSchema>;

const mcpServerSchema = z.union([
  z.object({ command: z.string(), args: z.array(z.string()), env: z.record(z.string(), z.string()) }),
  z.object({ url: z.string(), headers: z.record(z.string(), z.string()) }),
]);
export type McpServer = Stored<typeof mcpServerSchema>;

/** What a task needs to run that may hold secrets. It is kept in a file of its own, outside the database. */
export const privateSchema = z.strictObject({
  /** The submitter's. It is dropped once the task cannot run again. */
  environment: z.record(z.string(), z.string()).optional(),
  /** That of whoever last asked for its pull request. Only `gh` and git get it, and it is dropped with the other. */
  forgeEnvironment: z.record(z.string(), z.string()).optional(),
  /** The task's own `env`. */
  env: z.record(z.string(), z.string()),
  mcpServers: z.record(z.string(), mcpServerSchema),
});
export type Private = Stored<typeof privateSchema>;

/** What a command with `inputs` makes is kept for later worktrees. */
const setupEntrySchema = z.object({ run: z.string(), inputs: z.array(z.string()).optional() });
export type SetupEntry = Stored<typeof setupEntrySchema>;

/** How a repository's worktrees are made ready, from its `.drover/config.yaml`. */
export const repoSettingsSchema = z.object({
  setup: z.string().optional(),
  /** The same in parts, if any part has `inputs`. */
  setupEntries: z.array(setupEntrySchema).optional(),
  teardown: z.string().optional(),
  copy: z.array(z.string()),
  scripts: z.record(z.string(), z.string()),
});
export type RepoSettings = Stored<typeof repoSettingsSchema>;
