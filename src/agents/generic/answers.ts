import { lastLine } from '../../base/text';
import type { Ask, Reply } from '../../core/question/question';
import type { Keyboard } from '../cli';
import { keys } from '../keyboard';
import { answerNotTaken } from '../terminal/screen-keys';

const YES_OR_NO = /\by(es)?\s*\/\s*no?\b|\(y\)es.*\(n\)o/i;

/** Answers the two forms that need no knowledge of the CLI: a numbered menu, and a line that offers y/n. */
export async function answerByPattern(_ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void> {
  const { menu, view } = await keyboard.look();
  const allow = reply.kind === 'allow';
  if (menu)
    return keyboard.choose(
      allow ? /^(yes|allow|approve)\b(?!.*(always|again|session|all\b))/i : /^(no|deny|reject)\b/i,
    );
  if (!YES_OR_NO.test(lastLine(view.lines.join('\n'))))
    throw answerNotTaken('the screen shows neither a menu nor a y/n choice');
  return keyboard.press(`${allow ? 'y' : 'n'}${keys.enter}`);
}
