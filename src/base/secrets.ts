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

/** Gives a function that masks `parts`, and also the start of one at the very end of a text, which may still be growing. */
export function masker(parts: readonly string[]): (text: string) => string {
  const pattern = secretPattern(parts);
  return (text) => {
    const masked = parts.length > 0 ? text.replace(pattern, MASK) : text;
    for (const part of parts) {
      const at = masked.indexOf(part.slice(0, MIN_SECRET_LENGTH), masked.length - part.length);
      if (at >= 0 && part.startsWith(masked.slice(at))) return masked.slice(0, at) + MASK;
    }
    return masked;
  };
}

/** Private-use characters around a secret's number. */
const PLACEHOLDER = /\u{10fffd}(\d+)\u{10fffd}/gu;

/** Changes each text in a JSON value. A key can be text too, such as the question that an answer is filed under. */
function withTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((each) => withTexts(each, change));
  if (typeof value !== 'object' || value === null) return value;
  // A field's name stays, or a value such as "session" would make `session_id` unreadable once it is masked.
  const keyOf = (key: string) => (/^[a-z_]+$/i.test(key) ? key : change(key));
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [keyOf(key), withTexts(each, change)]));
}

/** For JSON that has to be read back as it was: each of `parts` becomes its number. */
export function hideSecrets(value: unknown, parts: readonly string[]): unknown {
  const pattern = secretPattern(parts);
  return withTexts(value, (text) => text.replace(pattern, (found) => `\u{10fffd}${parts.indexOf(found)}\u{10fffd}`));
}

export const revealSecrets = (value: unknown, parts: readonly string[]): unknown =>
  withTexts(value, (text) => text.replace(PLACEHOLDER, (_, index) => parts[Number(index)] ?? MASK));
