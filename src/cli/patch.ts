import { print, write, type Colour } from './output';

function colourOf(line: string): Colour | undefined {
  if (/^(diff |\+\+\+ |--- )/.test(line)) return 'bold';
  return ({ '+': 'green', '-': 'red', '@': 'cyan' } as const)[line.charAt(0)];
}

/** A control character in the code is a thing to review, so it is shown by its symbol rather than dropped. */
const withControlsShown = (line: string) =>
  line
    .replace(/\r$/, '')
    .replace(/[^\P{Cc}\t]/gu, (char) => (char < ' ' ? String.fromCharCode(0x2400 + char.charCodeAt(0)) : '\ufffd'));

/** A pipe gets the patch exactly, for `git apply`. */
export function printPatch(patch: string): void {
  if (!process.stdout.isTTY) return write(patch);
  for (const line of patch.replace(/\n$/, '').split('\n')) print([withControlsShown(line), colourOf(line)]);
}
