import type { Readable, Writable } from 'node:stream';
import { DroverError } from '../../base/errors';
import { Channel, MAX_MESSAGE_BYTES } from '../wire/channel';
import { messageSchema, type Call, type Push, type ResultOf } from '../wire/protocol';

export const GONE = Symbol('the keeper has gone');

interface Waiter {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** A client's conversation with a keeper. */
export class Link {
  readonly channel: Channel<{ ref: number; call: Call }>;
  onPush: (push: Push) => void = () => undefined;
  /** Called before any call learns that the keeper has gone. */
  onClose: () => void = () => undefined;
  readonly #waiters = new Map<number, Waiter>();
  #lastRef = 0;

  constructor(input: Readable, output: Writable) {
    this.channel = new Channel(input, output, (message) => this.#receive(message));
    void this.channel.closed.then(() => {
      this.onClose();
      for (const waiter of this.#waiters.values()) waiter.resolve(GONE);
    });
  }

  /** A keeper can go at any time, so that is an answer and not an error. */
  call<Asked extends Call>(call: Asked): Promise<ResultOf<Asked['method']> | typeof GONE> {
    // The keeper would hang up, and the caller would take that for a reason to try again.
    if (Buffer.byteLength(JSON.stringify(call)) > MAX_MESSAGE_BYTES - 100) {
      return Promise.reject(refusal(`the request is larger than ${MAX_MESSAGE_BYTES / 2 ** 20} MB`));
    }
    if (!this.channel.open) return this.channel.closed.then(() => GONE);
    const ref = ++this.#lastRef;
    this.channel.send({ ref, call });
    return new Promise((resolve, reject) => this.#waiters.set(ref, { resolve, reject }));
  }

  #receive(received: unknown): void {
    // What cannot be read here is something that a later keeper has added.
    const message = messageSchema.safeParse(received).data;
    if (!message) return;
    if (!('ref' in message)) return this.onPush(message);
    const waiter = this.#waiters.get(message.ref);
    this.#waiters.delete(message.ref);
    if (message.type === 'result') waiter?.resolve(message.result);
    else waiter?.reject(refusal(message.message));
  }
}

const refusal = (reason: string) => new DroverError('session_refused', `The session refused: ${reason}.`, { reason });
