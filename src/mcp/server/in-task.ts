// The MCP server in a task's session. It reaches the engine as hooks do, through the session's keeper. That works from a
// sandbox and from an executor, and tells the engine whose call it is.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { TOOL_CHANNEL, toolResultSchema, type ToolCall, type ToolResult } from '../../core/opinions/tools';
import { serveTools } from './serve';

/** An engine that is killed with a call in hand never answers it, so the call is made again, ever more rarely. */
const ASK_AGAIN_MS = { first: 10_000, most: 120_000 };

const { DROVER_HOOK_URL: url = '', DROVER_HOOK_SECRET: secret = '' } = process.env;

async function post(call: ToolCall, signal: AbortSignal): Promise<ToolResult> {
  const headers = { 'x-drover-secret': secret, 'content-type': 'application/json' };
  const posted = request(`${url}/hold/${TOOL_CHANNEL}`, { method: 'POST', agent: false, headers, signal });
  posted.end(JSON.stringify(call));
  const [response] = (await once(posted, 'response')) as [IncomingMessage];
  if (response.statusCode !== 200)
    throw new Error(`Drover did not take the call (status ${response.statusCode ?? 0}).`);
  return toolResultSchema.parse(await json(response));
}

async function call(tool: string, args: unknown, signal: AbortSignal): Promise<ToolResult> {
  const key = randomUUID();
  for (let waitMs = ASK_AGAIN_MS.first; ; waitMs = Math.min(2 * waitMs, ASK_AGAIN_MS.most)) {
    const [patience, giveUp] = [AbortSignal.timeout(waitMs), new AbortController()];
    for (const each of [patience, signal])
      each.addEventListener('abort', () => giveUp.abort(), { signal: giveUp.signal });
    try {
      return await post({ tool, args, key }, giveUp.signal);
    } catch (error) {
      if (signal.aborted || !patience.aborted) throw error;
    }
  }
}

void serveTools('task', call).then(() => process.exit());
