import { createServer, type Server, type Socket } from 'node:net';
import type { Knock } from '../plan';
import { splice } from './proxy';

/**
 * Lets the user reach a server in the sandbox. A port is taken on this machine only while the server runs, since each of
 * the task's sessions has the same ports in a network of its own.
 */
export class OwnPorts {
  readonly #servers = new Map<number, Server>();
  readonly #waiting = new Map<number, Socket>();
  #lastId = 0;

  constructor(
    private readonly ports: readonly number[],
    private readonly knock: (knock: Knock) => void,
  ) {}

  offer(listening: readonly number[]): void {
    for (const port of this.ports) {
      const server = this.#servers.get(port);
      if (listening.includes(port)) {
        if (!server) this.#listen(port);
      } else {
        server?.close();
        this.#servers.delete(port);
      }
    }
  }

  join(id: number, inside: Socket | undefined): void {
    const client = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (client && inside) splice(client, inside);
    else (client ?? inside)?.destroy();
  }

  #listen(port: number): void {
    const server = createServer({ pauseOnConnect: true }, (client) => {
      const id = ++this.#lastId;
      this.#waiting.set(id, client);
      client.on('error', () => this.#waiting.delete(id));
      this.knock({ id, port });
    });
    // Another session has the port. It is tried again at the next report.
    server.on('error', () => this.#servers.delete(port));
    this.#servers.set(port, server.listen(port, '127.0.0.1'));
  }
}
