// Questions to the person at this terminal.
import { createInterface } from 'node:readline/promises';
import { oneLine, paragraphs } from '../base/text';
import type { Choice, QuestionView } from '../core/question/question';
import { interrupted } from './exit';
import { indented, streams, tell, write } from './output';

export const isSomeoneThere = (): boolean => process.stdin.isTTY && process.stderr.isTTY;

/** The line that was typed, or nothing if the input ended or `signal` aborted. */
async function askLine(prompt: string, signal: AbortSignal = interrupted): Promise<string | undefined> {
  write(prompt, streams.stderr);
  // The terminal does the editing, so Ctrl+C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  try {
    for await (const line of lines) return line.trim();
    write('\n', streams.stderr);
    return undefined;
  } finally {
    lines.close();
  }
}

/** Enter alone gives `usually`. No answer at all is a no. */
export async function askYesOrNo(question: string, usually: boolean, signal?: AbortSignal): Promise<boolean> {
  for (;;) {
    const line = await askLine(`${question} ${usually ? '[Y/n]' : '[y/N]'} `, signal);
    interrupted.throwIfAborted();
    if (line === undefined || /^no?$/i.test(line)) return false;
    if (line === '' || /^y(es)?$/i.test(line)) return line !== '' || usually;
  }
}

/** Asks a question that has choices, by their numbers. */
export async function askChoice(question: QuestionView, signal: AbortSignal): Promise<Choice[] | undefined> {
  const { title, text, detail, parts } = question;
  tell(`\n${title} asks:\n${indented(detail?.text.includes(text) ? detail.text : paragraphs(text, detail?.text))}`);
  const choices: Choice[] = [];
  for (const { options, multiple } of parts) {
    tell(options.map(({ label }, index) => `  ${index + 1}. ${oneLine(label, 300)}`).join('\n'));
    for (;;) {
      const line = await askLine(multiple ? 'Numbers, with commas between: ' : 'Number: ', signal);
      if (line === undefined) return undefined;
      const labels = line.split(',').map((number) => options[Number(number) - 1]?.label);
      if (!labels.every((label) => label !== undefined) || (labels.length > 1 && !multiple)) continue;
      choices.push({ labels });
      break;
    }
  }
  return choices;
}
