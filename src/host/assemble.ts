import { join } from 'node:path';
import { createAgents } from '../agents/registry';
import { messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { startEngine } from '../engine/engine';
import type { CallMcpTool } from '../engine/ports/mcp';
import { createGit } from '../git/git';
import { openSessions } from '../keeper/sessions';
import { openStore } from '../store/store';
import { openTaskFiles } from '../store/task-files';
import { createSystem } from '../system/system';
import type { Hostable } from './hosting';

interface Place {
  readonly home: string;
  readonly dist: string;
  readonly logger: Logger;
}

/** The SDK is slow to load, and few tasks need it. */
const callMcpTool: CallMcpTool = async (...call) => (await import('../mcp/client/call-tool')).callMcpTool(...call);

/** The composition root: the one place where the engine meets its adapters. */
export async function assemble({ home, dist, logger }: Place, displaced: () => void): Promise<Hostable> {
  const opened: { close(): unknown }[] = [];
  const own = <Part extends { close(): unknown }>(part: Part) => (opened.unshift(part), part);

  /** Last opened, first closed. One part's failure does not keep the store from saving. */
  async function close(): Promise<void> {
    for (const part of opened.splice(0)) {
      try {
        await part.close();
      } catch (error) {
        logger.error(`The engine did not stop cleanly: ${messageOf(error)}`);
      }
    }
  }

  try {
    const store = own(await openStore({ home, wasmPath: join(dist, 'sql-wasm.wasm'), logger, displaced }));
    const files = own(await openTaskFiles({ home, logger }));
    const sessions = own(await openSessions({ home, dist, logger }));
    const agents = createAgents({ sessions, logger });
    const git = createGit({ logger });
    const system = createSystem({ logger });
    const engine = own(await startEngine({ home, store, files, sessions, agents, git, callMcpTool, system, logger }));
    return { service: engine, setDispatching: (on) => engine.setDispatching(on), close };
  } catch (error) {
    await close();
    throw error;
  }
}
