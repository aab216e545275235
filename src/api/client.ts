import { randomUUID } from 'node:crypto';
import { CancellationTokenSource } from 'vscode-jsonrpc/node';
import type { Environment } from '../base/environment';
import { DroverError, messageOf } from '../base/errors';
import { type Api, methods } from './api';
import type { ClientStreams } from './client-streams';
import { callCancelled, fromWire } from './protocol';
import { MAX_MESSAGE_BYTES, tooLarge, type Wire } from './wire';

/** More than a request's id and method's name can take. */
const ENVELOPE_BYTES = 1000;

interface ClientParts {
  /** The wire to whichever engine runs now, once there is one. */
  readonly wire: () => Promise<Wire>;
  readonly streams: ClientStreams;
  readonly environment: Environment;
}

/** A copy, so that a repeated call sends the same whatever the caller has done to its argument since. */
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
export function createApi({ wire, streams, environment }: ClientParts): Api {
  async function untilAnswered(name: string, params: object, { token }: CancellationTokenSource): Promise<unknown> {
    for (;;) {
      const { rpc, closed } = await wire();
      if (token.isCancellationRequested) return undefined;
      try {
        return (await rpc.sendRequest<{ value?: unknown }>(name, params, token)).value;
      } catch (error) {
        const refusal = fromWire(error);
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
      const cancel = () => {
        cancellation.cancel();
        reject(callCancelled(name));
      };
      if (signal?.aborted) return cancel();
      signal?.addEventListener('abort', cancel, { signal: over.signal });
      untilAnswered(name, json, cancellation).then(resolve, reject);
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
