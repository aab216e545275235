const clock = new Intl.DateTimeFormat(undefined, { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });
const day = new Intl.DateTimeFormat(undefined, { weekday: 'short', month: 'short', day: 'numeric' });

export const formatClock = (atMs: number): string => clock.format(atMs);

export const formatDay = (atMs: number): string => day.format(atMs);

export const formatMoment = (atMs: number): string => `${formatDay(atMs)}, ${formatClock(atMs)}`;
