import type { Duplex } from 'node:stream';
import type { CancellationToken } from 'vscode-jsonrpc/node';
import type * as z from 'zod';
import { DroverError, messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { methods, type DispatchingClient, type Service, type Subscription } from './api';
import {
  callCancelled,
  CLOSE_STREAM,
  FRAME,
  HELLO,
  helloSchema,
  ITEM,
  OPEN_STREAM,
  PROTOCOL,
  STOP_SERVING,
  streamId,
  streamSchema,
  toWire,
  VERSION,
  type StreamRequest,
  type Welcome,
} from './protocol';
import { openWire, type Wire } from './wire';

/** Far more than a window needs. It stops a client that leaks subscriptions. */
const MAX_STREAMS = 1000;

interface Hosted {
  readonly service: Service;
  /** Called for a client that wants queued tasks started, with a signal that aborts when it has gone. */
  readonly dispatchUntil: (client: DispatchingClient, gone: AbortSignal) => void;
  readonly logger: Logger;
}

function parse<Schema extends z.ZodType>(name: string, schema: Schema, params: unknown): z.output<Schema> {
  // Most schemas are used so seldom that compiling them would cost more than it saves.
  const result = schema.safeParse(params ?? {}, { jitless: true });
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => ({ field: path.join('.'), message }));
  const list = problems.map(({ field, message }) => (field ? `${field}: ${message}` : message)).join('; ');
  throw new DroverError('invalid_params', `Cannot call ${name}: ${list}.`, { problems });
}

function checkVersion({ protocol, version }: z.output<typeof helloSchema>): void {
  if (protocol === PROTOCOL) return;
  throw new DroverError(
    'incompatible_version',
    `Drover ${version} cannot talk to the engine that Drover ${VERSION} is running (process ${process.pid}). ` +
      'Update the older of the two, then reload its windows or restart its command.',
    { client: version, engine: VERSION, pid: process.pid },
  );
}

async function callMethod(service: Service, name: string, params: unknown, signal: AbortSignal): Promise<unknown> {
  if (!Object.hasOwn(methods, name)) {
    throw new DroverError(
      'unknown_method',
      `The engine that Drover ${VERSION} is running (process ${process.pid}) has no method "${name}". ` +
        'If it is an older version, reload its window or restart its command.',
    );
  }
  const known = name as keyof typeof methods;
  const handler = service.handlers[known] as (params: unknown, signal: AbortSignal) => unknown;
  // JSON-RPC would turn a bare `undefined` into `null`.
  return { value: await handler(parse(name, methods[known].params, params), signal) };
}

function openStream(service: Service, { rpc, closed }: Wire, id: number, request: StreamRequest): Subscription {
  const send = (value: unknown) => {
    if (!closed.aborted) void rpc.sendNotification(ITEM, { id, value });
  };
  switch (request.kind) {
    case 'events':
      return service.subscribe(send, request.afterSeq);
    case 'changes': {
      if (request.reset) {
        const queue = Promise.resolve(service.handlers.queue({}, closed));
        void queue.then((now) => send({ tasks: [], queue: now, reset: true }));
      }
      return service.watch(send);
    }
    case 'view':
      return service.view(request.session, async (value) => {
        if (!closed.aborted) await rpc.sendRequest(FRAME, { id, value }).catch(() => undefined);
      });
  }
}

/** Answers one client until its socket closes, which cancels its calls and ends its streams. */
export function serveClient(socket: Duplex, hosted: Hosted): void {
  const wire = openWire(socket);
  const { rpc, closed } = wire;
  const streams = new Map<number, Subscription>();
  const calls = new Set<AbortController>();
  const { service } = hosted;
  let greeted = false;

  function greet(params: unknown): Welcome {
    const hello = parse(HELLO, helloSchema, params);
    checkVersion(hello);
    greeted = true;
    // Read first, so that the client hears of the tasks that its arrival starts.
    const { lastSeq } = service;
    const view = { ...hello.dispatcher, version: hello.version };
    const askToStop = () => void rpc.sendNotification(STOP_SERVING, {});
    if (hello.dispatch && !closed.aborted) hosted.dispatchUntil({ view, askToStop }, closed);
    return { lastSeq };
  }

  function switchStream(name: string, params: unknown): void {
    const { id } = parse(name, streamId, params);
    streams.get(id)?.dispose();
    streams.delete(id);
    if (name === CLOSE_STREAM) return;
    if (streams.size >= MAX_STREAMS)
      throw new DroverError('too_many_streams', `This connection has ${MAX_STREAMS} subscriptions. Dispose of some.`);
    streams.set(id, openStream(service, wire, id, parse(name, streamSchema, params)));
  }

  async function answer(name: string, params: unknown, token: CancellationToken): Promise<unknown> {
    if (name === HELLO) return greet(params);
    if (!greeted || closed.aborted) throw new DroverError('no_handshake', `The first request must be ${HELLO}.`);
    if (name === OPEN_STREAM || name === CLOSE_STREAM) return switchStream(name, params);
    const call = new AbortController();
    if (token.isCancellationRequested) call.abort();
    const listener = token.onCancellationRequested(() => call.abort());
    calls.add(call);
    try {
      return await callMethod(service, name, params, call.signal);
    } catch (error) {
      throw call.signal.aborted ? callCancelled(name) : error;
    } finally {
      calls.delete(call);
      listener.dispose();
    }
  }

  rpc.onRequest((name, params, token) =>
    answer(name, params, token).catch((error: unknown) => {
      const trace = error instanceof Error ? error.stack : undefined;
      if (!(error instanceof DroverError)) hosted.logger.error(`${name} failed: ${trace ?? messageOf(error)}`);
      throw toWire(error);
    }),
  );
  closed.addEventListener('abort', () => {
    for (const call of calls) call.abort(new DroverError('disconnected', 'The caller has gone.'));
    for (const stream of streams.values()) stream.dispose();
  });
  rpc.listen();
}
