import { DAY_MS, MINUTE_MS } from '../../base/time';

const STEPS_MS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080, 20_160].map(
  (minutes) => minutes * MINUTE_MS,
);
const MOST_TICKS = 5;

/** A few round local times within a range, and how far apart they are. */
export function axisOf(fromMs: number, toMs: number, zoneOffsetMinutes: number) {
  const stepMs = STEPS_MS.find((step) => (toMs - fromMs) / step < MOST_TICKS) ?? 30 * DAY_MS;
  const offsetMs = zoneOffsetMinutes * MINUTE_MS;
  const firstMs = Math.ceil((fromMs - offsetMs) / stepMs) * stepMs + offsetMs;
  const ticks = Array.from({ length: MOST_TICKS }, (_, index) => firstMs + index * stepMs).filter((at) => at <= toMs);
  return { stepMs, ticks: ticks.length > 0 ? ticks : [fromMs] };
}
