import * as z from 'zod';
import type { Settings } from '../settings';
import type { Stored } from '../stored';

export const usageSchema = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  /** Absent when nothing says what the tokens cost. */
  costUsd: z.number().optional(),
  /** `reported` by the CLI; the API `equivalent` of a subscription's use; or `priced` from the user's own table. */
  costBasis: z.enum(['reported', 'equivalent', 'priced']).optional(),
  /** The model that the CLI last named. */
  model: z.string().optional(),
});
export type Usage = Stored<typeof usageSchema>;

export const noUsage: Usage = { inputTokens: 0, outputTokens: 0 };

/** The total after one session's usage has grown from `before` to `after`. */
export function grown(total: Usage, before: Usage, after: Usage): Usage {
  const add = (field: 'inputTokens' | 'outputTokens' | 'costUsd') =>
    (total[field] ?? 0) + Math.max(0, (after[field] ?? 0) - (before[field] ?? 0));
  const known = (total.costUsd ?? after.costUsd) !== undefined;
  return {
    inputTokens: add('inputTokens'),
    outputTokens: add('outputTokens'),
    costUsd: known ? add('costUsd') : undefined,
    // A total is only as certain as its least certain part.
    costBasis: total.costBasis === 'reported' ? (after.costBasis ?? 'reported') : (total.costBasis ?? after.costBasis),
    model: after.model ?? total.model,
  };
}

/** The user's price for a model, or else for its agent, in dollars for a million tokens. */
export function priceOf(prices: Settings['prices'], ...names: (string | undefined)[]) {
  const name = names.find((each) => each !== undefined && Object.hasOwn(prices, each));
  return name === undefined ? undefined : prices[name];
}

/** Gives a cost to tokens that the CLI put no figure on. */
export function priced(usage: Usage, price: Settings['prices'][string] | undefined): Usage {
  if (usage.costUsd !== undefined || !price) return usage;
  const costUsd = (usage.inputTokens * price.input + usage.outputTokens * price.output) / 1_000_000;
  return { ...usage, costUsd, costBasis: 'priced' };
}
