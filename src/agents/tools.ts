// Gives a session Drover's own MCP server, and hands that server's calls to the engine.
import { join } from 'node:path';
import { messageOf } from '../base/errors';
import { TOOL_CHANNEL, toolCallSchema } from '../core/opinions/tools';
import type { JournalEntry } from '../core/session/terminal';
import type { FollowRequest } from '../engine/ports/agents';
import type { Sessions, Terminal } from '../engine/ports/sessions';

const SCRIPT = 'task-tools.cjs';

/** A stdio server, as a CLI is to start it. */
export interface ToolServer {
  readonly command: string;
  readonly args: readonly string[];
  /** The session's variables that it needs. Only the keeper knows their values. */
  readonly variables: readonly string[];
  /** For the session's folder, which its processes can read in a sandbox and on an executor too. */
  readonly files: Readonly<Record<string, string>>;
}

/** It runs on the Node that hooks do, since a task's PATH may have none. */
export function toolServer(script: string, folder: string, platform: NodeJS.Platform): ToolServer {
  const variables = ['DROVER_HOOK_URL', 'DROVER_HOOK_SECRET', 'DROVER_HOOK_RUNTIME'];
  if (platform === 'win32') {
    const lines = [
      '@echo off',
      'set NODE_OPTIONS=',
      'set ELECTRON_RUN_AS_NODE=1',
      `"%DROVER_HOOK_RUNTIME%" "%~dp0${SCRIPT}"`,
    ];
    const files = { [SCRIPT]: script, 'task-tools.cmd': `${lines.join('\r\n')}\r\n` };
    return { command: 'cmd.exe', args: ['/d', '/c', join(folder, 'task-tools.cmd')], variables, files };
  }
  const files = {
    [SCRIPT]: script,
    'task-tools.sh': 'NODE_OPTIONS= ELECTRON_RUN_AS_NODE=1 exec "$DROVER_HOOK_RUNTIME" "$1"\n',
  };
  return { command: '/bin/sh', args: [join(folder, 'task-tools.sh'), join(folder, SCRIPT)], variables, files };
}

/** Attaches as `sessions` does, but takes the tool calls out of the journal and answers them. */
export function answeringToolCalls(sessions: Sessions, { onToolCall }: FollowRequest): Pick<Sessions, 'attach'> {
  return {
    attach(id, cursor, listener, signal) {
      async function answer({ seq, body }: Extract<JournalEntry, { type: 'hook' }>): Promise<void> {
        // Entries come while attaching, too.
        await Promise.resolve();
        const terminal = await attaching;
        const call = toolCallSchema.safeParse(body).data;
        const result = await (call && onToolCall?.(call))?.catch((error: unknown) => ({
          text: messageOf(error),
          isError: true,
        }));
        // An engine that is closing leaves the call for the next.
        if (!signal.aborted) await terminal.reply(seq, result ?? { text: 'This is no call of a tool.', isError: true });
      }
      const entry = (each: JournalEntry) => {
        if (each.type !== 'hook' || each.channel !== TOOL_CHANNEL) listener.entry(each);
        // The server asks again if it gets no answer.
        else answer(each).catch(() => undefined);
      };
      const attaching: Promise<Terminal> = sessions.attach(id, cursor, { ...listener, entry }, signal);
      return attaching;
    },
  };
}
