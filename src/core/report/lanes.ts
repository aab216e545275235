import type { TimelineEntry } from '../task/timeline';
import type { Span } from './report';

/** A chart is about this many pixels wide at most, so finer detail could not be seen. */
const RESOLUTION = 1500;

/** What a task did between two times, from its timeline. The last thing that it began goes on until `toMs`. */
export function laneOf(entries: readonly TimelineEntry[], fromMs: number, toMs: number): Span[] {
  const marks = marksOf(entries);
  const spans = marks.flatMap(({ atMs, activity }, index) => {
    const span = { fromMs: Math.max(atMs, fromMs), toMs: Math.min(marks[index + 1]?.atMs ?? toMs, toMs) };
    return activity !== 'ended' && span.toMs > span.fromMs ? [{ ...span, activity }] : [];
  });
  return merged(spans);
}

function marksOf(entries: readonly TimelineEntry[]) {
  const marks: { atMs: number; activity: Span['activity'] | 'ended' }[] = [];
  let running = true;
  for (const { lane, kind, atMs } of entries.toSorted((a, b) => a.atMs - b.atMs)) {
    if (!lane) continue;
    if (kind === 'state') running = lane === 'working';
    // What a session does while its task waits, or after it is over, is not the task's doing.
    else if (!running && lane !== 'limit') continue;
    // A limit sends its task back to the queue, but it is the limit that the task is waiting for.
    if (lane === 'queued' && marks.at(-1)?.activity === 'limit') continue;
    if (lane === 'limit' && marks.at(-1)?.activity === 'ended') continue;
    marks.push({ atMs, activity: lane });
  }
  return marks;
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
