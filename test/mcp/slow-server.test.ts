import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { callMcpTool } from '../../src/mcp/client/call-tool';

/** Where Node keeps the agent that holds `fetch`'s limits. */
const DISPATCHER = Symbol.for('undici.globalDispatcher.1');
const SERVER = {
  protocolVersion: '2025-06-18',
  capabilities: { tools: {} },
  serverInfo: { name: 'slow', version: '1' },
};

describe('an MCP server that is silent for longer than fetch waits', () => {
  let server, url, usual;

  /** Resolves once `fetch`, whose 300 s are shortened here, has given up on a request that began after the call. */
  const outwaitFetch = () => assert.rejects(fetch(`${url}/silent`), (error) => /TIMEOUT/.test(error.cause.code));

  async function answer(request, response) {
    if (request.url === '/silent') return;
    if (request.url === '/moved') return response.writeHead(307, { location: '/mcp' }).end();
    const { id, method, params } = await json(request);
    const reply = (result) => JSON.stringify({ jsonrpc: '2.0', id, result });
    if (id === undefined) return response.writeHead(204).end();
    const streamed = params.name === 'streamed';
    response.setHeader('content-type', streamed ? 'text/event-stream' : 'application/json');
    if (method === 'initialize') return response.end(reply(SERVER));
    if (streamed) response.flushHeaders();
    await outwaitFetch();
    const done = reply({ content: [{ type: 'text', text: 'done' }] });
    response.end(streamed ? `data: ${done}\n\n` : done);
  }

  before(async () => {
    server = createServer(answer).listen(0, '127.0.0.1');
    await once(server, 'listening');
    url = `http://127.0.0.1:${server.address().port}`;
    await fetch('data:,');
    usual = globalThis[DISPATCHER];
    globalThis[DISPATCHER] = new usual.constructor({ headersTimeout: 500, bodyTimeout: 1 });
  });

  after(() => {
    globalThis[DISPATCHER] = usual;
    server.close().closeAllConnections();
  });

  it('is waited for, before its headers and within its stream, behind a redirect too', async () => {
    const call = (tool) => ({ server: { url: `${url}/moved`, headers: {} }, tool, args: {}, cwd: '.', env: {} });
    const results = ['plain', 'streamed'].map((tool) => callMcpTool(call(tool), new AbortController().signal));
    assert.deepEqual(await Promise.all(results), Array(2).fill({ ok: true, output: 'done' }));
  });
});
