export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** The first format takes tens of milliseconds to make, so none is made until it is needed. */
function formatter(options: Intl.DateTimeFormatOptions): (atMs: number) => string {
  let format: Intl.DateTimeFormat | undefined;
  return (atMs) => (format ??= new Intl.DateTimeFormat(undefined, options)).format(atMs);
}

export const formatClock = formatter({ hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });

export const formatDay = formatter({ weekday: 'short', month: 'short', day: 'numeric' });

export const formatMoment = (atMs: number): string => `${formatDay(atMs)}, ${formatClock(atMs)}`;

/** A day on this machine's calendar, as `2026-03-09`. */
export function dayOf(atMs: number): string {
  const date = new Date(atMs);
  return new Date(atMs - date.getTimezoneOffset() * MINUTE_MS).toISOString().slice(0, 10);
}
