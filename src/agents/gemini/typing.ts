import { hasCode } from '../../base/errors';
import { plainText } from '../../base/text';
import { choiceText } from '../../core/question/answers';
import type { Ask, Choice, Part, Reply } from '../../core/question/question';
import { denial } from '../asks';
import { answerNotTaken, keys, paste, type Keyboard, type Typing } from '../screen/keyboard';
import type { View } from '../screen/screen';
import { unspaced } from '../screen/screen-text';
import { ACCEPT_PLAN, ALLOW_ONCE, boxOf, withoutScrollBar } from './dialogs';

/**
 * Text that Gemini CLI passes on rather than acts on. It runs a leading `/` even after a space, and for `@word` it
 * attaches any file whose name contains the word. A backslash is its only escape, and the model sees it; so an `@`
 * inside a word, as in an address or a version, is left alone.
 */
export const literal = (text: string): string =>
  text.replace(/^\s*\/(?![/*])/, '\\/').replace(/(?<![\\\p{L}\p{N}])@(?=\S)/gu, '\\@');

/** For 40 ms after a paste has been drawn, Gemini CLI takes Enter for a line break. The rest is for a busy machine. */
const ENTER_AFTER_MS = 150;

/**
 * Enter runs the first row of the menu under a command. For a moment that is the list of all commands, which starts with
 * `clear`, so Enter waits until the menu has been narrowed to what was typed.
 */
function wouldMisread(input: string, { lines }: View): boolean {
  const [, command] = /^\/(init|compress)$/.exec(input.trim()) ?? [];
  const lists = (name: string) => lines.some((line) => line.trimStart().startsWith(`${name}  `));
  return command !== undefined && (!lists(command) || lists('quit'));
}

export const typing: Typing = {
  // The space, which is trimmed, keeps a last backslash from escaping Enter.
  prompt: (text) => paste(`${literal(text)} `),
  // Typed key by key, they would be vim's commands in its normal mode.
  commands: { clear: paste('/clear'), init: paste('/init'), compact: paste('/compress') },
  enterAfterMs: ENTER_AFTER_MS,
  wouldMisread,
  interrupt: keys.escape,
  erase: `${keys.control('u')}\x7f`.repeat(20),
};

/** The field for feedback on a plan is the third row, whatever has been typed in it. */
const FEEDBACK_ROW = 3;
/** The row that ends a multiple choice is the last, and has no number. */
const DONE_ROW = Infinity;
/** Four options and the three rows that Gemini CLI adds, with room to spare. */
const MAX_PRESSES = 12;

/** So much of a text is in sight however narrow its field is. */
const SIGN_LENGTH = 8;

const notTaken = () => answerNotTaken('Gemini CLI did not show the expected choices');

const pointedRow = (view: View): string => boxOf(withoutScrollBar(view)).findLast((line) => line.startsWith('●')) ?? '';

const numberOf = (row: string): number =>
  /^● +Done$/.test(row) ? DONE_ROW : Number(/^● +(\d+)\./.exec(row)?.[1] ?? 0);

const boxText = (view: View): string => boxOf(withoutScrollBar(view)).join('\n');

/**
 * Presses a key that must change `aspect`. Gemini CLI draws a page before it listens to it, so on a busy machine a key
 * can be lost. If the wait for its effect runs out, it is pressed once more.
 */
async function press(key: string, keyboard: Keyboard, aspect = boxText): Promise<void> {
  const before = aspect((await keyboard.readScreen()).view);
  const attempt = async (): Promise<void> => {
    await keyboard.press(key);
    await keyboard.expect(({ view }) => aspect(view) !== before);
  };
  await attempt().catch((error: unknown) => {
    if (!hasCode(error, 'answer_not_taken')) throw error;
    return attempt();
  });
}

/** Enter takes the text as of the frame before the last, so the cursor is moved to make one more. */
async function write(text: string, keyboard: Keyboard): Promise<void> {
  const plain = plainText(text).trim();
  // The box can change for other reasons while the paste is lost. A field shows the end of its text, or a stand-in for it.
  const signs = [unspaced(plain.split('\n').at(-1) ?? '').slice(-SIGN_LENGTH), '[Pasted'];
  await press(paste(plain), keyboard, (view) => signs.map((sign) => unspaced(boxText(view)).split(sign).length).join());
  await press(keys.control('a'), keyboard, ({ cursor }) => `${cursor.row},${cursor.col}`);
}

/** Long lists scroll, so a row is reached by its number rather than by a label that may be out of sight. */
async function moveTo(number: number, keyboard: Keyboard): Promise<void> {
  for (let presses = 0; presses < MAX_PRESSES; presses++) {
    // A frame may be half drawn, with no row pointed at.
    let selected = 0;
    await keyboard.readScreen();
    await keyboard.expect(({ view }) => (selected = numberOf(pointedRow(view))) > 0);
    if (!number) break;
    if (selected === number) return;
    await press(selected < number ? keyboard.keys.down : keyboard.keys.up, keyboard);
    await keyboard.expect(({ view }) => ![0, selected].includes(numberOf(pointedRow(view))));
  }
  throw notTaken();
}

/** Presses the key, and waits for the next page or the end of the dialog. */
async function submit(key: string, keyboard: Keyboard): Promise<void> {
  const page = (await keyboard.readScreen()).ask?.text;
  await press(key, keyboard);
  await keyboard.expect(({ ask, activity }) => activity !== 'unknown' && ask?.text !== page);
}

async function answerPart({ options, multiple }: Part, { labels, text }: Choice, keyboard: Keyboard): Promise<void> {
  const rows = labels.map((chosen) => options.findIndex(({ label }) => label === chosen) + 1);
  if (text) {
    // The row for the user's own words submits the part, so whatever else was chosen is said in it.
    if (options.length > 0) await moveTo(options.length + (multiple && options.length > 1 ? 2 : 1), keyboard);
    await write(choiceText({ labels, text }), keyboard);
  } else if (multiple) {
    for (const row of rows) {
      await moveTo(row, keyboard);
      await press(keyboard.keys.accept, keyboard);
      await keyboard.expect(({ view }) => /^● +\d+\. \[x\]/.test(pointedRow(view)));
    }
    await moveTo(DONE_ROW, keyboard);
  } else await moveTo(rows[0] ?? 0, keyboard);
  await submit(text ? keyboard.keys.submit : keyboard.keys.accept, keyboard);
}

export async function answerOnScreen(ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void> {
  if (reply.kind === 'allow') return keyboard.choose(ask.kind === 'plan' ? ACCEPT_PLAN : ALLOW_ONCE);
  if (reply.kind === 'deny' && ask.kind === 'plan') {
    await moveTo(FEEDBACK_ROW, keyboard);
    await write(reply.message || 'Do not implement this plan.', keyboard);
    return keyboard.press(keyboard.keys.submit);
  }
  if (reply.kind === 'deny') {
    await keyboard.press(keyboard.keys.cancel);
    return keyboard.prompt(denial(ask, reply.message));
  }
  for (const [index, part] of ask.parts.entries()) {
    const choice = reply.choices[index];
    if (!choice) throw notTaken();
    await answerPart(part, choice, keyboard);
  }
  const { ask: left } = await keyboard.readScreen();
  if (left?.text.startsWith('Review your answers')) await press(keyboard.keys.accept, keyboard);
}
