import type { Typing } from '../cli';
import { keys, paste } from '../keyboard';

/** A paste of more than 800 characters, or of more than three lines, reaches the model marked as quoted material. */
const PIECE = /(?=[^])[^\n]{0,190}\n?[^\n]{0,190}\n?/gu;
/** A paste that ends in the path of an image becomes an attachment, and its text is lost. */
const BEFORE_IMAGE_TYPE = /(?<=\.)(?=png|jpe?g|gif|webp)/i;
/** A space does not disarm a command, nor a word that quits. A backslash does, and a model reads past it. */
const COMMAND = /^(\/|(exit|quit|:w?q!?)$)/i;

export const pasted = (text: string): string =>
  (text.match(PIECE) ?? [])
    .flatMap((piece) => piece.split(BEFORE_IMAGE_TYPE))
    .map(paste)
    .join('');

export const typing: Typing = {
  // The space before disarms "!". The one after keeps Enter from completing "@file" or ":emoji", or escaping after "\".
  prompt: (text) => pasted(`${COMMAND.test(text) ? '\\' : ''}${text.replace(/^!/, ' !')} `),
  commands: { clear: paste('/clear'), init: paste('/init'), compact: paste('/compact') },
  interrupt: keys.escape,
  erase: `${keys.control('e')}${`${keys.control('u')}\x7f`.repeat(40)}`,
  stash: keys.control('s'),
};
