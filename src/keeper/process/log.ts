import type { Size } from '../../core/session/terminal';
import { LOG, SegmentWriter } from '../folder/segments';
import { Masker } from './masker';

/** A full log loses its oldest part, and so still holds three quarters of its cap. */
const PARTS = 4;
/** The rest of a secret follows its start at once. After this long, what only looked like one is written. */
const HOLD_MS = 250;

/** A session's output as asciicast v2 files, each of which plays by itself. */
export class Log {
  readonly #writer: SegmentWriter;
  readonly #masker: Masker;
  readonly #maxBytes: number;
  #size: Size;
  #partStartMs = 0;
  #lostBytes = 0;
  #hold: NodeJS.Timeout | undefined;

  constructor(folder: string, size: Size, maxBytes: number, secrets: readonly string[]) {
    this.#writer = new SegmentWriter(folder, LOG);
    this.#masker = new Masker(secrets);
    this.#maxBytes = maxBytes;
    this.#size = size;
    this.#beginPart();
  }

  output(data: string): void {
    this.#output(this.#masker.push(data));
    clearTimeout(this.#hold);
    if (this.#masker.holding) this.#hold = setTimeout(() => this.flush(), HOLD_MS);
  }

  resize(size: Size): void {
    this.#event('r', `${size.cols}x${size.rows}`);
    this.#size = size;
  }

  flush(): void {
    this.#output(this.#masker.release());
  }

  /** A full disk must not stop the agent, so the log goes without, and says so when it can. */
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
