import type { Logger } from '../../base/logger';
import type { Exit } from '../../core/session/exit';
import { goesWithin } from '../../processes/end-tree';
import { writeExit } from '../folder/journal';
import { claim, readRecord } from '../folder/record';
import { PROTOCOL } from '../wire';
import { clearUp, GONE, locate, RETIREMENT_MS } from './connection';

/** The keeper goes just after its answer, unless a full disk makes it stay. */
const DEPARTURE_MS = 1500;

/** Asks the keeper to end its session, and does so without it if it is frozen or dead. */
export async function end(folder: string, logger: Logger): Promise<Exit> {
  if (!readRecord(folder) && forestall(folder)) return writeExit(folder, { cause: 'ended' }).exit;
  const keeper = readRecord(folder)?.keeper;

  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), 2 * RETIREMENT_MS);
  try {
    const found = await locate(folder, logger, patience.signal);
    const exit = found.link ? await found.link.call({ method: 'end' }) : found.last.exit;
    if (exit !== GONE) {
      if (keeper) await goesWithin(keeper.process, DEPARTURE_MS);
      return exit;
    }
  } catch (error) {
    if (!patience.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
    patience.abort();
  }
  return (await clearUp(folder, keeper, 'ended', logger)).exit;
}

/** Makes sure that a session never starts: a keeper that an earlier engine sent for may be about to start it. */
function forestall(folder: string): boolean {
  try {
    return claim(folder, { protocol: PROTOCOL });
  } catch {
    // Cancelling must work on a full disk, where no keeper can claim the session either.
    return true;
  }
}
