import { styleText } from 'node:util';
import { plainText } from '../base/text';

export type Colour = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

/** Text, and the colour that it has on a terminal. Only this file turns a colour into an escape sequence. */
export type Styled = string | readonly [text: string, colour: Colour | undefined];
export type Line = readonly Styled[];

export const isTerminal = process.stdout.isTTY && process.env.TERM !== 'dumb';
const hasColours = isTerminal && process.stdout.hasColors();

const textOf = (span: Styled) => plainText(typeof span === 'string' ? span : span[0]);

export const render = (line: Line): string =>
  line
    .map((span) =>
      typeof span !== 'string' && span[1] && hasColours ? styleText(span[1], textOf(span)) : textOf(span),
    )
    .join('');

export function print(...line: Line): void {
  process.stdout.write(`${render(line)}\n`);
}

/** For whatever is not the command's result, so that a pipe gets the result alone. */
export function tell(text: string): void {
  process.stderr.write(`${plainText(text)}\n`);
}

/** JSON leaves the eight-bit control characters as they are, and some terminals obey them. */
export const toJson = (value: unknown, indent?: number): string =>
  JSON.stringify(value, undefined, indent).replace(/[\x7f-\x9f]/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`);

export function printJson(value: unknown): void {
  process.stdout.write(`${toJson(value, isTerminal ? 2 : undefined)}\n`);
}

export function printJsonLine(value: unknown): void {
  process.stdout.write(`${toJson(value)}\n`);
}

/** Pads each column but the last, which may therefore hold text of any width. */
export function aligned(rows: readonly Line[]): Line[] {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, textOf(cell).length)));
  return rows.map((row) =>
    row.flatMap((cell, at) =>
      at === row.length - 1 ? [cell] : [cell, ' '.repeat((widths[at] ?? 0) - textOf(cell).length + 2)],
    ),
  );
}

export function printTable(rows: readonly Line[]): void {
  for (const row of aligned(rows)) print(...row);
}

export const indented = (text: string): string =>
  plainText(text)
    .trimEnd()
    .replace(/^(?=.)/gm, '  ');
