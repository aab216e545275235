import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';

/** `Response` refuses a body with these. */
const WITHOUT_BODY = [204, 205, 304];

/**
 * As much of `fetch` as the SDK uses: it sends text, and follows redirects itself. Node's own gives up on a server that
 * is silent for 300 s, and in the editor a dispatcher that lifts this limit is replaced with the editor's.
 */
export async function fetchWithoutTimeout(address: string | URL, init: RequestInit = {}): Promise<Response> {
  const url = new URL(address);
  const request = (url.protocol === 'https:' ? https : http).request(url, {
    method: init.method,
    // Some gateways refuse a request that names no client.
    headers: { 'user-agent': 'drover', ...Object.fromEntries(new Headers(init.headers)) },
    signal: init.signal ?? undefined,
  });
  // An error after the headers reaches the caller through the body.
  request.on('error', () => undefined).end(init.body ?? undefined);
  const [response] = (await once(request, 'response')) as [IncomingMessage];

  const { statusCode: status = 0, statusMessage: statusText } = response;
  const headers = Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]);
  const body = WITHOUT_BODY.includes(status) ? null : (Readable.toWeb(response) as ReadableStream<Uint8Array>);
  if (!body) response.resume();
  return new Response(body, { status, statusText, headers });
}
