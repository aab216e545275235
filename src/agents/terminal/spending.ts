import * as z from 'zod';
import { noUsage, usageSchema, type Usage } from '../../core/task/usage';

/** A CLI starts new counters at every clear. Only recent ones still move, so older ones are added up and dropped. */
const MAX_COUNTERS = 32;

/** One running total, with what it stood at `before` this session. */
const counterSchema = z.object({ name: z.string(), before: usageSchema, total: usageSchema });
type Counter = z.output<typeof counterSchema>;

/** `settled` is the sum of the counters that have been dropped. */
export const spendingSchema = z.object({ settled: usageSchema, counters: z.array(counterSchema) });
type Spending = z.output<typeof spendingSchema>;

export const noSpending: Spending = { settled: noUsage, counters: [] };

/** Takes a counter's running total. An `inherited` one was spent before this session. */
export function withTotal(spending: Spending, name: string, total: Usage, inherited: boolean): Spending {
  const known = spending.counters.find((counter) => counter.name === name);
  // Reports can overtake each other, and a total never falls.
  if (known && size(total) < size(known.total)) return spending;
  const counter = { name, before: inherited ? total : (known?.before ?? noUsage), total };
  const counters = [...spending.counters.filter((other) => other !== known), counter];
  const settled = counters.splice(0, counters.length - MAX_COUNTERS).reduce(add, spending.settled);
  return { settled, counters };
}

export const spent = ({ settled, counters }: Spending): Usage => counters.reduce(add, settled);

const size = (usage: Usage): number => usage.inputTokens + usage.outputTokens + (usage.costUsd ?? 0);

const add = (sum: Usage, { before, total }: Counter): Usage => ({
  ...sum,
  inputTokens: sum.inputTokens + total.inputTokens - before.inputTokens,
  outputTokens: sum.outputTokens + total.outputTokens - before.outputTokens,
  ...(total.model === undefined ? {} : { model: total.model }),
  ...(total.costUsd === undefined
    ? {}
    : { costUsd: (sum.costUsd ?? 0) + total.costUsd - (before.costUsd ?? 0), costBasis: total.costBasis }),
});
