import { plainText } from '../../base/text';
import { choiceText } from '../../core/question/answers';
import type { Ask, Reply } from '../../core/question/question';
import { denial } from '../asks';
import { keys, paste, type Keyboard, type Typing } from '../screen/keyboard';
import { IMPLEMENT, OTHER_ANSWER } from './dialogs';

/** The space closes the list of commands, which takes Enter and no other key that the user sends with. */
export const command = (name: string): string => paste(`/${name} `);

export const typing: Typing = {
  // Codex trims both spaces. The first stops `!` and `/` being commands; the last closes the picker that `@` or `$` opens.
  prompt: (text) => paste(` ${text} `),
  // After keys that come all at once, but not after a paste, Enter is taken for a line break.
  commands: { clear: command('clear'), init: command('init'), compact: command('compact') },
  interrupt: keys.escape,
  erase: `${keys.control('u')}\x7f`.repeat(20),
};

export async function answerOnScreen(ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void> {
  const { menu } = await keyboard.readScreen();
  if (reply.kind === 'allow' && ask.kind === 'plan') {
    await keyboard.choose(IMPLEMENT);
    // Codex goes back to its prompt for a moment before it starts on the plan.
    return keyboard.expect(({ activity, message }) =>
      activity === 'idle'
        ? message !== undefined && !/^(Model changed|Proposed Plan)/.test(message)
        : activity !== 'plan' && activity !== 'unknown',
    );
  }
  if (reply.kind === 'allow') return keyboard.choose(/^Yes, (proceed|just this once|grant these)/);
  if (reply.kind === 'deny') {
    // Esc refuses every kind of ask, and ends the turn.
    if (menu) await keyboard.press(keyboard.keys.cancel);
    return keyboard.prompt(denial(ask, reply.message));
  }
  if (!menu) {
    const answers = reply.choices.map((choice, index) => `${ask.parts[index]?.text ?? ''}\n${choiceText(choice)}`);
    return keyboard.prompt(answers.join('\n\n'));
  }
  for (const [index, choice] of reply.choices.entries()) {
    // A label is drawn with its spaces changed, so it is found by its position.
    const position = ask.parts[index]?.options.findIndex(({ label }) => label === choice.labels[0]) ?? -1;
    const shown = (await keyboard.readScreen()).menu?.labels[position];
    await keyboard.select(shown ?? choice.labels[0] ?? OTHER_ANSWER);
    if (choice.text) {
      await keyboard.press(keys.tab);
      await keyboard.press(paste(plainText(choice.text)));
    }
    await keyboard.press(choice.text ? keyboard.keys.submit : keyboard.keys.accept);
  }
}
