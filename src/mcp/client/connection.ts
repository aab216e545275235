import type { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ReadBuffer, serializeMessage } from '@modelcontextprotocol/sdk/shared/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import crossSpawn from 'cross-spawn';
import { hasCode, messageOf } from '../../base/errors';
import { head, plainText, tail } from '../../base/text';
import { closePipes, signalTree, startProgram, type Command } from '../../processes/run-program';
import { fetchWithoutTimeout } from './fetch';

/** How long a server gets to end after its input closes, and again after SIGTERM. */
const EXIT_GRACE_MS = 1000;
const MAX_STDERR_LENGTH = 2000;
/** Time for the SDK to parse a stream's last event, and for a server to take note that its session is over. */
const HTTP_GRACE_MS = 2000;
const MAX_CAUSE_LENGTH = 2000;
const CUT_OFF = 'the connection ended before the reply came.';

/** A connection to one server, for one call. */
export interface ServerConnection {
  readonly transport: Transport;
  /** An error's message, with what else is known: the server's stderr, or the HTTP status. */
  explain(error: unknown): string;
  /** Resolves once the server's process or HTTP session has ended. */
  close(): Promise<void>;
}

/**
 * The SDK's own stdio transport ends only its direct child, which for `npx` is not the server, and mixes in the
 * variables of whichever process hosts the engine. This one keeps the SDK's framing and owns the process group.
 */
export function connectStdio(server: Command, fail: (cause: string) => void): ServerConnection {
  // On Windows `npx` is a batch file, which Node's own spawn refuses.
  const child = startProgram(server, crossSpawn as typeof spawn);
  const exited = once(child, 'exit').catch(() => undefined);
  const closed = once(child, 'close').catch(() => undefined);
  const lines = new ReadBuffer();
  let stderr = '';

  const transport: Transport = {
    start: () => Promise.resolve(),
    send: (message) => Promise.resolve(void child.stdin.write(serializeMessage(message))),
    close: () => Promise.resolve(),
  };
  child.on('error', (error) =>
    fail(hasCode(error, 'ENOENT') ? `"${server.command}" was not found. Install it, or give its path.` : error.message),
  );
  child.on('exit', (code, signal) => {
    // The reply may still be in the pipe, and a child of the server may keep that pipe open for good.
    void waitBriefly(closed).then(() => fail(`the server ended (${signal ?? `exit code ${code ?? 0}`}).`));
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = tail(stderr + text, MAX_STDERR_LENGTH)));
  child.stdout.on('data', (chunk: Buffer) => {
    try {
      lines.append(chunk);
    } catch {
      return fail('the reply is larger than 10 MB.');
    }
    deliver(lines, transport);
  });

  return {
    transport,
    explain: (error) => `${messageOf(error)}\n${plainText(stderr)}`.trim(),
    async close() {
      child.stdin.end();
      await waitBriefly(exited);
      signalTree(child, 'SIGTERM');
      await waitBriefly(closed);
      signalTree(child, 'SIGKILL');
      await waitBriefly(exited);
      closePipes(child);
      transport.onclose?.();
    },
  };
}

function deliver(lines: ReadBuffer, transport: Transport): void {
  for (;;) {
    try {
      const message = lines.readMessage();
      if (!message) return;
      transport.onmessage?.(message);
    } catch {
      // Many servers print a banner or a log line among their messages.
    }
  }
}

async function waitBriefly(event: Promise<unknown>): Promise<void> {
  const timer = new AbortController();
  await Promise.race([event, sleep(EXIT_GRACE_MS, undefined, { signal: timer.signal })]);
  timer.abort();
}

export function connectHttp(
  url: string,
  headers: Readonly<Record<string, string>>,
  fail: (cause: string) => void,
): ServerConnection {
  // The SDK's and fetch's own complaints would quote the values, which may be secrets.
  if (!URL.canParse(url) || new URL(url).password) throw new Error('its "url" is not valid, or holds a password.');
  const faulty = Object.keys(headers).find((name) => /[^\t -~\x80-\xff]/.test(headers[name]?.trim() ?? ''));
  if (faulty) throw new Error(`the header ${faulty} holds a character that HTTP does not allow.`);

  const scope = new AbortController();
  let cutOff: NodeJS.Timeout | undefined;

  /** The SDK waits for ever when the stream that should carry the reply ends without it. */
  async function watchedFetch(address: string | URL, init?: RequestInit): Promise<Response> {
    // A single call has no use for the stream of the server's own messages.
    if (init?.method === 'GET' && !new Headers(init.headers).has('last-event-id'))
      return new Response(null, { status: 405 });
    const response = await fetchWithoutTimeout(address, init);
    const isCall = typeof init?.body === 'string' && init.body.includes('"method":"tools/call"');
    if (!isCall || !response.ok || !response.body) return response;

    let resumable = false;
    const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, stream) {
        resumable ||= /^id:/m.test(Buffer.from(chunk).toString());
        stream.enqueue(chunk);
      },
    });
    const ended = () => {
      if (!resumable && !scope.signal.aborted) cutOff = setTimeout(fail, HTTP_GRACE_MS, CUT_OFF);
    };
    response.body.pipeTo(writable).then(ended, ended);
    return new Response(readable, response);
  }

  const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers }, fetch: watchedFetch });
  transport.onerror = ({ message }) => {
    if (message.startsWith('Maximum reconnection attempts')) fail(CUT_OFF);
  };

  return {
    transport,
    explain(error) {
      const status = error instanceof Error && 'code' in error && Number(error.code) >= 300 ? Number(error.code) : 0;
      const cause = error instanceof Error && error.cause ? `: ${messageOf(error.cause)}` : '';
      return head(`${status ? `HTTP ${status}: ` : ''}${messageOf(error)}${cause}`, MAX_CAUSE_LENGTH);
    },
    async close() {
      scope.abort();
      clearTimeout(cutOff);
      const giveUp = setTimeout(() => void transport.close(), HTTP_GRACE_MS);
      await transport.terminateSession().catch(() => undefined);
      clearTimeout(giveUp);
      await transport.close();
    },
  };
}
