// Executors as the user describes them, and which of them a task is on.
import * as z from 'zod';
import type { Environment } from '../../base/environment';
import { DAY_MS, formatClock, HOUR_MS, MINUTE_MS } from '../../base/time';
import type { Stored } from '../stored';

const UNIT_MS: Readonly<Record<string, number>> = { s: 1000, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS };

/** It goes on a command line, where it must not pass for an option. */
const word = z.string().regex(/^[^\s-]\S*$/, 'must be one word that does not start with "-"');

const kubernetesSchema = z.strictObject({
  image: word,
  context: z.string().min(1).optional(),
  namespace: word.optional(),
  /** Merged into the pod's spec. */
  pod: z.record(z.string(), z.unknown()).optional(),
});

const executorFields = z.strictObject({
  ssh: word.optional(),
  /** Where Drover works on that host. */
  folder: z.string().min(1).optional(),
  kubernetes: kubernetesSchema.optional(),
  /** The user's word that a policy limits what the pods can reach. */
  networkRestricted: z.boolean().optional(),
  /** How long a pod lasts with no engine. */
  keep: z
    .string()
    .regex(/^[1-9]\d{0,5}[smhd]$/, 'must be a duration such as 12h or 7d')
    .optional(),
  concurrency: z.int().min(1).default(4),
  /** Its tasks run under bubblewrap there. */
  sandbox: z.boolean().default(false),
  /** The names of the submitter's variables that are sent. */
  env: z.array(z.string()).default([]),
});
export type ExecutorSettings = Stored<typeof executorFields>;

export const executorSchema = executorFields
  .refine(({ ssh, kubernetes }) => !ssh !== !kubernetes, 'needs either "ssh" or "kubernetes"')
  .refine(({ ssh, folder }) => ssh ?? folder === undefined, '"folder" is for an SSH host')
  .refine(
    ({ kubernetes, keep, networkRestricted }) => kubernetes ?? (keep ?? networkRestricted) === undefined,
    '"keep" and "networkRestricted" are for Kubernetes',
  );

export const keepMs = ({ keep = '7d' }: ExecutorSettings): number => parseInt(keep) * (UNIT_MS[keep.slice(-1)] ?? 0);

const outOfReachSchema = z.object({ sinceMs: z.number(), reason: z.string() });
export type OutOfReach = Stored<typeof outOfReachSchema>;

export const placementSchema = z.object({
  executor: z.string(),
  /** As they were when the task last started, so that it can be followed and cleaned up whatever becomes of them. */
  settings: executorFields,
  /** Why the executor could not take it. Until one has, it may go to any of those that it names. */
  refusal: z.string().optional(),
  /** When the first of the refusals in a row came. */
  refusedAtMs: z.number().optional(),
  outOfReach: outOfReachSchema.optional(),
  /** The user has cancelled it, and its processes have yet to be ended. */
  cancelling: z.boolean().optional(),
});
export type Placement = Stored<typeof placementSchema>;

/** Those of a task's executors that the settings have, in its order. */
export const placementsOf = (
  { executor: names = [] }: { readonly executor?: readonly string[] },
  executors: Readonly<Record<string, ExecutorSettings>>,
): Placement[] =>
  names.flatMap((executor) => {
    const settings = Object.hasOwn(executors, executor) ? executors[executor] : undefined;
    return settings ? [{ executor, settings }] : [];
  });

const DROVERS_OWN = /^DROVER_(TASK|CHECKOUT|PORT|PORT_LAST)$/;

/** Those of a task's variables that leave this machine. `own` is the task's `env`. */
export const sentVariables = (all: Environment, { env: named }: ExecutorSettings, own: Environment): Environment =>
  Object.fromEntries(
    Object.entries(all).filter(([name]) => DROVERS_OWN.test(name) || named.includes(name) || Object.hasOwn(own, name)),
  );

/** A login that is an executor's own is another account on each. A key that is sent along is the same on all. */
export const accountOn = (account: string, executor: string): string => account.replace(/@.*/s, () => `@${executor}`);

export const outOfReachText = (executor: string, { sinceMs, reason }: OutOfReach): string =>
  `${executor} has been out of reach since ${formatClock(sinceMs)} (${reason.replace(/\.$/, '')}).`;
