import { distance } from 'fastest-levenshtein';

/** Ways to agree that are in no label. */
const AGREEING = 'yes ok okay yeah yep sure allow approve accept always grant permit proceed ahead lgtm'.split(' ');

/** Words that go with agreeing, and give no reason. */
const FILLERS =
  'it this that the for in go please just once now all time session task repository project command plan'.split(' ');

const KNOWN = [...AGREEING, ...FILLERS];

const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

/** The word itself, its start, or a misspelling of it. */
function resembles(typed: string, word: string): boolean {
  if (word.startsWith(typed)) return true;
  if (word.length < 4) return false;
  const letters = (text: string) => text.split('').sort().join('');
  const edits = word.length > 5 && typed[0] === word[0] ? 2 : 1;
  return distance(typed, word) <= edits || letters(typed) === letters(word);
}

/**
 * The label that a text was probably meant to be, at a permission or a plan, whose last label refuses. A text with any
 * word of its own is a reason, and no near miss, unless it opens with a label that agrees.
 */
export function nearestLabel(text: string, labels: readonly string[]): string | undefined {
  const words = wordsOf(text);
  const joined = words.join('');
  if (joined === '') return undefined;
  if (/^\d$/.test(joined)) return labels[Number(joined) - 1];
  // "Allow, but be careful" agrees, and as a reason it would refuse.
  const opening = wordsOf(text.split(/[,;:.!]\s/, 1)[0] ?? '').join('');
  const opened = labels.slice(0, -1).find((label) => wordsOf(label).join('') === opening);
  if (opened) return opened;
  const whole = labels.find((label) => resembles(joined, wordsOf(label).join('')));
  // "Deny it" and "No!" do what was meant when they are sent as a reason.
  if (whole) return whole === labels.at(-1) && words.length > 1 ? undefined : whole;

  const isAmong = (known: readonly string[]) => (word: string) => known.some((each) => resembles(word, each));
  // Short words such as "no" and "a" start too many others to count as their start.
  const isKnown = (word: string) => (word.length > 3 ? isAmong(KNOWN)(word) : KNOWN.includes(word));
  if (!words.every(isKnown) || !words.some(isAmong(AGREEING))) return undefined;
  const telling = words.filter((word) => !['for', 'in', 'this'].includes(word));
  const score = (label: string) => telling.filter(isAmong(wordsOf(label))).length;
  return labels.slice(0, -1).toSorted((a, b) => score(b) - score(a))[0];
}
