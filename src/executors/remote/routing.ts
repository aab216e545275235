import type { Executor, RemoteListener, Remotes } from '../../engine/ports/executor';
import type { RemoteExecutor, RemoteParts } from './remote';

/** Gives the tasks that name an executor to it, and leaves the rest to `here`. Most engines never have one, and load none of that. */
export function withRemotes(
  parts: Omit<RemoteParts, 'listener'>,
  here: Executor,
): Executor & Remotes & { close(): Promise<void> } {
  let engine: RemoteListener | undefined;
  let opened: Promise<RemoteExecutor> | undefined;
  const listener: RemoteListener = {
    reach: (...news) => engine?.reach(...news),
    warn: async (...news) => engine?.warn(...news),
  };
  const remote = () =>
    (opened ??= import('./remote').then(({ openRemoteExecutor }) => openRemoteExecutor({ ...parts, listener })));

  return {
    listen: (given) => (engine = given),
    open: async (task, signal) => (task.placement ? await remote() : here).open(task, signal),
    release: async (task) => (task.placement ? await remote() : here).release(task),
    trial: async (...call) => (await remote()).trial(...call),
    close: async () => (await opened)?.close(),
  };
}
