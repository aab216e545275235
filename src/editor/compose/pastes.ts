import * as vscode from 'vscode';

/** What a box of one line makes of a text that is pasted into it. */
export const flattened = (text: string): string => text.replaceAll('\n', ' ');

/** Puts back the line breaks of what was pasted into a box of one line. */
export class Pastes {
  readonly #texts: string[];
  #value: string;

  /** `start` is the text that the box opens with, before it is flattened. */
  constructor(start: string) {
    this.#texts = [start];
    this.#value = flattened(start);
  }

  /** The clipboard is read only when several words come at once, since a browser asks the user before it allows that. */
  async changedTo(value: string): Promise<void> {
    const before = this.#value;
    if (value === '') return;
    this.#value = value;
    const isPaste = /\S\s+\S/.test(value) && Math.abs(value.length - before.length) > 1 && !before.includes(value);
    if (isPaste) this.#texts.push((await vscode.env.clipboard.readText()).replace(/\r\n?/g, '\n').trim());
  }

  withLineBreaks(value: string): string {
    return this.#texts.reduce((whole, text) => whole.replace(flattened(text), () => text), value);
  }
}
