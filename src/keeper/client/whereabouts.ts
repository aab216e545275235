import { rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { basename } from 'node:path';
import { DroverError } from '../../base/errors';
import type { Logger } from '../../base/logger';
import { MINUTE_MS } from '../../base/time';
import type { Exit } from '../../core/session/exit';
import { endProcess, endTree, goesWithin } from '../../processes/end-tree';
import { readExit, writeExit, type ExitEntry } from '../folder/journal-files';
import { readChild, readCrash, readRecord, type KeeperRecord } from '../folder/record';
import { understands } from '../wire/protocol';
import { GONE, Link } from './link';

/** A keeper answers within milliseconds. This allows for a machine that is deep in swap. */
const GREETING_TIMEOUT_MS = MINUTE_MS;
/** A keeper that takes no connection is usually just leaving. */
const LEAVING_MS = 500;
const CONNECTION_ATTEMPTS = 4;
/** Longer than a keeper takes to end the most stubborn tree. */
export const RETIREMENT_MS = 4000;

/** A session is either with a keeper that answers, or over. */
export type Whereabouts = { readonly link: Link } | { readonly link?: undefined; readonly last: ExitEntry };

/** Finds a session's keeper. If that is dead, unreachable or of a version not understood, ends what is left. */
export async function locate(folder: string, logger: Logger, signal: AbortSignal): Promise<Whereabouts> {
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
    const link = await greet(keeper, signal);
    if (link) return { link };
    if (await goesWithin(keeper.process, LEAVING_MS)) break;
  }
  signal.throwIfAborted();
  if (keeper) await endProcess(keeper.process, 'SIGTERM', RETIREMENT_MS);
  return { last: await clearUp(folder, keeper, 'lost', logger) };
}

/** Does what a keeper that has failed did not: ends its tree and finishes its journal. */
export async function clearUp(
  folder: string,
  keeper: KeeperRecord | undefined,
  cause: Exit['cause'],
  logger: Logger,
): Promise<ExitEntry> {
  if (keeper) await endProcess(keeper.process, 'SIGKILL', RETIREMENT_MS);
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

/** The link closes when `signal` aborts. */
async function greet({ address, token }: KeeperRecord, signal: AbortSignal): Promise<Link | undefined> {
  const socket = connect(address);
  const link = new Link(socket, socket);
  const hangUp = () => link.channel.destroy();
  const timeout = setTimeout(hangUp, GREETING_TIMEOUT_MS / CONNECTION_ATTEMPTS);
  signal.addEventListener('abort', hangUp);
  void link.channel.closed.then(() => signal.removeEventListener('abort', hangUp));
  try {
    return (await link.call({ method: 'hello', token })) === GONE ? undefined : link;
  } finally {
    clearTimeout(timeout);
  }
}
