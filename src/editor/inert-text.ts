import { fenceFor, oneLine, plainText } from '../base/text';

/** Invisible, and enough to keep VS Code from seeing the two characters around it as syntax. */
const WORD_JOINER = '\u2060';

/**
 * One line for a notification, a QuickPick, a CodeLens or the status bar. These look like plain text, but VS Code turns
 * `[a](command:b)` in them into a live link and `$(name)` into an icon.
 */
export const inertLine = (text: string, max?: number): string =>
  oneLine(text, max).replace(/(?<=[\]$])\(/g, `${WORD_JOINER}(`);

/** A notification's message. VS Code would cut it at 1,000 characters. */
export const inertMessage = (text: string): string => inertLine(text, 990);

/** Markdown that renders as exactly this text, with its line breaks. */
export const inertMarkdown = (text: string): string =>
  plainText(text)
    .trim()
    .replace(/[!-/:-@[-`{-~]/g, '\\$&')
    .replace(/^[ \t]+/gm, (indent) => '\u00a0'.repeat(indent.length))
    .replace(/\n/g, '  \n');

/** Text for a Markdown document. Even as source, the editor lets a link in it be followed, and a link can be a command. */
export const inertSource = (text: string): string =>
  plainText(text).replace(/(?<=\])[(:]|(?<=\b(?:command|vscode[\w-]*)):/gi, `${WORD_JOINER}$&`);

/** A Markdown code block that nothing in the text can close. */
export function codeBlock(text: string, language = 'text'): string {
  const body = plainText(text).trimEnd();
  const fence = fenceFor(body);
  return `${fence}${language}\n${body}\n${fence}`;
}

/** Code whose long lines wrap, as inline code a line. A line that began with its backticks could open a block. */
export const wrappingCode = (text: string): string =>
  plainText(text)
    .split('\n')
    .filter((line) => line.trim() !== '')
    .map((line) => `${WORD_JOINER}${fenceFor(line, 1)} ${line} ${fenceFor(line, 1)}`)
    .join('  \n');

/** A title as a name that every file system takes. */
export const fileNameOf = (title: string): string =>
  oneLine(title.replace(/[\\/:*?"<>|#%]/g, ' '), 50).replace(/^[. ]+|[. ]+$/g, '') || 'Task';
