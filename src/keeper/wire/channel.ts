import type { Readable, Writable } from 'node:stream';
import { LineSplitter } from '../../base/lines';

/** Room for the largest hook, or a snapshot of a very wide screen. */
export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;
/** A peer with this much unread is behind, and is sent nothing more that can wait. */
const CONGESTED_BYTES = 256 * 1024;

/** JSON messages, one a line, over any byte stream: a socket, or the pipes of a child such as `ssh`. */
export class Channel<Outgoing> {
  /** A longer message, or one that is not JSON, closes the channel. */
  readonly lines = new LineSplitter(MAX_MESSAGE_BYTES);
  readonly closed: Promise<void>;
  readonly #input: Readable;
  readonly #output: Writable;

  constructor(input: Readable, output: Writable, receive: (message: unknown) => void) {
    this.#input = input;
    this.#output = output;
    input.on('data', (chunk: Buffer) => {
      for (const message of this.#parse(chunk)) receive(message);
    });
    // A broken stream also closes, which is all that either side needs to know.
    input.on('error', () => this.destroy());
    output.on('error', () => undefined);
    this.closed = new Promise((resolve) => input.once('close', () => resolve()));
  }

  get open(): boolean {
    return this.#output.writable && !this.#input.destroyed;
  }

  get congested(): boolean {
    return this.#output.writableLength > CONGESTED_BYTES;
  }

  onDrain(listener: () => void): void {
    this.#output.on('drain', listener);
  }

  send(message: Outgoing): void {
    if (this.open) this.#output.write(`${JSON.stringify(message)}\n`);
  }

  pause(): void {
    this.#input.pause();
  }

  resume(): void {
    this.#input.resume();
  }

  /** Closes once all that was sent has been written. */
  end(): void {
    this.#output.end(() => this.destroy());
  }

  destroy(): void {
    this.#input.destroy();
    this.#output.destroy();
  }

  *#parse(chunk: Buffer): Generator {
    try {
      for (const line of this.lines.push(chunk)) {
        if (this.#input.destroyed) return;
        yield JSON.parse(line.toString());
      }
    } catch {
      this.destroy();
    }
  }
}
