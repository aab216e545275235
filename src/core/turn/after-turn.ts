import { endsWithQuestion, inputRequest, type InputRequest } from '../question/need-input';
import type { TurnEnd } from '../task/progress';

export interface TurnContext {
  /** The user is talking to the agent in its terminal, so its questions need no carrying. */
  readonly interactive: boolean;
  /** Respawn wraps this turn. */
  readonly respawning: boolean;
  readonly followUpWaiting: boolean;
}

/** `onward` hands the turn back to whoever began it: to respawn, or on to the next step and at last the check. */
export type Sequel =
  { readonly kind: 'ask'; readonly request: InputRequest } | { readonly kind: 'follow-up' | 'onward' };

/** What follows the end of an agent's turn. */
export function afterTurn(end: TurnEnd, { interactive, respawning, followUpWaiting }: TurnContext): Sequel {
  if (end.outcome !== 'completed') return { kind: 'onward' };
  const request = interactive ? undefined : inputRequest(end.message);
  if (request) return { kind: 'ask', request };
  if (followUpWaiting) return { kind: 'follow-up' };
  if (respawning || interactive) return { kind: 'onward' };
  if (!end.changed && endsWithQuestion(end.message))
    return { kind: 'ask', request: { question: end.message, options: [] } };
  return { kind: 'onward' };
}
