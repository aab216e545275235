// Questions to the person at this terminal.
import { createInterface } from 'node:readline/promises';
import { oneLine, paragraphs } from '../base/text';
import type { Choice, Part, QuestionView } from '../core/question/question';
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

export function showQuestion({ title, text, detail }: QuestionView, task?: string): void {
  tell(
    `\n${title}${task ? ` (${task})` : ''} asks:\n${indented(detail?.text.includes(text) ? detail.text : paragraphs(text, detail?.text))}`,
  );
}

const numbered = (options: Part['options']) =>
  options
    .map(
      ({ label, description }, index) =>
        `  ${index + 1}. ${oneLine(description ? `${label}: ${description}` : label, 300)}`,
    )
    .join('\n');

/** A line for each part, or nothing if one is left empty. */
export async function askEachPart(parts: readonly Part[]): Promise<string[] | undefined> {
  const lines: string[] = [];
  for (const { text, options, multiple, freeText } of parts) {
    if (parts.length > 1) tell(text);
    if (options.length > 0) tell(numbered(options));
    const ways = [
      options.length > 0 && (multiple ? 'numbers, with commas between' : 'a number'),
      freeText && 'your own words',
    ];
    const line = await askLine(`Type ${ways.filter(Boolean).join(' or ')} (Enter alone skips): `);
    interrupted.throwIfAborted();
    if (!line) return undefined;
    lines.push(line);
  }
  return lines;
}

/** Asks a question that has choices, by their numbers. */
export async function askChoice(question: QuestionView, signal: AbortSignal): Promise<Choice[] | undefined> {
  showQuestion(question);
  const choices: Choice[] = [];
  for (const { options, multiple } of question.parts) {
    tell(numbered(options));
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
