import { MINUTE_MS } from '../../base/time';
import type { Change } from './change';
import type { Ledger } from './ledger';

/** A day on this machine's calendar, as `2026-03-09`. */
export function dayOf(atMs: number): string {
  const date = new Date(atMs);
  return new Date(atMs - date.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 10);
}

const keyOf = (day: string): string => `spent:${day}`;

/** Dollars spent on a day, by agent. */
export const spentOn = (ledger: Ledger, day: string): Readonly<Record<string, number>> =>
  (ledger.store.value(keyOf(day)) ?? {}) as Record<string, number>;

export const spentToday = (ledger: Ledger): number =>
  Object.values(spentOn(ledger, dayOf(Date.now()))).reduce((sum, amount) => sum + amount, 0);

/** The values that add to today's spending. */
export function spending(ledger: Ledger, agent: string, amountUsd: number): Change['values'] {
  if (amountUsd <= 0) return {};
  const day = dayOf(Date.now());
  const spent = spentOn(ledger, day);
  return { [keyOf(day)]: { ...spent, [agent]: (spent[agent] ?? 0) + amountUsd } };
}
