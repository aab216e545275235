import { randomUUID } from 'node:crypto';
import { CancellationTokenSource } from 'vscode-jsonrpc/node';
import type { Environment } from '../base/environment';
import { DroverError, hasCode, messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import type { Frame, Viewer } from '../core/session/session';
import type { DroverEvent } from '../core/task/events';
import { methods, type Api, type Changes, type Subscription } from './api';
import {
  callCancelled,
  CLOSE_STREAM,
  FRAME,
  fromWire,
  ITEM,
  OPEN_STREAM,
  type Item,
  type StreamRequest,
  type Welcome,
} from './protocol';
import { MAX_MESSAGE_BYTES, tooLarge, type Wire } from './wire';

/** More than a request's id and method's name can take. */
const ENVELOPE_BYTES = 1000;

interface ClientParts {
  /** Resolves when the client is connected to an engine. */
  readonly wire: () => Promise<Wire>;
  readonly streams: ClientStreams;
  readonly environment: Environment;
  /** A cancelled call rejects at once. `answered` settles when the engine has acted on that. */
  readonly onCancel?: (answered: Promise<unknown>) => void;
}

/** Copies the argument, since the caller may change it before the call is repeated. */
function asJson(name: string, params: object): object {
  let json;
  try {
    json = JSON.stringify(params);
  } catch (error) {
    throw new DroverError('invalid_params', `Cannot call ${name}: its argument is not plain JSON: ${messageOf(error)}`);
  }
  if (Buffer.byteLength(json) > MAX_MESSAGE_BYTES - ENVELOPE_BYTES) throw tooLarge(`The argument of ${name}`);
  return JSON.parse(json) as object;
}

/** The Api, on whichever engine runs. A call that one engine leaves unanswered is made again on the next. */
export function createApi({ wire, streams, environment, onCancel }: ClientParts): Api {
  async function untilAnswered(name: string, params: object, { token }: CancellationTokenSource): Promise<unknown> {
    for (;;) {
      const { rpc, closed } = await wire();
      if (token.isCancellationRequested) return undefined;
      try {
        return (await rpc.sendRequest<{ value?: unknown }>(name, params, token)).value;
      } catch (error) {
        const refusal = fromWire(error);
        // Release 0.1.0 may still be the host. It refuses this field, and never rescans anyway.
        if (hasCode(refusal, 'invalid_params') && 'rescan' in params && params.rescan === false) {
          params = { ...params, rescan: undefined };
          continue;
        }
        if (refusal ?? !closed.aborted) throw refusal ?? error;
      }
    }
  }

  async function call(name: string, fields: object, given: unknown = {}, signal?: AbortSignal): Promise<unknown> {
    if (typeof given !== 'object' || Array.isArray(given))
      throw new DroverError('invalid_params', `Cannot call ${name}: its argument must be an object.`);
    const params: Record<string, unknown> = { ...given };
    if ('key' in fields) params.key ??= randomUUID();
    if ('environment' in fields) params.environment ??= environment;

    const json = asJson(name, params);
    const cancellation = new CancellationTokenSource();
    const over = new AbortController();
    return new Promise((resolve, reject) => {
      if (signal?.aborted) return reject(callCancelled(name));
      const answered = untilAnswered(name, json, cancellation).then(resolve, reject);
      const cancel = () => {
        cancellation.cancel();
        onCancel?.(answered);
        reject(callCancelled(name));
      };
      signal?.addEventListener('abort', cancel, { signal: over.signal });
    }).finally(() => over.abort());
  }

  const calls = Object.entries(methods).map(([name, { params }]) => [
    name,
    (given?: unknown, signal?: AbortSignal) => call(name, params.shape, given, signal),
  ]);
  return {
    ...(Object.fromEntries(calls) as Omit<Api, 'subscribe' | 'watch' | 'view'>),
    subscribe: (listener, afterSeq) => streams.subscribe(listener, afterSeq),
    watch: (listener) => streams.watch(listener),
    view: (session, viewer) => streams.view(session, viewer),
  };
}

interface Stream {
  /** The request that opens the stream. `resumed` is given when it is opened again after a hand-over. */
  request(resumed?: Welcome): StreamRequest;
  take(value: unknown): unknown;
}

/** A client's subscriptions, which outlive any one engine. */
export class ClientStreams {
  readonly #streams = new Map<number, Stream>();
  #lastId = 0;
  #wire: Wire | undefined;
  /** The number of the latest event received. A new subscription starts after it, even during a hand-over. */
  #lastSeq: number | undefined;

  constructor(private readonly logger: Logger) {}

  /** Opens every stream again on the engine at the other end of `wire`. */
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
