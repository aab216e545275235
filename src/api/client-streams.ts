import { messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import type { Frame, Viewer } from '../core/session/session';
import type { DroverEvent } from '../core/task/events';
import type { Changes, Subscription } from './api';
import {
  CLOSE_STREAM,
  FRAME,
  fromWire,
  type Item,
  ITEM,
  OPEN_STREAM,
  type StreamRequest,
  type Welcome,
} from './protocol';
import type { Wire } from './wire';

interface Stream {
  /** What to ask an engine for. `resumed` is there when the stream did not begin with that engine. */
  request(resumed?: Welcome): StreamRequest;
  take(value: unknown): unknown;
}

/** A client's subscriptions, which outlive any one engine. */
export class ClientStreams {
  readonly #streams = new Map<number, Stream>();
  #lastId = 0;
  #wire: Wire | undefined;
  /** The latest event heard of. It is what "from now" means, even between two engines. */
  #lastSeq: number | undefined;

  constructor(private readonly logger: Logger) {}

  /** Carries every stream on with the engine at the other end of `wire`. */
  attach(wire: Wire, welcome: Welcome): void {
    this.#wire = wire;
    wire.rpc.onNotification(ITEM, (item: Item) => this.#deliver(item));
    wire.rpc.onRequest(FRAME, (item: Item) => this.#deliver(item));
    const isFirst = this.#lastSeq === undefined;
    this.#lastSeq = Math.min(this.#lastSeq ?? Infinity, welcome.lastSeq);
    for (const [id, stream] of this.#streams) this.#send(OPEN_STREAM, { id, ...stream.request(welcome) });
    if (isFirst) this.subscribe(({ seq }) => (this.#lastSeq = seq));
  }

  subscribe(listener: (event: DroverEvent) => void, afterSeq = this.#lastSeq ?? 0): Subscription {
    let cursor = afterSeq;
    return this.#open({
      request: (resumed) => {
        // A database that was rebuilt after damage may have gone back to a lower number.
        cursor = Math.min(cursor, resumed?.lastSeq ?? Infinity);
        return { kind: 'events', afterSeq: cursor };
      },
      take: (event: DroverEvent) => {
        cursor = event.seq;
        listener(event);
      },
    });
  }

  watch(listener: (changes: Changes) => void): Subscription {
    return this.#open({ request: (resumed) => ({ kind: 'changes', reset: resumed !== undefined }), take: listener });
  }

  view(session: string, viewer: Viewer): Subscription {
    let shown: Promise<unknown> = Promise.resolve();
    const subscription = this.#open({
      request: () => ({ kind: 'view', session }),
      take: (frame: Frame) => {
        if (frame.type === 'end') subscription.dispose();
        // The viewer may still be busy with the last engine's frame.
        const showing = shown.then(() => viewer(frame));
        shown = showing.catch(() => undefined);
        return showing;
      },
    });
    return subscription;
  }

  #open(stream: Stream): Subscription {
    const id = (this.#lastId += 1);
    this.#streams.set(id, stream);
    this.#send(OPEN_STREAM, { id, ...stream.request() });
    return { dispose: () => this.#streams.delete(id) && this.#send(CLOSE_STREAM, { id }) };
  }

  #send(name: string, params: object): void {
    if (!this.#wire || this.#wire.closed.aborted) return;
    this.#wire.rpc.sendRequest(name, params).catch((error: unknown) => {
      const refusal = fromWire(error);
      if (refusal) this.logger.error(`Cannot subscribe: ${refusal.message}`);
    });
  }

  async #deliver({ id, value }: Item): Promise<void> {
    try {
      await this.#streams.get(id)?.take(value);
    } catch (error) {
      this.logger.error(`A listener failed: ${messageOf(error)}`);
    }
  }
}
