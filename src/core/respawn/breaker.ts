// Progress is what Drover measures itself: the trees and the check's output. Nothing that the agent says counts.
import * as z from 'zod';
import { plainText } from '../../base/text';
import type { Stored } from '../stored';

export const breakerSchema = z.object({
  /** The trees met lately. Going back to one of them is not progress. */
  seen: z.array(z.string()),
  /** Cycles in a row without progress. */
  stale: z.number(),
  /** The latest failure's signature, and how many cycles in a row have ended in it. */
  failure: z.object({ signature: z.string(), repeats: z.number() }).optional(),
});
export type Breaker = Stored<typeof breakerSchema>;

const HALF_OPEN_AFTER_STALE = 2;
const OPEN_AFTER_STALE = 3;
const OPEN_AFTER_REPEATS = 5;
const REMEMBERED = 24;

export const newBreaker = (tree: string | undefined): Breaker => ({ seen: tree ? [tree] : [], stale: 0 });

/** Takes a tree as known, so that reaching it is not progress. */
export const discount = (breaker: Breaker, tree: string): Breaker => ({
  ...breaker,
  seen: [...breaker.seen.filter((each) => each !== tree), tree].slice(-REMEMBERED),
});

/** Takes in a cycle's result. `failure` is the output of its failed check, or else the error that ended its turn. */
export function measure(breaker: Breaker, tree: string, failure: string | undefined): Breaker {
  const signature = failure === undefined ? undefined : signatureOf(failure);
  const repeats = breaker.failure && breaker.failure.signature === signature ? breaker.failure.repeats + 1 : 1;
  return {
    seen: discount(breaker, tree).seen,
    stale: breaker.seen.includes(tree) ? breaker.stale + 1 : 0,
    failure: signature === undefined ? undefined : { signature, repeats },
  };
}

export function positionOf({ stale, failure }: Breaker): 'closed' | 'half-open' | 'open' {
  if (stale >= OPEN_AFTER_STALE || (failure?.repeats ?? 0) >= OPEN_AFTER_REPEATS) return 'open';
  return stale >= HALF_OPEN_AFTER_STALE ? 'half-open' : 'closed';
}

export const whyOpen = ({ stale }: Breaker): string =>
  stale >= OPEN_AFTER_STALE
    ? `${stale} cycles in a row have made no progress`
    : `${OPEN_AFTER_REPEATS} cycles in a row have ended in the same failure`;

/** The user said to go on. Without progress it gets one more cycle; a repeated failure is counted afresh. */
export const reclose = ({ seen, stale }: Breaker): Breaker => ({ seen, stale: Math.min(stale, HALF_OPEN_AFTER_STALE) });

/** What differs between two runs of the same failing check: times, durations, addresses, ids and temporary paths. */
const INCIDENTAL = new RegExp(
  [
    String.raw`\d{4}-\d\d-\d\d[t ]?|\d\d?[:_]\d\d[:_]\d\d(?:[.,_]\d+)?`,
    String.raw`\b\d+(?:[.,]\d+)? ?(?:[nµum]?s|secs?|seconds?|m|min|minutes?)\b`,
    String.raw`\b(?:duration(?:_ms)?|elapsed|time|seed|pid|port|node|localhost|127\.0\.0\.1)\W{1,3}[\d.]+`,
    String.raw`\b0x[\da-f]+|\b[\da-f]{8}[\da-f-]*\b`,
    String.raw`(?:/tmp|/var/folders|\\temp)[/\\]\S+`,
  ].join('|'),
  'g',
);

/** Lines are sorted, since tests that run side by side report in any order. Counts are kept: fewer failures is news. */
function signatureOf(output: string): string {
  const lines = plainText(output).toLowerCase().replace(INCIDENTAL, '').split('\n');
  // The first line of an output that was cut to its end starts wherever the cut fell.
  const whole = lines.slice(output.startsWith('…') ? 1 : 0).map((line) => line.replace(/[\s()[\]]+/g, ''));
  let hash = 0;
  for (const character of whole.filter(Boolean).sort().join('\n'))
    hash = (Math.imul(hash, 31) + character.charCodeAt(0)) | 0;
  return hash.toString(36);
}

/** Time without progress. It is counted across turns and cycles, and is reset when the files change. */
export const stallSchema = z.object({
  sinceMs: z.number(),
  tree: z.string().optional(),
  warned: z.boolean(),
  recoveries: z.number(),
});
export type Stall = Stored<typeof stallSchema>;

export const MAX_RECOVERIES = 3;

export const resetStall = (stall: Stall, nowMs: number): Stall => ({ ...stall, sinceMs: nowMs, warned: false });

export const resetStallIfChanged = (stall: Stall, tree: string | undefined, nowMs: number): Stall =>
  tree === undefined || tree === stall.tree ? stall : { ...resetStall(stall, nowMs), tree };

/** When the warning is due, or after the warning, the recovery. */
export const stallDueMs = ({ sinceMs, warned }: Stall, stuckAfterMs: number): number =>
  sinceMs + (warned ? stuckAfterMs : stuckAfterMs / 2);
