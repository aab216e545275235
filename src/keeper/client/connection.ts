import { rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { basename } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { DroverError } from '../../base/errors';
import type { Logger } from '../../base/logger';
import { MINUTE_MS } from '../../base/time';
import type { Exit } from '../../core/session/exit';
import { endProcess, endTree, goesWithin } from '../../processes/end-tree';
import { readExit, writeExit, type ExitEntry } from '../folder/journal';
import { readChild, readCrash, readRecord, type KeeperRecord } from '../folder/record';
import { Channel, MAX_MESSAGE_BYTES, messageSchema, understands, type Call, type Push, type ResultOf } from '../wire';

export const GONE = Symbol('the keeper has gone');
/** A keeper answers within milliseconds. This allows for a machine that is deep in swap. */
const GREETING_TIMEOUT_MS = MINUTE_MS;
/** A keeper that takes no connection is usually about to exit. */
const EXITING_MS = 500;
const CONNECTION_ATTEMPTS = 4;
/** Longer than a keeper takes to end the most stubborn tree. */
export const KEEPER_STOP_MS = 4000;

interface Waiter {
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** Makes calls to a keeper, and receives what it pushes. */
export class KeeperConnection {
  readonly channel: Channel<{ ref: number; call: Call }>;
  onPush: (push: Push) => void = () => undefined;
  /** Called before any call learns that the keeper has gone. */
  onClose: () => void = () => undefined;
  readonly #waiters = new Map<number, Waiter>();
  #lastRef = 0;

  constructor(input: Readable, output: Writable) {
    this.channel = new Channel(input, output, (message) => this.#receive(message));
    void this.channel.closed.then(() => {
      this.onClose();
      for (const waiter of this.#waiters.values()) waiter.resolve(GONE);
    });
  }

  /** A keeper can go at any time, so that is an answer and not an error. */
  call<Asked extends Call>(call: Asked): Promise<ResultOf<Asked['method']> | typeof GONE> {
    // The keeper would hang up, and the caller would take that for a reason to try again.
    if (Buffer.byteLength(JSON.stringify(call)) > MAX_MESSAGE_BYTES - 100) {
      return Promise.reject(refusal(`the request is larger than ${MAX_MESSAGE_BYTES / 2 ** 20} MB`));
    }
    if (!this.channel.open) return this.channel.closed.then(() => GONE);
    const ref = ++this.#lastRef;
    this.channel.send({ ref, call });
    return new Promise((resolve, reject) => this.#waiters.set(ref, { resolve, reject }));
  }

  #receive(received: unknown): void {
    // What cannot be read here is something that a later keeper has added.
    const message = messageSchema.safeParse(received).data;
    if (!message) return;
    if (!('ref' in message)) return this.onPush(message);
    const waiter = this.#waiters.get(message.ref);
    this.#waiters.delete(message.ref);
    if (message.type === 'result') waiter?.resolve(message.result);
    else waiter?.reject(refusal(message.message));
  }
}

const refusal = (reason: string) => new DroverError('session_refused', `The session refused: ${reason}.`, { reason });

/** A session is either with a keeper that answers, or over. */
type FoundSession =
  { readonly connection: KeeperConnection } | { readonly connection?: undefined; readonly last: ExitEntry };

/** Finds a session's keeper. If that is dead, unreachable or of a version not understood, ends what is left. */
export async function findSession(folder: string, logger: Logger, signal: AbortSignal): Promise<FoundSession> {
  const record = readRecord(folder);
  if (!record) {
    const advice = 'It never started, or its log was old enough to be deleted.';
    throw new DroverError('session_unknown', `There is no session ${basename(folder)}. ${advice}`);
  }
  const { keeper, protocol } = record;
  for (let attempt = 1; ; attempt++) {
    signal.throwIfAborted();
    const last = readExit(folder);
    if (last) return { last };
    if (!keeper || !understands(protocol) || attempt > CONNECTION_ATTEMPTS) break;
    const connection = await greet(keeper, signal);
    if (connection) return { connection };
    if (await goesWithin(keeper.process, EXITING_MS)) break;
  }
  signal.throwIfAborted();
  if (keeper) await endProcess(keeper.process, 'SIGTERM', KEEPER_STOP_MS);
  return { last: await cleanUpAfterKeeper(folder, keeper, 'lost', logger) };
}

/** Kills a keeper that has failed, ends its session's processes and records the exit. */
export async function cleanUpAfterKeeper(
  folder: string,
  keeper: KeeperRecord | undefined,
  cause: Exit['cause'],
  logger: Logger,
): Promise<ExitEntry> {
  if (keeper) await endProcess(keeper.process, 'SIGKILL', KEEPER_STOP_MS);
  const finished = readExit(folder);
  if (finished) return finished;
  if (keeper) {
    logger.warn(`The keeper of session ${basename(folder)} is gone. Ending what it left.`);
    const crash = readCrash(folder);
    if (crash) logger.error(`The keeper of session ${basename(folder)} crashed: ${crash}`);
    const survivors = await endTree({ marker: keeper.marker, root: readChild(folder) });
    if (survivors.length > 0) logger.error(`Could not end process ${survivors.join(', ')} of ${basename(folder)}.`);
    if (process.platform !== 'win32') await rm(keeper.address, { force: true });
  }
  return readExit(folder) ?? writeExit(folder, { cause });
}

/** The connection closes when `signal` aborts. */
async function greet({ address, token }: KeeperRecord, signal: AbortSignal): Promise<KeeperConnection | undefined> {
  const socket = connect(address);
  const connection = new KeeperConnection(socket, socket);
  const hangUp = () => connection.channel.destroy();
  const timeout = setTimeout(hangUp, GREETING_TIMEOUT_MS / CONNECTION_ATTEMPTS);
  signal.addEventListener('abort', hangUp);
  void connection.channel.closed.then(() => signal.removeEventListener('abort', hangUp));
  try {
    return (await connection.call({ method: 'hello', token })) === GONE ? undefined : connection;
  } finally {
    clearTimeout(timeout);
  }
}
