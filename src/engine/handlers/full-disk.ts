import { methods, type Service } from '../../api/api';
import { DroverError, hasCode, messageOf } from '../../base/errors';
import type { Store } from '../ports/store';

type Handler = (params: unknown, signal: AbortSignal) => unknown;
type Name = keyof typeof methods;

/** These store nothing, take back what they could not store, or have to work on a full disk. */
const NEED_NO_ROOM: readonly Name[] = ['submit', 'type', 'trustRepository', 'cancel', 'stopAll', 'endSession'];
/** These are tried whatever the room: they stop work, or lower a limit on logs. */
const WORTH_TRYING: readonly Name[] = ['configure', 'pauseQueue'];

/**
 * A change holds from the moment it is made, and is saved when there is room. So on a full disk a call is refused
 * before it changes anything, and one that the disk fills under says that it is not undone.
 */
export function refusingOnFullDisk(
  handlers: Service['handlers'],
  store: Pick<Store, 'requireRoom'>,
): Service['handlers'] {
  const guarded = (name: Name, handler: Handler): Handler => {
    if (!('key' in methods[name].params.shape) || NEED_NO_ROOM.includes(name)) return handler;
    return async (params, signal) => {
      if (!WORTH_TRYING.includes(name)) await store.requireRoom().catch(adding('Nothing was changed.'));
      try {
        return await handler(params, signal);
      } catch (error) {
        return adding('What had been changed by then stands, and is saved when there is room.')(error);
      }
    };
  };
  const all = Object.entries(handlers) as [Name, Handler][];
  return Object.fromEntries(all.map(([name, handler]) => [name, guarded(name, handler)])) as Service['handlers'];
}

const adding =
  (outcome: string) =>
  (error: unknown): never => {
    throw hasCode(error, 'disk_full') ? new DroverError('disk_full', `${messageOf(error)} ${outcome}`) : error;
  };
