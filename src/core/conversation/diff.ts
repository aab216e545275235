import type { Edit } from './entries';

const CONTEXT_LINES = 2;

const linesOf = (text: string): string[] => (text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/));

/** A small diff of two texts: all between the first and the last line that differ. `line` counts within these texts. */
export function diffOf(before: string, after: string): Omit<Edit, 'path'> {
  const [old, now] = [linesOf(before), linesOf(after)];
  const most = Math.min(old.length, now.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === now[start]) start += 1;
  while (end < most - start && old.at(-1 - end) === now.at(-1 - end)) end += 1;
  const marked = (mark: string, lines: string[]) => lines.map((line) => mark + line);
  const diff = [
    ...marked(' ', old.slice(Math.max(0, start - CONTEXT_LINES), start)),
    ...marked('-', old.slice(start, old.length - end)),
    ...marked('+', now.slice(start, now.length - end)),
    ...marked(' ', now.slice(now.length - end, now.length - end + CONTEXT_LINES)),
  ];
  return { diff: diff.join('\n'), line: start + 1 };
}

/** A unified diff without its file headers, and the line of its first change. */
export function fromUnified(unified: string): Omit<Edit, 'path'> {
  const all = linesOf(unified).filter((line) => !line.startsWith('\\'));
  const firstHunk = all.findIndex((line) => line.startsWith('@@'));
  const lines = all.slice(Math.max(0, firstHunk));
  const start = /^@@ -\S+ \+(\d+)/.exec(lines[0] ?? '')?.[1];
  const unchanged = lines.findIndex((line) => /^[+-]/.test(line)) - 1;
  return { diff: lines.join('\n'), line: start ? Math.max(1, Number(start) + unchanged) : undefined };
}
