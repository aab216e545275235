import type { Option, Part } from '../core/question/question';
import type { Asking } from './cli';

/** A question with one answer, which may be the user's own words. */
export const singleChoice = (text: string, options: readonly Option[] = []): Part => ({
  text,
  options,
  multiple: false,
  freeText: true,
});

export const questionAsk = (parts: readonly Part[]): Asking => ({
  kind: 'question',
  text: parts.map(({ text }) => text).join('\n'),
  parts,
});

/** Text as far as drawing it leaves it alone: wrapping and Markdown change only spaces and punctuation. */
export const gist = (text: string): string => text.replace(/[^\p{L}\p{N}]/gu, '');

/** The parts from the one on the screen onwards, since a person may have answered some. None if it is not among them. */
export function fromShown(parts: readonly Part[], shown: Asking): readonly Part[] {
  const seen = gist(shown.text);
  const gists = parts.map(({ text }) => gist(text));
  const index = gists.includes(seen) ? gists.indexOf(seen) : gists.findIndex((whole) => whole.includes(seen));
  return index < 0 ? [] : parts.slice(index);
}
