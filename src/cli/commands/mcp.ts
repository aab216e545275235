import { resolve } from 'node:path';
import type { Command } from 'commander';
import { serveTools } from '../../host/mcp';
import { withApi } from '../engine';
import { unlessInterrupted } from '../exit';
import { tell } from '../output';

function mcp(options: { folder: string }): Promise<void> {
  if (process.stdin.isTTY)
    tell('This is an MCP server, for an agent to start: `claude mcp add drover -- drover mcp`. Ctrl+C ends it.');
  // A task's agent may have this server from the user's own settings.
  const from = { folder: resolve(options.folder), task: process.env.DROVER_TASK || undefined };
  // A chat can stay open for days, so the engine is joined only for each call.
  const serving = serveTools(from.task ? 'task' : 'chat', (tool, args, signal) =>
    withApi((api) => api.callTool({ ...from, tool, args }, signal)),
  );
  return unlessInterrupted(serving);
}

export function addMcpCommand(program: Command): void {
  program
    .command('mcp')
    .summary('let your chat agent queue and read tasks, as an MCP server')
    .description(
      'Serve MCP on standard input and output. An agent can queue, list and read tasks, and send follow-ups.\n' +
        'Its tasks are drafts unless the setting mcpStartsTasks is on.',
    )
    .option('--folder <folder>', 'the repository that it is for', '.')
    .action(mcp);
}
