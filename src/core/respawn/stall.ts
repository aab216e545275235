import * as z from 'zod';
import type { Stored } from '../stored';

/** Time without progress. It runs on across turns and cycles, and only a change in the trees starts it afresh. */
export const stallSchema = z.object({
  sinceMs: z.number(),
  tree: z.string().optional(),
  warned: z.boolean(),
  recoveries: z.number(),
});
export type Stall = Stored<typeof stallSchema>;

export const MAX_RECOVERIES = 3;

export const afresh = (stall: Stall, nowMs: number): Stall => ({ ...stall, sinceMs: nowMs, warned: false });

export const observe = (stall: Stall, tree: string | undefined, nowMs: number): Stall =>
  tree === undefined || tree === stall.tree ? stall : { ...afresh(stall, nowMs), tree };

/** When the warning is due, or after the warning, the recovery. */
export const stallDueMs = ({ sinceMs, warned }: Stall, stuckAfterMs: number): number =>
  sinceMs + (warned ? stuckAfterMs : stuckAfterMs / 2);
