import type { Socket } from 'node:net';
import type { DispatchingClient, Service } from '../api/api';
import { serveClient } from '../api/server';
import type { Logger } from '../base/logger';
import type { Lock } from './election';

/** An engine with its ports. Closing it closes them too. */
export interface Hostable {
  readonly service: Service;
  setDispatchers(clients: readonly DispatchingClient[]): void;
  close(): Promise<void>;
}

/** `displaced` is to be called if another engine turns out to have the store. */
export type Start = (displaced: () => void) => Promise<Hostable>;

export interface Hosting {
  /** Sends the clients on to the next host. The lock is released last, so that host never finds this one writing. */
  stop(): Promise<void>;
}

/** Starts the engine and serves it to all who connect to the lock. If it cannot start, the lock is released. */
export async function host(lock: Lock, start: Start, logger: Logger): Promise<Hosting> {
  const clients = new Set<Socket>();
  const dispatchers = new Set<DispatchingClient>();
  let stopping: Promise<void> | undefined;

  const starting = start(() => void stop().catch(() => undefined));
  const stop = () =>
    (stopping ??= starting
      .then((engine) => {
        lock.admit(undefined);
        for (const client of clients) client.destroy();
        return engine.close();
      })
      .finally(() => lock.release()));

  const engine = await starting.catch((error: unknown) => {
    lock.release();
    throw error;
  });

  function dispatchUntil(client: DispatchingClient, gone: AbortSignal): void {
    const tellEngine = () => !stopping && engine.setDispatchers([...dispatchers]);
    dispatchers.add(client);
    tellEngine();
    gone.addEventListener('abort', () => dispatchers.delete(client) && tellEngine());
  }

  if (!stopping) {
    lock.admit((socket) => {
      clients.add(socket.once('close', () => clients.delete(socket)));
      serveClient(socket, { service: engine.service, dispatchUntil, logger });
    });
  }
  return { stop };
}
