export const keys = {
  enter: '\r',
  escape: '\x1b',
  tab: '\t',
  up: '\x1b[A',
  down: '\x1b[B',
  control: (letter: string): string => String.fromCharCode(letter.toUpperCase().charCodeAt(0) - 64),
} as const;

/** A bracketed paste. The text must be plain, or it could end the paste itself. */
export const paste = (text: string): string => `\x1b[200~${text}\x1b[201~`;
