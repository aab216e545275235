import { randomBytes, timingSafeEqual } from 'node:crypto';
import type { Readable, Writable } from 'node:stream';
import * as z from 'zod/mini';
import { LineSplitter } from '../base/lines';
import type { AcpSetup } from '../core/session/acp';
import type { Exit } from '../core/session/exit';
import type { Frame } from '../core/session/session';
import type { JournalEntry, Screen } from '../core/session/terminal';

/** Room for the largest hook, or a snapshot of a very wide screen. */
export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;
/** A peer with this much unread is behind, so entries, screens and frames wait until it has caught up. */
const CONGESTED_BYTES = 256 * 1024;

/**
 * A keeper outlives an update, so a client meets keepers of other versions. New fields and methods need no new
 * number: each side ignores or refuses what it does not know. A keeper outside this range is stopped.
 */
export const PROTOCOL = 1;
const OLDEST_PROTOCOL = 1;
export const understands = (protocol: number): boolean => protocol >= OLDEST_PROTOCOL && protocol <= PROTOCOL;

const made = <Type>() => z.custom<Type>((value) => typeof value === 'object' && value !== null);
const cells = z.int().check(z.gte(2), z.lte(1000));
const size = z.object({ cols: cells, rows: cells });
const seq = z.int().check(z.gte(0));
const texts = z.record(z.string(), z.string());
const limits = z.object({ deadlineAtMs: z.optional(z.number()), silenceMs: z.optional(z.number()) });

const launch = z.object({
  folder: z.string(),
  command: z.string(),
  args: z.readonly(z.array(z.string())),
  cwd: z.string(),
  env: texts,
  files: texts,
  secrets: z.readonly(z.array(z.string())),
  acp: z.optional(made<AcpSetup>()),
  size,
  limits,
  maxLogBytes: z.number().check(z.positive()),
  /** Where to listen for clients. */
  address: z.string(),
});
export type Launch = z.infer<typeof launch>;

export const callSchema = z.discriminatedUnion('method', [
  z.object({ method: z.literal('start'), launch }),
  z.object({ method: z.literal('hello'), token: z.string() }),
  z.object({ method: z.literal('follow'), cursor: seq }),
  z.object({ method: z.literal('view') }),
  z.object({ method: z.literal('screen') }),
  z.object({ method: z.literal('write'), id: z.string().check(z.maxLength(1000)), data: z.string() }),
  z.object({ method: z.literal('reply'), hook: seq, body: z.optional(z.unknown()) }),
  z.object({ method: z.literal('limit'), limits }),
  z.object({ method: z.literal('acknowledge'), cursor: seq }),
  z.object({ method: z.literal('type'), data: z.string() }),
  z.object({ method: z.literal('resize'), size }),
  z.object({ method: z.literal('end') }),
]);
export type Call = z.infer<typeof callSchema>;

interface Results {
  write: boolean;
  reply: boolean;
  screen: Screen;
  end: Exit;
}
export type ResultOf<Method> = Method extends keyof Results ? Results[Method] : undefined;

export const requestSchema = z.object({ ref: seq, call: z.unknown() });

export const messageSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('result'), ref: seq, result: z.optional(z.unknown()) }),
  z.object({ type: z.literal('refusal'), ref: seq, message: z.string() }),
  z.object({ type: z.literal('entry'), entry: made<JournalEntry>() }),
  z.object({ type: z.literal('screen'), screen: made<Screen>() }),
  z.object({ type: z.literal('frame'), frame: made<Frame>() }),
]);
/** What a keeper sends. */
export type Message = z.infer<typeof messageSchema>;
export type Push = Exclude<Message, { ref: number }>;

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

export const newToken = (): string => randomBytes(16).toString('hex');

export function isToken(offered: unknown, token: string): boolean {
  const bytes = Buffer.from(typeof offered === 'string' ? offered : '');
  return bytes.length === token.length && timingSafeEqual(bytes, Buffer.from(token));
}
