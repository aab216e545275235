import { MINUTE_MS } from '../../base/time';
import { stallDueMs } from './breaker';
import type { RespawnPhase, RespawnState } from './state';

/** How long each step may take before its fallback. A confirmation normally comes in a fraction of that. */
const stepLimitsMs = {
  /** A note is one answer, but a slow model may first look round. */
  updating: 10 * MINUTE_MS,
  /** A clear involves no model. */
  clearing: MINUTE_MS,
  compacting: 10 * MINUTE_MS,
  /** Init reads much of the repository. */
  initialising: 15 * MINUTE_MS,
  /** Only until the prompt is taken, which may need a new process. */
  kickstarting: 2 * MINUTE_MS,
} satisfies Partial<Record<RespawnPhase, number>>;

/** When a deadline passes during a dialog, a retry or the user's typing, it is looked at again this much later. */
export const LOOK_AGAIN_MS = 30_000;

const hasLimit = (phase: RespawnPhase): phase is keyof typeof stepLimitsMs => phase in stepLimitsMs;

/** The attempt's running time at which the machine needs a `tick`, if it needs one. */
export function nextTickMs(state: RespawnState): number | undefined {
  const { phase, options, stall, actionSinceMs, lookAgainMs = 0, offsetMs } = state;
  const after = (dueMs: number) => offsetMs + Math.max(lookAgainMs, Math.min(dueMs, options.durationMs));
  if (phase === 'watching') return after(stallDueMs(stall, options.stuckAfterMs));
  return hasLimit(phase) ? after(actionSinceMs + stepLimitsMs[phase]) : undefined;
}
