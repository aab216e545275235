import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { messageOf } from '../../base/errors';
import { head } from '../../base/text';
import type { Link } from './link';

/** Time for the SDK to parse a stream's last event, and for a server to take note that its session is over. */
const HTTP_GRACE_MS = 2000;
const MAX_CAUSE_LENGTH = 2000;
const CUT_OFF = 'the connection ended before the reply came.';

export function httpLink(url: string, headers: Readonly<Record<string, string>>, fail: (cause: string) => void): Link {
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
    const response = await fetch(address, init);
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
