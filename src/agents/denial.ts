import { oneLine } from '../base/text';
import type { Asking } from './cli';

export const DENIAL_OPENING = 'The user declined this:';

/**
 * The prompt that carries a refusal on, where saying no on the screen ends the turn. It names what was refused, since
 * a CLI may drop that call from the conversation.
 */
export const denial = (ask: Asking, message: string): string =>
  `${DENIAL_OPENING} ${oneLine(ask.tool?.subject ?? ask.text, 300)}\n\n${message}`.trimEnd();
