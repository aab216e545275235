import { createWriteStream } from 'node:fs';
import type { Writable } from 'node:stream';
import { styleText } from 'node:util';
import { plainText } from '../base/text';

export type Colour = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

/** Text, and the colour that it has on a terminal. Only this file turns a colour into an escape sequence. */
export type Styled = string | readonly [text: string, colour: Colour | undefined];
export type Line = readonly Styled[];

export const isTerminal = process.stdout.isTTY && process.env.TERM !== 'dumb';
const hasColours = isTerminal && process.stdout.hasColors();

/** More unwritten text than this means that the reader has stopped, or cannot keep up. */
const BACKLOG_CHARS = 64 << 10;

/**
 * Node blocks the whole process when it writes to a paused terminal, or on Windows to a full pipe. This process may be
 * hosting the engine, so those are written as files are, on another thread.
 */
const withoutBlocking = (stream: NodeJS.WriteStream & { fd: number }): Writable =>
  (process.platform === 'win32' ? !stream.isTTY : stream.isTTY)
    ? createWriteStream('', { fd: stream.fd, autoClose: false })
    : stream;

export const streams = { stdout: withoutBlocking(process.stdout), stderr: withoutBlocking(process.stderr) };

/** One queue for both streams, since they often go to the same terminal or pipe, where their order shows. */
const queue: { readonly stream: Writable; text: string }[] = [];
let unwrittenChars = 0;
let writing = Promise.resolve();

async function writeQueue(): Promise<void> {
  for (let next; (next = queue.shift());) {
    const { stream, text } = next;
    if (!stream.errored) await new Promise((resolve) => stream.write(text, resolve));
    unwrittenChars -= text.length;
  }
}

/** Never waits for the reader. Whatever can write without end has to check `isBacklogged`, or wait for `flushed`. */
export function write(text: string, stream = streams.stdout): void {
  if (text === '') return;
  const last = queue.at(-1);
  if (last?.stream === stream) last.text += text;
  else queue.push({ stream, text });
  const isIdle = unwrittenChars === 0;
  unwrittenChars += text.length;
  if (isIdle) writing = writeQueue();
}

export const isBacklogged = (): boolean => unwrittenChars > BACKLOG_CHARS;

/** Resolves when the reader has taken all that was written, or has gone. */
export const flushed = (): Promise<void> => writing;

const textOf = (span: Styled) => plainText(typeof span === 'string' ? span : span[0]);

export const render = (line: Line): string =>
  line
    .map((span) =>
      typeof span !== 'string' && span[1] && hasColours ? styleText(span[1], textOf(span)) : textOf(span),
    )
    .join('');

export function print(...line: Line): void {
  write(`${render(line)}\n`);
}

/** For whatever is not the command's result, so that a pipe gets the result alone. */
export function tell(text: string): void {
  write(`${plainText(text)}\n`, streams.stderr);
}

/** Longer than this, silence looks like a hang. */
const SLOW_MS = 1500;

/** Tells a person at the terminal what is being waited for, if that takes a while. */
export function sayingIfSlow<Value>(doing: string, work: Promise<Value>): Promise<Value> {
  const timer = setTimeout(() => process.stderr.isTTY && tell(`${doing}…`), SLOW_MS);
  return work.finally(() => clearTimeout(timer));
}

/** JSON leaves the eight-bit control characters as they are, and some terminals obey them. */
export const toJson = (value: unknown, indent?: number): string =>
  JSON.stringify(value, undefined, indent).replace(/[\x7f-\x9f]/g, (char) => `\\u00${char.charCodeAt(0).toString(16)}`);

export function printJson(value: unknown): void {
  write(`${toJson(value, isTerminal ? 2 : undefined)}\n`);
}

export function printJsonLine(value: unknown): void {
  write(`${toJson(value)}\n`);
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
