/* eslint-disable no-control-regex -- escape sequences are the subject */
import { open } from 'node:fs/promises';
import { unlessMissing } from '../../base/errors';
import { linesFromEnd } from '../../base/lines';
import { parseJson, plainText } from '../../base/text';
import type { Size } from '../../core/session/terminal';
import { listSegments, LOG } from './segments';

/** How much more is read than a caller asks for. */
const MARGIN_BYTES = 64 * 1024;
/** A full-screen program can write megabytes that hold no text, so the search for text has to stop somewhere. */
const MAX_OUTPUT_PER_TEXT = 8;

export type LogEvent = { readonly output: string } | { readonly size: Size };

/** A log's events from the newest back, in constant memory. A file's header counts as a change of size. */
export async function* eventsFromEnd(folder: string): AsyncGenerator<LogEvent> {
  for (const { path } of listSegments(folder, LOG).reverse()) {
    for await (const lines of linesFromEnd(await unlessMissing(open(path)))) {
      yield* lines.flatMap(parse);
    }
  }
}

/** The end of a session's output as plain text. */
export async function tailText(folder: string, maxBytes: number) {
  const pieces: string[] = [];
  let [outputLength, textLength, reachedStart] = [0, 0, true];
  for await (const event of eventsFromEnd(folder)) {
    if (!('output' in event)) continue;
    // An event can end inside an escape sequence, so its text is only an estimate, and more is read than is needed.
    if (textLength > maxBytes * 1.5 + MARGIN_BYTES || outputLength > (maxBytes + MARGIN_BYTES) * MAX_OUTPUT_PER_TEXT) {
      reachedStart = false;
      break;
    }
    pieces.push(event.output);
    outputLength += event.output.length;
    textLength += plainText(event.output).length;
  }
  const text = Buffer.from(readable(pieces.reverse().join('')));
  let start = Math.max(0, text.length - maxBytes);
  while (isContinuationByte(text[start] ?? 0)) start++;
  const segments = listSegments(folder, LOG);
  return {
    text: text.subarray(start).toString(),
    truncated: !reachedStart || start > 0 || (segments[0]?.number ?? 1) > 1,
    files: segments.map(({ path }) => path),
  };
}

const isContinuationByte = (byte: number) => (byte & 0xc0) === 0x80;

/** Full-screen programs move the cursor in place of writing spaces and line ends. */
const readable = (output: string) =>
  plainText(
    output
      .replace(/\x1b\[[01]?G/g, '\r')
      .replace(/\x1b\[\d*[CG]/g, ' ')
      .replace(/(?:\r*\x1b\[[\d;]*[BEHf])+/g, '\n'),
  );

function parse(line: string): LogEvent[] {
  const value = parseJson(line) as [number, string, string] | { width: number; height: number } | undefined;
  // The line is still being written, or a kill tore it.
  if (!value) return [];
  if (!Array.isArray(value)) return [{ size: { cols: value.width, rows: value.height } }];
  const [, code, data] = value;
  if (code !== 'r') return code === 'o' ? [{ output: data }] : [];
  const [cols = 0, rows = 0] = data.split('x').map(Number);
  return [{ size: { cols, rows } }];
}
