import type { Menu } from './cli';

export interface MenuRow {
  /** The index of its first line. */
  readonly line: number;
  /** Its first line, less the pointer and the number, and the lines that hang under it. */
  readonly text: string;
  readonly more: readonly string[];
  readonly selected: boolean;
}

const NUMBERED = /^(\s*(?:([❯›>●])|[↑↓])?\s*(\d+)[.)] +)(.*)$/;

export const indentOf = (line: string): number => line.length - line.trimStart().length;

/** The rows of the numbered list that holds the last pointer. A list with no pointer is only text. */
export function numberedRows(lines: readonly string[]): MenuRow[] {
  const found = lines.flatMap((text, line) => {
    const [, lead = '', pointer, number, rest = ''] = NUMBERED.exec(text) ?? [];
    return number
      ? [{ line, column: lead.length, number: Number(number), text: rest, selected: Boolean(pointer) }]
      : [];
  });
  const anchor = found.findLast(({ selected }) => selected);
  if (!anchor) return [];
  // A description may itself start with a number, but it is indented further.
  const aligned = found.filter(({ column }) => Math.abs(column - anchor.column) <= 1);
  const offset = anchor.number - aligned.indexOf(anchor);
  return aligned
    .filter(({ number }, index) => number - index === offset)
    .map(({ line, column, text, selected }) => {
      const below = lines.slice(line + 1);
      const end = below.findIndex((next) => indentOf(next) < column);
      return { line, text, selected, more: below.slice(0, end < 0 ? undefined : end).map((next) => next.trim()) };
    });
}

export const menuOf = (
  rows: readonly MenuRow[],
  label = (row: MenuRow) => [row.text, ...row.more].join(' '),
): Menu => ({
  labels: rows.map(label),
  selected: rows.findIndex(({ selected }) => selected),
});
