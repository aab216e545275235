import { choiceText } from '../../core/answers';
import type { Ask, Choice, Part, Reply } from '../../core/question';
import { plainText } from '../../core/text';
import type { Keyboard, View } from '../cli';
import { denial } from '../denial';
import { keys, paste } from '../keys';
import { answerNotTaken } from '../session/screen-keys';
import { ACCEPT_PLAN, ALLOW_ONCE, boxOf } from './boxes';

/** The field for feedback on a plan is the third row, whatever has been typed in it. */
const FEEDBACK_ROW = 3;
/** The row that ends a multiple choice is the last, and has no number. */
const DONE_ROW = Infinity;
/** Four options and the three rows that Gemini CLI adds, with room to spare. */
const MAX_MOVES = 12;

const notTaken = () => answerNotTaken('Gemini CLI did not show the expected choices');

const pointedRow = ({ lines }: View): string => boxOf(lines).findLast((line) => line.startsWith('●')) ?? '';

const numberOf = (row: string): number =>
  /^● +Done$/.test(row) ? DONE_ROW : Number(/^● +(\d+)\./.exec(row)?.[1] ?? 0);

/** Long lists scroll, so a row is reached by its number rather than by a label that may be out of sight. */
async function moveTo(number: number, keyboard: Keyboard): Promise<void> {
  for (let moves = 0; moves < MAX_MOVES; moves++) {
    const selected = numberOf(pointedRow((await keyboard.look()).view));
    if (!selected || !number) break;
    if (selected === number) return;
    await keyboard.press(selected < number ? keys.down : keys.up);
    await keyboard.expect(({ view }) => ![0, selected].includes(numberOf(pointedRow(view))));
  }
  throw notTaken();
}

/** Presses Enter, and waits for the next page or the end of the dialog. */
async function submit(keyboard: Keyboard): Promise<void> {
  const page = (await keyboard.look()).ask?.text;
  await keyboard.press(keys.enter);
  await keyboard.expect(({ ask, activity }) => activity !== 'unknown' && ask?.text !== page);
}

async function answerPart({ options, multiple }: Part, { labels, text }: Choice, keyboard: Keyboard): Promise<void> {
  const rows = labels.map((chosen) => options.findIndex(({ label }) => label === chosen) + 1);
  if (text) {
    // The row for the user's own words submits the part, so whatever else was chosen is said in it.
    if (options.length > 0) await moveTo(options.length + (multiple && options.length > 1 ? 2 : 1), keyboard);
    await keyboard.press(paste(plainText(choiceText({ labels, text }))));
  } else if (multiple) {
    for (const row of rows) {
      await moveTo(row, keyboard);
      await keyboard.press(keys.enter);
      await keyboard.expect(({ view }) => /^● +\d+\. \[x\]/.test(pointedRow(view)));
    }
    await moveTo(DONE_ROW, keyboard);
  } else await moveTo(rows[0] ?? 0, keyboard);
  await submit(keyboard);
}

export async function answerOnScreen(ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void> {
  if (reply.kind === 'allow') return keyboard.choose(ask.kind === 'plan' ? ACCEPT_PLAN : ALLOW_ONCE);
  if (reply.kind === 'deny' && ask.kind === 'plan') {
    await moveTo(FEEDBACK_ROW, keyboard);
    await keyboard.press(paste(plainText(reply.message || 'Do not implement this plan.')));
    return keyboard.press(keys.enter);
  }
  if (reply.kind === 'deny') {
    await keyboard.press(keys.escape);
    return keyboard.prompt(denial(ask, reply.message));
  }
  for (const [index, part] of ask.parts.entries()) {
    const choice = reply.choices[index];
    if (!choice) throw notTaken();
    await answerPart(part, choice, keyboard);
  }
  const { ask: left } = await keyboard.look();
  if (left?.text.startsWith('Review your answers')) await keyboard.press(keys.enter);
}
