import type { TimelineEntry } from '../timeline';
import type { Span } from './report';

/** A chart is about this many pixels wide at most, so finer detail could not be seen. */
const RESOLUTION = 1500;

/** What a task did between two times, from its timeline. The last thing that it began goes on until `toMs`. */
export function laneOf(entries: readonly TimelineEntry[], fromMs: number, toMs: number): Span[] {
  const marks = entries.filter((entry) => entry.lane).sort((a, b) => a.atMs - b.atMs);
  const spans: Span[] = [];
  let over = false;
  for (const [index, { lane, kind, atMs }] of marks.entries()) {
    // A session can outlive its task's run, and what it does then is not the task's time.
    if (kind === 'state') over = lane === 'ended';
    if (over || !lane || lane === 'ended' || lane === 'exited') continue;
    const span = { fromMs: Math.max(atMs, fromMs), toMs: Math.min(marks[index + 1]?.atMs ?? toMs, toMs) };
    if (span.toMs > span.fromMs) spans.push({ ...span, activity: lane });
  }
  return merged(spans);
}

function merged(spans: readonly Span[]): Span[] {
  const finestMs = ((spans.at(-1)?.toMs ?? 0) - (spans[0]?.fromMs ?? 0)) / RESOLUTION;
  const result: Span[] = [];
  for (const span of spans) {
    const last = result.at(-1);
    const joins = last?.toMs === span.fromMs && (last.activity === span.activity || span.toMs - span.fromMs < finestMs);
    if (joins) result[result.length - 1] = { ...last, toMs: span.toMs };
    else result.push(span);
  }
  return result;
}
