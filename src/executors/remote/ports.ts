// Carries TCP connections from this machine's loopback to the far side's, inside the link that is there already.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { Scope } from '../../base/scope';
import type { FarSide } from './far-side';

/** Listens on the same number if that is free, and returns the number. It stops when the place or the engine goes. */
export async function forwardPort(far: FarSide, port: number): Promise<number> {
  const { signal } = far;
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    const scope = new Scope(signal);
    scope.signal.addEventListener('abort', () => socket.destroy());
    socket.on('error', () => undefined).once('close', () => scope.end());
    carry(far, port, socket, scope.signal).catch(() => scope.end());
  });
  const listen = (number: number) => once(server.listen({ port: number, host: '127.0.0.1', signal }), 'listening');
  await listen(port).catch(() => listen(0));
  return (server.unref().address() as AddressInfo).port;
}

async function carry(far: FarSide, port: number, socket: Socket, signal: AbortSignal): Promise<void> {
  const [connection, id] = [await far.connect(signal), randomUUID()];
  const onItem = (data: string) => new Promise((resolve) => socket.write(Buffer.from(data, 'base64'), resolve));
  const incoming = connection.call('dial', { id, port }, { signal, onItem }).then(() => socket.end());
  async function outgoing() {
    for await (const chunk of socket.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>)
      await connection.call('transmit', { id, data: chunk.toString('base64') }, { signal });
    await connection.call('transmit', { id }, { signal });
  }
  await Promise.all([incoming, outgoing()]);
}
