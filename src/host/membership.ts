import type { Socket } from 'node:net';
import type { Api } from '../api/api';
import { ClientStreams, createApi } from '../api/client';
import { fromWire, HELLO, PROTOCOL, STOP_SERVING, VERSION, type Welcome } from '../api/protocol';
import { openWire, type Wire } from '../api/wire';
import type { Environment } from '../base/environment';
import { DroverError, messageOf } from '../base/errors';
import type { Logger } from '../base/logger';
import { unlessAborted } from '../base/scope';
import type { DispatcherInfo } from '../core/scheduling/dispatchers';
import { elect } from './election';
import { host, type Hosting, type Start } from './hosting';

/** Far longer than a host takes to start or to drain, so one that says nothing for this long is frozen. */
const GREETING_TIMEOUT_MS = 30_000;
/** An engine that cannot start needs a person to fix the cause, so there is no hurry to try again. */
const RETRY_MS = 5000;
const CANCEL_WAIT_MS = 3000;

export interface Connection {
  readonly api: Api;
  readonly home: string;
  /** Whether the engine runs in this process now. */
  readonly hosting: boolean;
  /** Lets go of the engine, as `close` does, but only until `resumed`. Calls and streams wait meanwhile. */
  standAside(resumed: Promise<unknown>): Promise<void>;
  /** Hands the engine over if it runs here. Agents carry on. */
  close(): Promise<void>;
}

export interface JoinOptions {
  readonly home: string;
  readonly logger: Logger;
  /** Queued tasks start only while some connection has this set. */
  readonly dispatch: boolean;
  /** What this process is, for those who ask who keeps the queue moving. */
  readonly dispatcher?: Omit<DispatcherInfo, 'pid'>;
  /** Told when the user has asked a `serve` to end. */
  readonly onStop?: () => void;
  /** The default for calls that take an environment. */
  readonly environment: Environment;
  /** Told when the engine has gone and no other can be had. The connection keeps trying. */
  readonly onTrouble?: (error: unknown) => void;
}

const closedError = () => new DroverError('connection_closed', 'This connection to Drover has been closed.');

/** One process's part in the engine: always a client, and the host as well whenever no other process is. */
class Membership {
  readonly streams: ClientStreams;
  hosting: Hosting | undefined;
  readonly #left = new AbortController();
  #joining: Promise<Wire> | undefined;
  #socket: Socket | undefined;
  #resumed: Promise<unknown> | undefined;
  #retry: NodeJS.Timeout | undefined;
  readonly #cancelling = new Set<Promise<unknown>>();

  constructor(
    private readonly options: JoinOptions,
    private readonly start: Start,
  ) {
    this.streams = new ClientStreams(options.logger);
  }

  wire(): Promise<Wire> {
    if (this.#left.signal.aborted) return Promise.reject(closedError());
    this.#joining ??= this.#join().catch((error: unknown) => {
      this.#joining = undefined;
      throw error;
    });
    return this.#joining;
  }

  async standAside(resumed: Promise<unknown>): Promise<void> {
    await this.#joining?.catch(() => undefined);
    this.#resumed = resumed;
    this.#socket?.destroy();
    await this.#resign();
  }

  /** The engine carries on with the calls of a client that has gone, so it has to hear of a cancellation first. */
  readonly onCancel = (answered: Promise<unknown>): void => {
    const heard = unlessAborted(answered, AbortSignal.timeout(CANCEL_WAIT_MS))
      .catch(() => undefined)
      .finally(() => this.#cancelling.delete(heard));
    this.#cancelling.add(heard);
  };

  async leave(): Promise<void> {
    if (this.#cancelling.size > 0) await Promise.all(this.#cancelling);
    this.#left.abort(closedError());
    clearTimeout(this.#retry);
    this.#socket?.destroy();
    await this.#joining?.catch(() => undefined);
    await this.#resign();
  }

  async #resign(): Promise<void> {
    await this.hosting?.stop();
    this.hosting = undefined;
  }

  /** The host talks to its own engine through the socket too, so there is one path, and every value is plain JSON. */
  async #join(): Promise<Wire> {
    const { home, logger } = this.options;
    for (;;) {
      await this.#resign();
      await this.#resumed;
      const { socket, lock } = await elect(home, this.#left.signal);
      this.#socket = socket;
      try {
        if (lock) this.hosting = await host(lock, this.start, logger);
        this.#left.signal.throwIfAborted();
        const wire = await this.#greet(socket);
        if (!wire) continue;
        logger.info(lock ? `Hosting the engine for ${home}.` : `Connected to the engine for ${home}.`);
        return wire;
      } catch (error) {
        socket.destroy();
        throw error;
      }
    }
  }

  /** Gives nothing if the host goes before it has answered. */
  async #greet(socket: Socket): Promise<Wire | undefined> {
    const wire = openWire(socket);
    wire.rpc.onNotification(STOP_SERVING, () => this.options.onStop?.());
    wire.rpc.listen();
    let timer: NodeJS.Timeout | undefined;
    const frozen = new Promise<never>((_resolve, reject) => {
      const message =
        `The process that hosts Drover's engine for ${this.options.home} does not answer. ` +
        'If it is a frozen window or a suspended drover command, resume or close it.';
      timer = setTimeout(() => reject(new DroverError('engine_unresponsive', message)), GREETING_TIMEOUT_MS);
    });
    try {
      const { dispatch, dispatcher = { kind: 'other' } } = this.options;
      const hello = { protocol: PROTOCOL, version: VERSION, dispatch, dispatcher: { ...dispatcher, pid: process.pid } };
      this.streams.attach(wire, await Promise.race([wire.rpc.sendRequest<Welcome>(HELLO, hello), frozen]));
      wire.closed.addEventListener('abort', () => {
        this.#joining = undefined;
        this.#rejoin();
      });
      return wire;
    } catch (error) {
      if (wire.closed.aborted) return undefined;
      throw fromWire(error) ?? error;
    } finally {
      clearTimeout(timer);
    }
  }

  #rejoin(lastTrouble?: string): void {
    this.wire().catch((error: unknown) => {
      if (this.#left.signal.aborted) return;
      const trouble = messageOf(error);
      clearTimeout(this.#retry);
      this.#retry = setTimeout(() => this.#rejoin(trouble), RETRY_MS);
      if (trouble === lastTrouble) return;
      this.options.logger.error(trouble);
      this.options.onTrouble?.(error);
    });
  }
}

/** Connects to the engine, running it with `start` whenever no other process does. */
export async function joinEngine(options: JoinOptions, start: Start): Promise<Connection> {
  const membership = new Membership(options, start);
  await membership.wire().catch(async (error: unknown) => {
    await membership.leave();
    throw error;
  });
  return {
    api: createApi({
      wire: () => membership.wire(),
      streams: membership.streams,
      environment: options.environment,
      onCancel: membership.onCancel,
    }),
    home: options.home,
    get hosting() {
      return membership.hosting !== undefined;
    },
    standAside: (resumed) => membership.standAside(resumed),
    close: () => membership.leave(),
  };
}
