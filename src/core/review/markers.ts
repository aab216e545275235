/** Finds the lines that may open or close a conflict, as an extended regular expression. */
export const MARKER_PATTERN = '^(<{7,}|>{7,})( .{0,80}|\r?$)';

const USUAL_LENGTH = 7;

const lengthOf = (line: string): number => /^(<+|>+)/.exec(line)?.[0].length ?? 0;

/**
 * Whether a file has conflict markers that it did not have before, given the lines that match the pattern in each.
 * One marker is enough, since a conflict can be half resolved. Git can be set to write longer ones, but so do people
 * who draw a line, so those count only as a pair.
 */
export function hasNewMarkers(lines: readonly string[], before: readonly string[] = []): boolean {
  const known = new Map<string, number>();
  for (const line of before) known.set(line.trimEnd(), (known.get(line.trimEnd()) ?? 0) + 1);
  const added = lines
    .map((line) => line.trimEnd())
    .filter((line) => {
      const left = known.get(line) ?? 0;
      known.set(line, left - 1);
      return left <= 0;
    });
  const labelled = added.filter((line) => line.includes(' '));
  const opened = new Set(labelled.filter((line) => line.startsWith('<')).map(lengthOf));
  return (
    added.some((line) => lengthOf(line) === USUAL_LENGTH) ||
    labelled.some((line) => line.startsWith('>') && opened.has(lengthOf(line)))
  );
}
