import type { IBufferLine } from '@xterm/headless';

/** What xterm.js has but does not publish. Its version is pinned, and the tests use each of these. */
interface Internals {
  readonly _line: {
    readonly _data: Uint32Array;
    /** Characters of several code points, by column. `_data` only says that they are there. */
    readonly _combined: object;
  };
}

/** A row of the screen as text, with the cells that it was made from. */
export interface RenderedRow {
  readonly text: string;
  /** The text with its dim cells blanked. */
  readonly bright: string;
  readonly cells: Uint32Array;
  readonly combined: string;
}

/** Returns `before` if the cells are the same. A spinner changes one row, and rendering is a keeper's main cost. */
export function renderRow(line: IBufferLine, cols: number, before?: RenderedRow): RenderedRow {
  const { _data: cells, _combined } = (line as unknown as Internals)._line;
  const combined = JSON.stringify(_combined);
  if (before?.combined === combined && areEqual(before.cells, cells)) return before;
  const text = line.translateToString(true, 0, cols).trimEnd();
  return { text, bright: text && (withoutDim(line, cols) ?? text), cells: cells.slice(), combined };
}

const bytesOf = ({ buffer, byteOffset, byteLength }: Uint32Array) => new Uint8Array(buffer, byteOffset, byteLength);

/** Natively, since a keeper compares every row of every screen and is seldom warm enough for a loop to be quick. */
const areEqual = (one: Uint32Array, other: Uint32Array): boolean => Buffer.compare(bytesOf(one), bytesOf(other)) === 0;

/** Gives nothing if the line has no dim cell. */
function withoutDim(line: IBufferLine, cols: number): string | undefined {
  const cell = line.getCell(0);
  let first = 0;
  while (first < cols && !line.getCell(first, cell)?.isDim()) first++;
  if (!cell || first === cols) return undefined;
  let text = line.translateToString(false, 0, first);
  for (let col = first; col < cols && line.getCell(col, cell); col++) {
    if (cell.getWidth() > 0) text += cell.isDim() ? ' ' : cell.getChars() || ' ';
  }
  return text.trimEnd();
}
