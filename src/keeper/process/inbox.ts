import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { HOUR_MS } from '../../base/time';
import type { JournalEvent } from '../../core/session/terminal';
import { HOOK_SECRET_HEADER } from '../hook/names';
import { isToken, newToken } from '../wire';

/** A hook can carry a whole file that a tool wrote. */
const MAX_BODY_BYTES = 8 * 1024 * 1024;
const MAX_AWAITING_REPLY = 100;
const MAX_CONNECTIONS = 256;
/** How often half-sent requests are dropped. By default Node would wake an idle keeper for that twice a minute. */
const SWEEP_MS = HOUR_MS;
const ROUTE = /^\/(note|hold)\/([\w.-]{1,100})$/;

interface HookRecorder {
  /** Whether there is room for another hook. */
  accepts(): boolean;
  /** Returns the entry's number. */
  record(event: JournalEvent): number;
}

/** Takes a session's hooks over loopback HTTP, which agents can call without starting a process. */
export class Inbox {
  readonly secret = newToken();
  readonly #awaitingReply = new Map<number, ServerResponse>();
  readonly #server = createServer({ connectionsCheckingInterval: SWEEP_MS }, (request, response) =>
    this.#receive(request, response),
  );
  #recorder: HookRecorder | undefined;

  static async listen(): Promise<Inbox> {
    const inbox = new Inbox();
    inbox.#server.maxConnections = MAX_CONNECTIONS;
    // Closing an idle connection races with the agent's reuse of it, and the hook would be lost.
    inbox.#server.keepAliveTimeout = 0;
    await once(inbox.#server.listen(0, '127.0.0.1'), 'listening');
    return inbox;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  deliverTo(recorder: HookRecorder): void {
    this.#recorder = recorder;
  }

  reply(hook: number, body: unknown): boolean {
    const response = this.#release(hook, true);
    if (response) respond(response, 200, body === undefined ? '' : JSON.stringify(body));
    return response !== undefined;
  }

  close(): void {
    for (const hook of this.#awaitingReply.keys()) this.#release(hook, false);
    this.#recorder = undefined;
    this.#server.close();
    this.#server.closeAllConnections();
  }

  #release(hook: number, answered: boolean): ServerResponse | undefined {
    const response = this.#awaitingReply.get(hook);
    if (this.#awaitingReply.delete(hook)) this.#recorder?.record({ type: 'hook-closed', hook, answered });
    return response;
  }

  #receive(request: IncomingMessage, response: ServerResponse): void {
    const [, mode, channel] = ROUTE.exec(request.url ?? '') ?? [];
    if (!isToken(request.headers[HOOK_SECRET_HEADER], this.secret)) return refuse(response, 403);
    if (request.method !== 'POST' || !channel) return refuse(response, 404);

    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= MAX_BODY_BYTES) chunks.push(chunk);
    });
    request.on('end', () => {
      if (bytes > MAX_BODY_BYTES) refuse(response, 413);
      else this.#take(channel, Buffer.concat(chunks.splice(0)).toString(), mode === 'hold', response);
    });
  }

  #take(channel: string, text: string, wantsReply: boolean, response: ServerResponse): void {
    if (!this.#recorder?.accepts() || (wantsReply && this.#awaitingReply.size >= MAX_AWAITING_REPLY))
      return refuse(response, 503);
    let hook: number;
    try {
      hook = this.#recorder.record({ type: 'hook', channel, body: JSON.parse(text), held: wantsReply });
    } catch {
      // It is not JSON, or is nested too deeply to be written down.
      return refuse(response, 400);
    }
    if (!wantsReply) return respond(response, 200, '');
    this.#awaitingReply.set(hook, response);
    response.on('close', () => this.#release(hook, false));
  }
}

function respond(response: ServerResponse, status: number, body: string): void {
  response.writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) });
  response.end(body);
}

function refuse(response: ServerResponse, status: number): void {
  response.setHeader('connection', 'close');
  respond(response, status, '');
}
