import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { CallToolRequestSchema, ListToolsRequestSchema, type Tool } from '@modelcontextprotocol/sdk/types.js';
import * as z from 'zod';
import { version } from '../../../package.json';
import { messageOf } from '../../base/errors';
import { tools, type CallerKind, type ToolResult } from '../../core/opinions/tools';

type Call = (tool: string, args: unknown, signal: AbortSignal) => Promise<ToolResult>;

/**
 * Serves a caller's tools on standard input and output, until that input ends. It judges nothing: each call goes to the
 * engine as it came, which knows who is calling.
 */
export async function serveTools(kind: CallerKind, call: Call): Promise<void> {
  const { server } = new McpServer({ name: 'drover', version }, { capabilities: { tools: {} } });
  const listed = Object.entries(tools[kind]).map(([name, { description, input, reads }]): Tool => {
    // Some models' APIs refuse a schema that names its dialect.
    const { $schema, ...inputSchema } = z.toJSONSchema(input, { io: 'input' });
    const annotations = { readOnlyHint: reads, destructiveHint: false, openWorldHint: false };
    return { name, description, inputSchema: inputSchema as Tool['inputSchema'], annotations };
  });
  const underWay = new Set<Promise<unknown>>();
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: listed }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal }) => {
    const answer = call(params.name, params.arguments ?? {}, signal).catch((error: unknown): ToolResult => ({
      text: messageOf(error),
      isError: true,
    }));
    underWay.add(answer);
    const { text, isError } = await answer;
    underWay.delete(answer);
    return { content: [{ type: 'text', text }], isError };
  });

  const ended = new Promise((resolve) => process.stdin.once('end', resolve).once('close', resolve));
  await server.connect(new StdioServerTransport());
  await ended;
  // A script may close its end as soon as it has asked.
  await new Promise(setImmediate);
  await Promise.all(underWay);
  await new Promise(setImmediate);
  await new Promise((resolve) => process.stdout.write('', resolve));
}
