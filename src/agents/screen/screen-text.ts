// Takes apart the lines of a screen: wrapped text, blocks and numbered menus.

/** Wrapped lines as one line. */
export const unwrap = (lines: readonly string[]): string => lines.join(' ').replace(/\s+/g, ' ').trim();

/** Text as it is however it was wrapped, since a terminal also wraps inside words. */
export const unspaced = (text: string): string => text.replace(/\s/g, '');

/** The runs of lines between blank ones. */
export const paragraphsOf = (lines: readonly string[]): string[][] =>
  lines
    .join('\n')
    .split(/\n{2,}/)
    .map((paragraph) => paragraph.split('\n').filter(Boolean))
    .filter((paragraph) => paragraph.length > 0);

/** A first line, and the lines that hang under it. */
export type Block = readonly string[];

/** Starts a block at each line that matches `mark`. The first block holds what is above them all, and may be empty. */
export function blocksOf(lines: readonly string[], mark: RegExp): Block[] {
  const blocks: string[][] = [[]];
  for (const line of lines) {
    if (mark.test(line)) blocks.push([]);
    blocks.at(-1)?.push(line);
  }
  return blocks;
}

/** A block's text, less the two columns that hold its mark. */
export const textOf = (block: Block): string =>
  block
    .map((line) => line.slice(2))
    .join('\n')
    .trim();

/** The lines above the first that matches `end`, or all of them. */
export function linesBefore(lines: readonly string[], end: (line: string) => boolean): readonly string[] {
  const index = lines.findIndex(end);
  return index < 0 ? lines : lines.slice(0, index);
}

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
      const more = linesBefore(lines.slice(line + 1), (next) => indentOf(next) < column);
      return { line, text, selected, more: more.map((next) => next.trim()) };
    });
}

export const menuOf = (rows: readonly MenuRow[], label = (row: MenuRow) => [row.text, ...row.more].join(' ')) => ({
  labels: rows.map(label),
  selected: rows.findIndex(({ selected }) => selected),
});
