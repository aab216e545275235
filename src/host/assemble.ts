import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createAgents } from '../agents/registry';
import { messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { startEngine } from '../engine/engine';
import { localExecutor, localPlace } from '../executors/local/local';
import { withRemotes } from '../executors/remote/routing';
import { sandboxExecutor } from '../executors/sandbox/sandbox';
import { github } from '../forge/github/github';
import { createGit } from '../git/git';
import { callMcpTool } from '../mcp/client/on-demand';
import { openSessions } from '../keeper/sessions';
import { openSetupCache } from '../store/setup-cache';
import { openStore } from '../store/store';
import { openTaskFiles } from '../store/task-files';
import { createSystem, systemClock } from '../system/system';
import type { Hostable } from './hosting';

interface Installation {
  readonly home: string;
  readonly dist: string;
  readonly logger: Logger;
}

/** The composition root: the one place where the engine meets its adapters. */
export async function assemble({ home, dist, logger }: Installation, displaced: () => void): Promise<Hostable> {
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
    const taskFiles = own(await openTaskFiles({ home, logger, report: store.report }));
    const local = localPlace({ sessions: own(await openSessions({ home, dist, logger })), callMcpTool });
    const git = createGit({ home, logger });
    const sandboxes = sandboxExecutor({ home, dist, local, git, taskFiles }, localExecutor(local));
    const executor = own(withRemotes({ home, dist, git, taskFiles, logger, keepers: local.sessions }, sandboxes));
    const ports = {
      home,
      logger,
      store,
      taskFiles,
      setupCache: openSetupCache(home),
      local,
      executor,
      sandboxes,
      remotes: executor,
      agents: createAgents({ place: local, logger, toolScript: () => readFile(join(dist, 'task-tools.cjs'), 'utf8') }),
      git,
      forge: github,
      clock: systemClock,
      system: createSystem({ logger }),
    };
    const engine = own(await startEngine(ports));
    return { service: engine, setDispatchers: (clients) => engine.setDispatchers(clients), close };
  } catch (error) {
    await close();
    throw error;
  }
}
