import { DroverError } from '../../core/errors';
import type { Ask, Choice, Part, Reply } from '../../core/question';
import { plainText } from '../../core/text';
import type { Keyboard } from '../cli';
import { denial } from '../denial';
import { keys, paste } from '../keys';
import { ACCEPT_PLAN, ALLOW_ONCE, boxOf } from './boxes';

/** The field for feedback on a plan is the third row, whatever has been typed in it. */
const FEEDBACK_ROW = 3;
/** The row that ends a multiple choice is the last, and has no number. */
const DONE_ROW = Infinity;
/** Four options and the three rows that Gemini CLI adds, with room to spare. */
const MAX_MOVES = 12;

const notTaken = () =>
  new DroverError('answer_not_taken', 'Gemini CLI did not show the expected choices. Answer in the terminal.');

/** Long lists scroll, so a row is reached by its number rather than by a label that may be out of sight. */
async function moveTo(number: number, keyboard: Keyboard): Promise<void> {
  for (let moves = 0; moves < MAX_MOVES; moves++) {
    const { view } = await keyboard.look();
    const pointed = boxOf(view.lines).findLast((line) => line.startsWith('●')) ?? '';
    const selected = /^● +Done$/.test(pointed) ? DONE_ROW : Number(/^● +(\d+)\./.exec(pointed)?.[1]);
    if (selected === number) return;
    if (!selected) break;
    await keyboard.press(selected < number ? keys.down : keys.up);
  }
  throw notTaken();
}

async function write(text: string, keyboard: Keyboard): Promise<void> {
  await keyboard.press(paste(plainText(text)));
  await keyboard.press(keys.enter);
}

async function answerPart({ options, multiple }: Part, { labels, text }: Choice, keyboard: Keyboard): Promise<void> {
  if (options.length === 0) return write(text ?? '', keyboard);
  const rows = labels.map((chosen) => options.findIndex(({ label }) => label === chosen) + 1);
  const ownWordsRow = options.length + (multiple && options.length > 1 ? 2 : 1);
  if (text) {
    await moveTo(ownWordsRow, keyboard);
    // This row submits the part, so whatever else was chosen is said in it.
    return write([...labels, text].join(', '), keyboard);
  }
  for (const row of multiple ? [...rows, DONE_ROW] : rows) {
    await moveTo(row, keyboard);
    await keyboard.press(keys.enter);
  }
}

export async function answerOnScreen(ask: Ask, reply: Reply, keyboard: Keyboard): Promise<void> {
  if (reply.kind === 'allow') return keyboard.choose(ask.kind === 'plan' ? ACCEPT_PLAN : ALLOW_ONCE);
  if (reply.kind === 'deny' && ask.kind === 'plan') {
    await moveTo(FEEDBACK_ROW, keyboard);
    return write(reply.message || 'Do not implement this plan.', keyboard);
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
