import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { replay } from '../../src/agents/registry';
import { settingsSchema } from '../../src/core/settings';
import { localFiles } from '../../src/executors/local/local';
import { scratch } from '../support/scratch';

export const recordings = fileURLToPath(new URL('../fixtures/recordings', import.meta.url));

/** A label can be this far from the edge that the screen shows. In seconds, as are all times here. */
const SLACK = 1;
const MIN_RANGE = 2;
const ASKS = ['dialog', 'permission', 'plan', 'question'];

type Range = [from: number, to: number, activity: string];

export const labelsIn = (folder: string): Record<string, Range[]> =>
  JSON.parse(readFileSync(join(folder, 'labels.json'), 'utf8'));

/** The path of a recording, unpacked if it is kept packed. */
export function castFile(folder: string, name: string): string {
  if (existsSync(join(folder, name))) return join(folder, name);
  const file = join(scratch('cast'), name);
  writeFileSync(file, gunzipSync(readFileSync(join(folder, `${name}.gz`))));
  return file;
}

export async function replayed(agent: string, file: string, settings = {}) {
  const lines = [];
  for await (const line of replay(agent, file, settingsSchema.parse(settings), localFiles)) lines.push(line);
  return lines;
}

/** The usual guess, for comparison: idle once there has been no output for two seconds. */
export function byStillness(file: string, still = 2) {
  const events = readFileSync(file, 'utf8').trim().split('\n').slice(1);
  const times = events.map((line) => JSON.parse(line)).flatMap(([t, type]) => (type === 'o' ? [t] : []));
  return times.flatMap((t, index) => [
    { t, activity: 'working' },
    ...((times[index + 1] ?? Infinity) - t > still ? [{ t: t + still, activity: 'idle' }] : []),
  ]);
}

/** Compares a detector's changes of activity with the labels. */
export function score(changes: { t: number; activity: string }[], labels: Range[]) {
  const seen = changes.map(({ t, activity }, index): Range => [t, changes[index + 1]?.t ?? Infinity, activity]);
  const during = (from: number, to: number, activity: string) =>
    seen.find(([start, end, what]) => what === activity && Math.max(start, from) < Math.min(end, to));
  const judged = labels.filter(([, , activity]) => activity !== 'starting');
  const long = judged.filter(([from, to]) => to - from >= MIN_RANGE);
  const finishes = labels.filter(
    ([from, to, activity], index) => activity === 'idle' && labels[index - 1]?.[2] === 'working' && to - from > SLACK,
  );
  return {
    ranges: long.length,
    missed: long.filter((range) => !during(...range)),
    falselyIdle: judged.filter(
      ([from, to, activity]) => activity !== 'idle' && during(from + SLACK, to - SLACK, 'idle'),
    ),
    flashes: seen.filter(
      ([from, to, activity], index) => activity === 'idle' && to - from < SLACK && ASKS.includes(seen[index + 1]?.[2]),
    ),
    delays: finishes.map(([from, to]) => Math.max(0, (during(from, to, 'idle')?.[0] ?? to) - from)),
  };
}

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
