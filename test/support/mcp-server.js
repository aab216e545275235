// A real MCP server for tests. Run as a program it speaks stdio, and appends each call to the file in MCP_CALLS.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { z } from 'zod';

const program = fileURLToPath(import.meta.url);
const text = (value) => ({ content: [{ type: 'text', text: value }] });
const asking = (question) => text(JSON.stringify({ status: 'need_input', question, options: ['red', 'blue'] }));

function buildServer(record) {
  const server = new McpServer({ name: 'sample', version: '1.0.0' });
  const tool = (name, inputSchema, handle) =>
    server.registerTool(name, { inputSchema }, (args, extra) => {
      record({ tool: name, args, pid: process.pid });
      return handle(args, extra);
    });

  tool('echo', { text: z.string() }, (args) => text(args.text));
  tool('get_issue', { number: z.number() }, ({ number }) => text(`Issue ${number}: the export is missing`));
  tool('ask', { answer: z.string().optional() }, ({ answer }) =>
    answer === undefined ? asking('Which colour?') : text(`Painted ${answer}`),
  );
  tool('ask_strictly', z.strictObject({}), (_args, { _meta }) =>
    _meta?.['drover/answer'] ? text(`Painted ${_meta['drover/answer']}`) : asking('Which colour?'),
  );
  tool('fail', {}, () => ({ ...text('The tracker is closed'), isError: true }));
  tool('mixed', {}, () => ({
    content: [...text('A picture').content, { type: 'image', data: 'AA==', mimeType: 'image/png' }],
    structuredContent: { width: 1 },
  }));
  tool('place', { variable: z.string() }, ({ variable }) => text(`${process.cwd()} ${process.env[variable]}`));
  tool('crash', {}, () => {
    console.error('Out of cheese');
    process.exit(3);
  });
  tool('hang', {}, () => new Promise(() => {}));
  tool('leave_child', {}, async () => {
    const stubborn = 'process.on("SIGTERM", () => {}); console.log(process.pid); setTimeout(() => {}, 120000)';
    const [pid] = await once(spawn(process.execPath, ['-e', stubborn]).stdout, 'data');
    return text(String(pid).trim());
  });
  return server;
}

/** An entry for `mcpServers`. */
export const stdioServer = (callsFile) => ({
  command: process.execPath,
  args: [program],
  env: { MCP_CALLS: callsFile },
});

/** Each call so far, as `{tool, args, pid}`. */
export const recordedCalls = (callsFile) =>
  existsSync(callsFile)
    ? readFileSync(callsFile, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    : [];

/** The same tools over streamable HTTP on loopback, for requests that bear `token`. */
export async function startHttpServer(token) {
  const calls = [];
  const sessions = new Map();
  const http = createServer(async (request, response) => {
    if (request.headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end('Who are you?');
    let transport = sessions.get(request.headers['mcp-session-id']);
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
        onsessionclosed: (id) => sessions.delete(id),
      });
      await buildServer((call) => calls.push(call)).connect(transport);
    }
    await transport.handleRequest(request, response);
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${http.address().port}/mcp`,
    calls,
    sessions,
    dropConnections: () => http.closeAllConnections(),
    async close() {
      await Promise.all([...sessions.values()].map((transport) => transport.close()));
      http.close().closeAllConnections();
    },
  };
}

if (process.argv[1] === program) {
  console.log('A banner, as careless servers print');
  const record = (call) => appendFileSync(process.env.MCP_CALLS, `${JSON.stringify(call)}\n`);
  await buildServer(record).connect(new StdioServerTransport());
}
