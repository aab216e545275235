import type { Logger } from '../../base/logger';
import type { Exit } from '../../core/session/exit';
import { goesWithin } from '../../processes/end-tree';
import { writeExit } from '../folder/journal';
import { claim, readRecord } from '../folder/record';
import { PROTOCOL } from '../wire';
import { cleanUpAfterKeeper, GONE, findSession, KEEPER_STOP_MS } from './connection';

/** A keeper exits just after it has answered `end`, unless the disk is full. */
const KEEPER_EXIT_MS = 1500;

/** Asks the keeper to end its session, and does so without it if it is frozen or dead. */
export async function end(folder: string, logger: Logger): Promise<Exit> {
  if (!readRecord(folder) && preventStart(folder)) return writeExit(folder, { cause: 'ended' }).exit;
  const keeper = readRecord(folder)?.keeper;

  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), 2 * KEEPER_STOP_MS);
  try {
    const found = await findSession(folder, logger, deadline.signal);
    const exit = found.connection ? await found.connection.call({ method: 'end' }) : found.last.exit;
    if (exit !== GONE) {
      if (keeper) await goesWithin(keeper.process, KEEPER_EXIT_MS);
      return exit;
    }
  } catch (error) {
    if (!deadline.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
    deadline.abort();
  }
  return (await cleanUpAfterKeeper(folder, keeper, 'ended', logger)).exit;
}

/** Makes sure that a session never starts: a keeper that an earlier engine launched may be about to start it. */
function preventStart(folder: string): boolean {
  try {
    return claim(folder, { protocol: PROTOCOL });
  } catch {
    // Cancelling must work on a full disk, where no keeper can claim the session either.
    return true;
  }
}
