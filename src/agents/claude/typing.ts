import { oneLine } from '../../base/text';
import { choiceText } from '../../core/question/answers';
import type { Ask, Choice, Part, Reply } from '../../core/question/question';
import { keys, paste, type Keyboard, type Typing } from '../screen/keyboard';
import { NEXT, OWN_WORDS, SUBMIT } from './dialogs';

/** A paste of more than 800 characters, or of more than three lines, reaches the model marked as quoted material. */
const PIECE = /(?=[^])[^\n]{0,190}\n?[^\n]{0,190}\n?/gu;
/** A paste that ends in the path of an image becomes an attachment, and its text is lost. */
const BEFORE_IMAGE_TYPE = /(?<=\.)(?=png|jpe?g|gif|webp)/i;
/** A space does not disarm a command, nor a word that quits. A backslash does, and a model reads past it. */
const COMMAND = /^(\/|(exit|quit|:w?q!?)$)/i;

const pasted = (text: string): string =>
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

/** The fields of a dialog hold one line. */
const write = (keyboard: Keyboard, text: string): Promise<void> => keyboard.press(pasted(oneLine(text, Infinity)));

/** Answers a dialog by its keys, which is needed only when hooks are off. */
export async function answerOnScreen(ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void> {
  const words =
    reply.kind === 'choices' ? reply.choices.map(choiceText).join(' ') : reply.kind === 'deny' ? reply.message : '';
  const reason = words.trim() || 'The user said no.';
  const [part] = ask.parts;
  if (ask.kind === 'dialog' && part?.multiple)
    return tick(reply.kind === 'choices' ? (reply.choices[0]?.labels ?? []) : [], part, keyboard);
  if (ask.kind === 'dialog')
    return keyboard.press(reply.kind === 'choices' && /^enter /i.test(words) ? keys.enter : keys.escape);
  if (part) {
    const choice = reply.kind === 'choices' ? reply.choices[0] : undefined;
    if (choice) return answerQuestion(part, choice, keyboard);
    await keyboard.press(keyboard.keys.cancel);
    return keyboard.prompt(reason);
  }
  if (reply.kind === 'allow') return ask.kind === 'plan' ? approvePlan(keyboard) : keyboard.choose(/^Yes$/);
  // A refusal with no words would end the turn, where a hook's lets the agent go on.
  await keyboard.select(ask.kind === 'plan' ? /^(Tell Claude|No\b)/ : /^No\b/);
  if (ask.kind === 'permission') await keyboard.press(keys.tab);
  await write(keyboard, reason);
  await keyboard.press(keys.enter);
}

/** Leaves just these boxes ticked, and confirms. */
async function tick(wanted: readonly string[], { options }: Part, keyboard: Keyboard): Promise<void> {
  const { labels = [], ticked = [] } = (await keyboard.readScreen()).menu ?? {};
  const boxes = labels.filter((label) => options.some((option) => option.label === label));
  for (const label of boxes.filter((each) => ticked.includes(each) !== wanted.includes(each))) {
    await keyboard.select(label);
    await keyboard.press(' ');
    await keyboard.expect(({ menu }) => menu?.ticked?.includes(label) === wanted.includes(label));
  }
  const confirm = labels.find((label) => !boxes.includes(label));
  await (confirm ? keyboard.choose(confirm) : keyboard.press(keyboard.keys.accept));
}

/** Never the first row as such, which may hand all further permissions to the CLI's own review. */
async function approvePlan(keyboard: Keyboard): Promise<void> {
  const { menu } = await keyboard.readScreen();
  const edits = /^Yes,( and)? auto-accept edits/;
  await keyboard.choose(menu?.labels.some((label) => edits.test(label)) ? edits : /^Yes(, manually approve edits|$)/);
}

async function answerQuestion(part: Part, choice: Choice, keyboard: Keyboard): Promise<void> {
  const offered = choice.labels.filter((label) => part.options.some((option) => option.label === label));
  const own = choiceText({ labels: choice.labels.filter((label) => !offered.includes(label)), text: choice.text });
  if (part.multiple)
    for (const label of offered) {
      await keyboard.select(label);
      await keyboard.press(' ');
    }
  if (own) {
    await keyboard.select(OWN_WORDS);
    await write(keyboard, part.multiple ? own : choiceText(choice));
  }
  await keyboard.choose(part.multiple ? NEXT : own ? OWN_WORDS : (offered[0] ?? ''));
  if ((await keyboard.readScreen()).menu?.labels[0] === SUBMIT) await keyboard.choose(SUBMIT);
}
