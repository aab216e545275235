import { lastLine } from '../../base/text';

const bare = (text: string): string =>
  text
    .replace(/[*`"'“”‘’]/g, '')
    .replace(/[\s.!]+$/, '')
    .toLowerCase();

/**
 * Whether a message ends with the phrase, as a line or a sentence of its own. "I will end with PHRASE" and an echo of
 * the prompt do not: no prompt of Drover's ends with it.
 */
export function claimsCompletion(message: string, phrase: string): boolean {
  const line = bare(lastLine(message.replace(/\n```\s*$/, '')));
  const wanted = bare(phrase);
  return wanted !== '' && line.endsWith(wanted) && !/[\p{L}\p{N}_,:]\s*$/u.test(line.slice(0, -wanted.length));
}

/** A final message as the user should read it. */
export function withoutPhrase(message: string, phrase: string): string {
  const lines = message.trimEnd().split('\n');
  return lines.length > 1 && bare(lastLine(message)) === bare(phrase)
    ? lines.slice(0, -1).join('\n').trimEnd()
    : message;
}
