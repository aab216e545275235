// The program that an executor runs on the far side. It is the same adapters as at home, with no engine and no store.
import { mkdir, realpath } from 'node:fs/promises';
import { localPlace } from '../executors/local/local';
import { workerCalls } from '../executors/remote/worker/calls';
import { accountEnvironment, removeOldVersions } from '../executors/remote/worker/machine';
import { serveCalls } from '../executors/remote/worker/serve';
import { createGit } from '../git/git';
import { openSessions } from '../keeper/sessions';
import { callMcpTool } from '../mcp/client/on-demand';
import { fileLogger } from './home';

/** The loader in `executors/remote/runtime.ts` calls this. After `ready`, standard output is for calls alone. */
export async function serve(folder: string, ready: () => void): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const [root, dist] = [await realpath(folder), __dirname];
  const logger = fileLogger(root);
  const [environment, sessions] = await Promise.all([
    accountEnvironment(root),
    openSessions({ home: root, dist, logger }),
    removeOldVersions(dist).catch(() => undefined),
  ]);
  const git = createGit({ home: root, logger });
  const served = serveCalls(
    root,
    workerCalls({ root, dist, environment, git, local: localPlace({ sessions, callMcpTool }) }),
  );
  ready();
  await served;
  await sessions.close();
  process.exit();
}
