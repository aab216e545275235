const marked = (mark: string, text = ''): string[] =>
  text === ''
    ? []
    : text
        .replace(/\n$/, '')
        .split('\n')
        .map((line) => mark + line);

/** What an edit tool is about to do, as the lines of a diff. */
export const replacementDiff = (before: string | undefined, after: string | undefined): string =>
  [...marked('-', before), ...marked('+', after)].join('\n');
