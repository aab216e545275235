import { dayOf } from '../../base/time';
import type { Change } from './change';
import { stored, type Values } from './values';

/** Dollars spent on a day, by agent. */
export const spentOn = (values: Values, day: string): Record<string, number> => values.get(stored.spent(day)) ?? {};

export const spentToday = (values: Values, nowMs: number): number =>
  Object.values(spentOn(values, dayOf(nowMs))).reduce((sum, amount) => sum + amount, 0);

/** The change that adds to today's spending. */
export function spending(values: Values, nowMs: number, agent: string, amountUsd: number): Change {
  if (amountUsd <= 0) return {};
  const day = dayOf(nowMs);
  const spent = spentOn(values, day);
  return { values: stored.spent(day).set({ ...spent, [agent]: (spent[agent] ?? 0) + amountUsd }) };
}
