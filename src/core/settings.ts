import * as z from 'zod';
import { executorSchema } from './task/placement';
import { landStrategies } from './task/spec';

const pattern = z.string().refine(isPattern, 'is not a regular expression');

function isPattern(source: string): boolean {
  try {
    return Boolean(new RegExp(source, 'mu'));
  } catch {
    return false;
  }
}

/** Another CLI, or a built-in one with its own path, account or model. */
const profileSchema = z.strictObject({
  extends: z.string().optional(),
  protocol: z.enum(['terminal', 'acp']).optional(),
  command: z.string().min(1).optional(),
  /** `{prompt}`, `{promptFile}` and `{model}` are filled in. */
  args: z.array(z.string()).default([]),
  env: z.record(z.string(), z.string()).default({}),
  model: z.string().optional(),
  patterns: z
    .strictObject({
      ready: pattern,
      working: pattern,
      permission: pattern,
      plan: pattern,
      limit: pattern,
      error: pattern,
    })
    .partial()
    .default({}),
  clear: z.string().optional(),
  init: z.string().optional(),
  /** These are for ACP alone. */
  mode: z.string().min(1).optional(),
  silenceMinutes: z.number().positive().optional(),
  commandInTitle: z.boolean().optional(),
});
export type Profile = z.output<typeof profileSchema>;

const perMillionTokens = z.number().nonnegative();

/** Machine settings. Each is a VS Code setting under `drover.`; the engine remembers them for runs with no window. */
export const settingsSchema = z.strictObject({
  concurrency: z.int().min(1).default(4),
  agentConcurrency: z.record(z.string(), z.int().min(1)).default({}),
  maxLiveAgents: z.int().min(1).default(12),
  idleAgentMinutes: z.number().positive().default(3),
  noProgressMinutes: z.number().positive().default(20),
  backgroundMinutes: z.number().positive().default(10),
  defaultAgent: z.string().min(1).default('claude'),
  /** By agent name: where its program is, when PATH does not find it. */
  agentPaths: z.record(z.string(), z.string()).default({}),
  profiles: z.record(z.string(), profileSchema).default({}),
  executors: z.record(z.string(), executorSchema).default({}),
  /** 0 means none. */
  dailyBudget: z.number().nonnegative().default(0),
  /** By model or agent name. */
  prices: z.record(z.string(), z.strictObject({ input: perMillionTokens, output: perMillionTokens })).default({}),
  resumeAfterLimit: z.boolean().default(true),
  planDelaySeconds: z.number().nonnegative().default(10),
  judge: z.boolean().default(true),
  /** The agent and model that judge, pick, elaborate and validate. Empty means the default. */
  adviserAgent: z.string().default(''),
  adviserModel: z.string().default(''),
  branchPrefix: z.string().default('drover/'),
  landStrategy: z.enum(landStrategies).default('squash'),
  pushAfterLanding: z.boolean().default(false),
  logSessionMegabytes: z.number().positive().default(200),
  logTotalMegabytes: z.number().positive().default(2000),
  logDays: z.number().positive().default(30),
  archiveAfterDays: z.number().positive().default(7),
  keepAwake: z.boolean().default(true),
  webhookUrl: z.union([z.literal(''), z.url({ protocol: /^https?$/ })]).default(''),
  webhookFormat: z.enum(['json', 'ntfy', 'slack']).default('json'),
  webhookAnswers: z.enum(['off', 'questions', 'all']).default('off'),
  upstream: z.enum(['warn', 'start', 'off']).default('warn'),
  pullRequestSeconds: z.number().min(1).default(60),
  /** The logins of bots whose comments may reach an agent. */
  trustedReviewers: z.array(z.string()).default([]),
  mcpStartsTasks: z.boolean().default(false),
});
export type Settings = z.output<typeof settingsSchema>;
