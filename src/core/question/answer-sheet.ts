import type { Choice, Part } from './question';

/** An answer being put together: a choice for each part of the question. */
export type Sheet = readonly Choice[];

export const blankSheet = (parts: readonly Part[]): Sheet => parts.map(() => ({ labels: [] }));

const isFilled = (choice: Choice | undefined): boolean => Boolean(choice?.labels.length) || choice?.text !== undefined;

export const isComplete = (sheet: Sheet): boolean => sheet.every(isFilled);

/** An answer is sent as soon as it is complete, unless it has a multiple choice, where more may yet be ticked. */
export const sendsItself = (parts: readonly Part[]): boolean => parts.every(({ multiple }) => !multiple);

export function withOption(sheet: Sheet, parts: readonly Part[], index: number, option: number): Sheet {
  const label = parts[index]?.options[option]?.label;
  const choice = sheet[index];
  if (label === undefined || !choice) return sheet;
  if (!parts[index]?.multiple) return sheet.with(index, { labels: [label] });
  const labels = choice.labels.includes(label)
    ? choice.labels.filter((each) => each !== label)
    : [...choice.labels, label];
  return sheet.with(index, { ...choice, labels });
}

/** The part that the reply box answers: the first still open that takes text, else the last that does. Or -1. */
export function partForText(sheet: Sheet, parts: readonly Part[]): number {
  const open = parts.findIndex(({ freeText }, index) => freeText && !isFilled(sheet[index]));
  return open >= 0 ? open : parts.findLastIndex(({ freeText }) => freeText);
}

export function withText(sheet: Sheet, parts: readonly Part[], text: string): Sheet {
  const index = partForText(sheet, parts);
  const part = parts[index];
  return part ? sheet.with(index, { labels: part.multiple ? (sheet[index]?.labels ?? []) : [], text }) : sheet;
}

/** A sheet in the form that `answer` takes. */
export const answerOf = (sheet: Sheet): { labels: string[]; text?: string }[] =>
  sheet.map(({ labels, text }) => ({ labels: [...labels], text }));
