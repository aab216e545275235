import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { chat } from './chat';
import { pinned } from './pinned';
import type { ModelRequest, Script } from './script';
import type { HttpReply } from './wire';

export { held, turn } from './script';

const wires = { ...pinned, chat: { wire: chat } };

/**
 * A model on loopback that every pinned CLI can talk to. Assign to `script` to change it. A script that throws gives
 * the CLI an API error, and `close` throws the same, so an assertion in a script fails the test.
 */
export async function startModel(script: Script = () => 'Done.') {
  const failures: unknown[] = [];

  async function answer(path: string, raw: string): Promise<HttpReply> {
    const [cli, { wire }] = Object.entries(wires).find(([, { wire }]) => wire.serves(path)) ?? ['', {}];
    if (!wire) model.strays.push(path);
    if (!wire || !raw) return { status: 404, json: {} };
    const body = JSON.parse(raw);
    const aside = wire.aside(body, path);
    if (aside) return aside;
    const request = { ...wire.read(body, path), cli, body };
    model.requests.push(request);
    let reply;
    try {
      reply = await model.script(request);
    } catch (error) {
      failures.push(error);
      reply = { error: { status: 400, message: `The script failed: ${error}` } };
    }
    const usage = { input: 100, output: 10 };
    return wire.write({ usage, ...(typeof reply === 'string' ? { text: reply } : reply) }, request, path);
  }

  const server = createServer(async (incoming, outgoing) => {
    const raw = await text(incoming).catch(() => '');
    const { status = 200, headers, json, events } = await answer(incoming.url, raw);
    outgoing.writeHead(status, { 'content-type': events ? 'text/event-stream' : 'application/json', ...headers });
    outgoing.end(events ? events.map(serverSentEvent).join('') : JSON.stringify(json));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const model = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    script,
    requests: [] as ModelRequest[],
    /** The paths of requests that were for no model. */
    strays: [] as string[],
    async close() {
      server.close().closeAllConnections();
      if (failures.length > 0) throw failures[0];
    },
  };
  return model;
}

const serverSentEvent = (event) =>
  `${event.type ? `event: ${event.type}\n` : ''}data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`;
