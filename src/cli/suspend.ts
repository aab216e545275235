import type { Connection } from '../host/connect';

const connections = new Set<Connection>();

async function suspend(): Promise<void> {
  let resume: () => void = () => undefined;
  const resumed = new Promise<void>((resolve) => (resume = resolve));
  await Promise.allSettled([...connections].map((connection) => connection.standAside(resumed)));
  // This returns when the shell continues the process.
  process.kill(process.pid, 'SIGSTOP');
  resume();
}

const onSuspend = () => void suspend();

/** A host that stopped at Ctrl+Z would hold up every window, so it hands the engine over first. */
export function standAsideWhenSuspended(connection: Connection): { dispose(): void } {
  if (connections.size === 0) process.on('SIGTSTP', onSuspend);
  connections.add(connection);
  return {
    dispose() {
      connections.delete(connection);
      if (connections.size === 0) process.off('SIGTSTP', onSuspend);
    },
  };
}
