export interface PathMention {
  /** Where it stands in the text, its line number included. */
  readonly start: number;
  readonly end: number;
  readonly path: string;
  readonly line?: number;
}

/** A run of path characters, then `:12`, `:12:3` or `(12,3)`. It cannot backtrack, as agents print very long words. */
const WORD = /((?:\b[a-z]:(?=[\\/](?!\/)))?[\p{L}\p{N}_@.+~\\/-]+)(?::(\d+)(?::\d+)?|\((\d+)(?:,\d+)?\))?/giu;
const LONGEST_PATH = 400;

/** What looks like a file's path in a text. Only the file system can say which of them are. */
export function pathsIn(text: string): PathMention[] {
  return [...text.matchAll(WORD)].flatMap(({ 0: whole, 1: word = '', 2: afterColon, 3: inBrackets, index: start }) => {
    if (word.length > LONGEST_PATH) return [];
    const path = word.replace(/\.+$/, '');
    // Two leading slashes are the rest of a URL, or a network share, which Windows would contact just to look.
    if (/^[\\/]{2}/.test(path) || !/\.[a-z]\w*$|[\\/][^\\/]+$/i.test(path)) return [];
    const line = path === word ? (afterColon ?? inBrackets) : undefined;
    if (line === undefined) return [{ start, end: start + path.length, path }];
    return [{ start, end: start + whole.length, path, line: Number(line) }];
  });
}
