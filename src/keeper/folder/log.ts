/* eslint-disable no-control-regex -- escape sequences are the subject */
import { open } from 'node:fs/promises';
import { unlessMissing } from '../../base/errors';
import { linesFromEnd } from '../../base/lines';
import { MASK, secretPattern } from '../../base/secrets';
import { parseJson, plainText } from '../../base/text';
import type { Size } from '../../core/session/terminal';
import { listSegments, LOG, SegmentWriter } from './segments';

/** A full log loses its oldest part, and so still holds three quarters of its cap. */
const PARTS = 4;
/** Output that may be the start of a secret waits this long for the rest, and is then written as it is. */
const FLUSH_DELAY_MS = 250;
/** How much more is read than a caller asks for. */
const MARGIN_BYTES = 64 * 1024;
/** A full-screen program can write megabytes that hold no text, so the search for text has to stop somewhere. */
const MAX_OUTPUT_PER_TEXT = 8;

/** A session's output as asciicast v2 files, each of which plays by itself. */
export class Log {
  readonly #writer: SegmentWriter;
  readonly #masker: Masker;
  readonly #maxBytes: number;
  #size: Size;
  #partStartMs = 0;
  #lostBytes = 0;
  #flushTimer: NodeJS.Timeout | undefined;

  constructor(folder: string, size: Size, maxBytes: number, secrets: readonly string[]) {
    this.#writer = new SegmentWriter(folder, LOG);
    this.#masker = new Masker(secrets);
    this.#maxBytes = maxBytes;
    this.#size = size;
    this.#beginPart();
  }

  output(data: string): void {
    this.#output(this.#masker.push(data));
    clearTimeout(this.#flushTimer);
    if (this.#masker.hasPending) this.#flushTimer = setTimeout(() => this.flush(), FLUSH_DELAY_MS);
  }

  resize(size: Size): void {
    this.#event('r', `${size.cols}x${size.rows}`);
    this.#size = size;
  }

  flush(): void {
    this.#output(this.#masker.release());
  }

  /** A full disk must not stop the agent, so output is dropped, and the gap is noted once there is room. */
  #output(data: string): void {
    if (data === '') return;
    const gap = this.#lostBytes > 0 ? `\r\n[Drover could not write ${this.#lostBytes} bytes of this log]\r\n` : '';
    this.#lostBytes = this.#event('o', gap + data) ? 0 : this.#lostBytes + Buffer.byteLength(data);
  }

  #event(code: 'o' | 'r', data: string): boolean {
    const writer = this.#writer;
    if ((writer.segments.at(-1)?.bytes ?? Infinity) >= this.#maxBytes / PARTS && !this.#beginPart()) return false;
    const seconds = ((performance.now() - this.#partStartMs) / 1000).toFixed(4);
    const line = Buffer.from(`[${seconds},"${code}",${JSON.stringify(data)}]\n`);
    while (writer.segments.length > 1 && writer.totalBytes + line.length > this.#maxBytes) writer.dropOldest();
    return writer.append(line);
  }

  #beginPart(): boolean {
    const { cols: width, rows: height } = this.#size;
    const header = { version: 2, width, height, timestamp: Math.floor(Date.now() / 1000) };
    const number = (this.#writer.segments.at(-1)?.number ?? 0) + 1;
    this.#partStartMs = performance.now();
    return this.#writer.begin(number, Buffer.from(`${JSON.stringify(header)}\n`));
  }
}

/** Masks secrets in a stream, wherever it is cut into pieces. */
export class Masker {
  readonly #secrets: readonly string[];
  readonly #pattern: RegExp;
  /** The end of the stream so far, which may be the start of a secret. */
  #suspect = '';
  /** How much of that `release` has given out already. */
  #released = 0;

  /** Takes the result of `secretParts`. */
  constructor(secrets: readonly string[]) {
    this.#secrets = secrets;
    this.#pattern = secretPattern(secrets);
  }

  get hasPending(): boolean {
    return this.#suspect.length > this.#released;
  }

  push(data: string): string {
    const text = this.#suspect + data;
    return this.#give(text, this.#suspectFrom(text));
  }

  /** Gives out the pending text. If the rest of a secret follows after all, only that rest is masked. */
  release(): string {
    const suspect = this.#suspect;
    const masked = this.#give(suspect, suspect.length);
    this.#suspect = suspect;
    this.#released = suspect.length;
    return masked;
  }

  #give(text: string, end: number): string {
    let [masked, from] = ['', this.#released];
    for (const { 0: found, index } of text.matchAll(this.#pattern)) {
      if (index >= end) break;
      if (index + found.length <= from) continue;
      masked += text.slice(from, index) + MASK;
      from = index + found.length;
    }
    this.#suspect = text.slice(end);
    this.#released = Math.max(0, from - end);
    return masked + text.slice(from, end);
  }

  #suspectFrom(text: string): number {
    let earliest = text.length;
    for (const secret of this.#secrets) {
      const first = secret.charAt(0);
      let at = text.indexOf(first, Math.max(0, text.length - secret.length + 1));
      while (at >= 0 && at < earliest && !secret.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
      if (at >= 0) earliest = Math.min(earliest, at);
    }
    return earliest;
  }
}

export type LogEvent = { readonly output: string } | { readonly size: Size };

/** A log's events from the newest back, in constant memory. A file's header counts as a change of size. */
export async function* eventsFromEnd(folder: string): AsyncGenerator<LogEvent> {
  for (const { path } of listSegments(folder, LOG).reverse()) {
    for await (const lines of linesFromEnd(await unlessMissing(open(path)))) {
      yield* lines.flatMap(parseEvent);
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
      // Each frame of a spinner such as npm's would be a line.
      .replace(/[\u2800-\u28ff]\x1b\[1G\x1b\[0K/g, '')
      .replace(/\x1b\[[01]?G/g, '\r')
      .replace(/\x1b\[\d*[CG]/g, ' ')
      .replace(/(?:\r*\x1b\[[\d;]*[BEHf])+/g, '\n'),
  );

function parseEvent(line: string): LogEvent[] {
  const value = parseJson(line) as [number, string, string] | { width: number; height: number } | undefined;
  // The line is still being written, or a kill tore it.
  if (!value) return [];
  if (!Array.isArray(value)) return [{ size: { cols: value.width, rows: value.height } }];
  const [, code, data] = value;
  if (code !== 'r') return code === 'o' ? [{ output: data }] : [];
  const [cols = 0, rows = 0] = data.split('x').map(Number);
  return [{ size: { cols, rows } }];
}
