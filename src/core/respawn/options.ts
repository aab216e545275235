import * as z from 'zod';
import { HOUR_MS, MINUTE_MS } from '../../base/time';
import type { Stored } from '../stored';

export const respawnOptionsSchema = z.object({
  maxCycles: z.number(),
  /** Time at a usage limit, paused, queued or waiting for the user does not count. */
  durationMs: z.number(),
  /** `phrase`: the completion phrase and a passing check end the job. `check`: a passing check alone does. */
  until: z.enum(['phrase', 'check']),
  phrase: z.string(),
  /** Each step of a cycle is on, off, or on with the user's own prompt. */
  update: z.union([z.boolean(), z.string()]),
  clear: z.boolean(),
  init: z.union([z.boolean(), z.string()]),
  kickstart: z.union([z.boolean(), z.string()]),
  /** The context use from which a cycle clears, and from which one that does not clear compacts. */
  clearAbovePercent: z.number(),
  compactAbovePercent: z.number(),
  /** How long a turn may go on without progress before it is interrupted. The warning comes at half of it. */
  stuckAfterMs: z.number(),
});
export type RespawnOptions = Stored<typeof respawnOptionsSchema>;

interface Preset {
  readonly options: RespawnOptions;
  /** What it implies for a task that does not say otherwise. */
  readonly plans?: 'accept';
  readonly questions?: { readonly afterMs: number; readonly then: 'decide' };
}

const common = {
  until: 'phrase',
  phrase: 'DROVER_TASK_COMPLETE',
  update: true,
  clear: true,
  init: true,
  kickstart: true,
  clearAbovePercent: 30,
  compactAbovePercent: 70,
  stuckAfterMs: 40 * MINUTE_MS,
} as const;

export const presetNames = ['default', 'overnight'] as const;

export const presets: Readonly<Record<(typeof presetNames)[number], Preset>> = {
  default: { options: { ...common, maxCycles: 10, durationMs: 2 * HOUR_MS } },
  overnight: {
    options: { ...common, maxCycles: 100, durationMs: 10 * HOUR_MS },
    plans: 'accept',
    questions: { afterMs: 10 * MINUTE_MS, then: 'decide' },
  },
};
