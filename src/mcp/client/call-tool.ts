import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { CallToolResultSchema, type CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import { messageOf } from '../../base/errors';
import { unlessAborted } from '../../base/scope';
import type { McpCall, Place } from '../../engine/ports/executor';
import { connectHttp, connectStdio, type ServerConnection } from './connection';

/** Long enough for `npx` to fetch a server first. */
const CONNECT_TIMEOUT_MS = 120_000;
/** The SDK insists on a limit, and this is the longest that a timer can have. The task's `timeout` is the real one. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;
/** A server whose list of tools never ends must not stall the step. */
const MAX_TOOL_PAGES = 50;

export const callMcpTool: Place['callMcpTool'] = async (call, signal) => {
  signal.throwIfAborted();
  // The SDK never removes its listeners from a signal, so it gets one that ends with this call.
  const scope = new AbortController();
  const abort = () => scope.abort(signal.reason);
  signal.addEventListener('abort', abort);
  const broken = new AbortController();
  let connection: ServerConnection | undefined;
  try {
    connection = connect(call, (cause) => broken.abort(new Error(cause)));
    const result = await unlessAborted(requestCall(connection, call, scope.signal), broken.signal);
    return { ok: result.isError !== true, output: textOf(result) };
  } catch (error) {
    signal.throwIfAborted();
    return { ok: false, output: `Could not call ${call.tool}: ${connection?.explain(error) ?? messageOf(error)}` };
  } finally {
    signal.removeEventListener('abort', abort);
    await connection?.close();
  }
};

/** `fail` is called when no reply can come any more, in cases where the SDK would go on waiting. */
function connect({ server, cwd, env, confine }: McpCall, fail: (cause: string) => void): ServerConnection {
  // Secrets are named in the config and filled in only here, so that they are never stored.
  const fill = (text: string) =>
    text.replace(/\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g, (_whole, name: string, fallback?: string) => {
      const value = env[name] ?? fallback;
      if (value === undefined) throw new Error(`the server's settings use ${name}, which the task does not have.`);
      return value;
    });
  const fillAll = (values: Readonly<Record<string, string>>) =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, fill(value)]));
  if ('url' in server) return connectHttp(fill(server.url), fillAll(server.headers), fail);
  const variables = { ...env, ...fillAll(server.env) };
  const command = { command: fill(server.command), args: server.args.map(fill), cwd, env: variables };
  return connectStdio(confine?.(command, Object.keys(server.env)) ?? command, fail);
}

async function requestCall(
  { transport }: ServerConnection,
  call: McpCall,
  signal: AbortSignal,
): Promise<CallToolResult> {
  const client = new Client({ name: 'drover', version: '1' });
  await client.connect(transport, { signal, timeout: CONNECT_TIMEOUT_MS });
  const params = { name: call.tool, ...(await withAnswer(client, call, signal)) };
  return client.request({ method: 'tools/call', params }, CallToolResultSchema, { signal, timeout: NO_TIMEOUT_MS });
}

/** An answer always travels in `_meta`, and also as the argument `answer` unless the tool's schema rules that out. */
async function withAnswer(client: Client, { tool, args, answer }: McpCall, signal: AbortSignal) {
  if (answer === undefined) return { arguments: args };
  const schema = await inputSchemaOf(client, tool, signal);
  const accepted = schema?.additionalProperties !== false || 'answer' in (schema.properties ?? {});
  return { arguments: accepted ? { ...args, answer } : args, _meta: { 'drover/answer': answer } };
}

async function inputSchemaOf(client: Client, tool: string, signal: AbortSignal) {
  let cursor: string | undefined;
  for (let page = 0; page < MAX_TOOL_PAGES; page++) {
    // A server can call a tool that it will not list; a real fault shows again in the call itself.
    const list = await client.listTools({ cursor }, { signal }).catch(() => undefined);
    const found = list?.tools.find(({ name }) => name === tool);
    cursor = list?.nextCursor;
    if (found || cursor === undefined) return found?.inputSchema;
  }
  return undefined;
}

/** Structured content goes last, where a request for input is looked for, unless the text already is its JSON. */
function textOf({ content, structuredContent }: CallToolResult): string {
  const parts = content.map((part) => {
    if (part.type === 'text') return part.text;
    if (part.type === 'resource') return 'text' in part.resource ? part.resource.text : `[${part.resource.uri}]`;
    return part.type === 'resource_link' ? `[${part.uri}]` : `[${part.type}: ${part.mimeType}]`;
  });
  const json = structuredContent && JSON.stringify(structuredContent);
  const compact = (text: string) => text.replace(/\s/g, '');
  if (json && !parts.some((part) => compact(part) === compact(json))) parts.push(json);
  return parts.join('\n');
}
