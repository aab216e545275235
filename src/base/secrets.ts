export const MASK = '[masked]';

/** Shorter values, such as `1`, `true` or `test`, are all over ordinary output, and masking them would garble it. */
const MIN_SECRET_LENGTH = 6;

/** What to look for, longest first. A terminal changes line ends, so each line of a value counts by itself. */
export const secretParts = (values: readonly string[]): readonly string[] =>
  [...new Set(values.flatMap((value) => value.split(/[\r\n]+/)))]
    .filter((part) => part.trim().length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length);

/** Matches any of `parts`, and nothing when there are none. */
export const secretPattern = (parts: readonly string[]): RegExp =>
  new RegExp(parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|') || '(?!)', 'g');

export const maskSecrets = (text: string, values: readonly string[]): string =>
  text.replace(secretPattern(secretParts(values)), MASK);
