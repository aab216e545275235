import { plainText } from '../../base/text';
import { choiceText } from '../../core/question/answers';
import type { Ask, Reply } from '../../core/question/question';
import type { Keyboard } from '../cli';
import { denial } from '../denial';
import { keys, paste } from '../keyboard';
import { IMPLEMENT, OTHER_ANSWER } from './dialogs';

export async function answerOnScreen(ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void> {
  const { menu } = await keyboard.look();
  if (reply.kind === 'allow' && ask.kind === 'plan') {
    await keyboard.choose(IMPLEMENT);
    // Codex goes back to its prompt, at rest, before it starts on the plan.
    return keyboard.expect(({ activity, message }) =>
      activity === 'idle'
        ? message !== undefined && !/^(Model changed|Proposed Plan)/.test(message)
        : activity !== 'plan' && activity !== 'unknown',
    );
  }
  if (reply.kind === 'allow') return keyboard.choose(/^Yes, (proceed|just this once|grant these)/);
  if (reply.kind === 'deny') {
    // Esc refuses every kind of ask, and ends the turn.
    if (menu) await keyboard.press(keys.escape);
    return keyboard.prompt(denial(ask, reply.message));
  }
  if (!menu) {
    const answers = reply.choices.map((choice, index) => `${ask.parts[index]?.text ?? ''}\n${choiceText(choice)}`);
    return keyboard.prompt(answers.join('\n\n'));
  }
  for (const [index, choice] of reply.choices.entries()) {
    // A label is drawn with its spaces changed, so it is found by its place.
    const place = ask.parts[index]?.options.findIndex(({ label }) => label === choice.labels[0]) ?? -1;
    const shown = (await keyboard.look()).menu?.labels[place];
    await keyboard.select(shown ?? choice.labels[0] ?? OTHER_ANSWER);
    if (choice.text) {
      await keyboard.press(keys.tab);
      await keyboard.press(paste(plainText(choice.text)));
    }
    await keyboard.press(keys.enter);
  }
}
