import type { Service } from '../../api/api';

type Handlers = Service['handlers'];

/** The calls that show that a person is there. Windows read and configure by themselves, and scripts queue tasks. */
const USER_ACTIONS = [
  ...(['answer', 'holdQuestion', 'revokeGrant', 'type', 'send', 'interrupt', 'finish', 'skipStep'] as const),
  ...(['enqueue', 'runNow', 'prioritise', 'cancel', 'retry', 'check', 'respawn', 'newSession', 'addSession'] as const),
  ...(['requestChanges', 'land', 'markDone', 'discard', 'pauseQueue', 'releaseHolds'] as const),
  'addressPullRequest',
  'withdraw',
  'reviewWithAgent',
  'pick',
] satisfies (keyof Handlers)[];

/** The same handlers, which call `onAction` before each of the user's actions. */
export function noticingUser(handlers: Handlers, onAction: () => void): Handlers {
  const noticing = USER_ACTIONS.map((name) => {
    const handle = (params: never, signal: AbortSignal) => {
      onAction();
      return handlers[name](params, signal);
    };
    return [name, handle] as const;
  });
  return { ...handlers, ...Object.fromEntries(noticing) };
}
