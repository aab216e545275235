/** Wrapped lines as one line. */
export const unwrap = (lines: readonly string[]): string => lines.join(' ').replace(/\s+/g, ' ').trim();

/** Text as it is however it was wrapped, since a terminal also wraps inside words. */
export const unspaced = (text: string): string => text.replace(/\s/g, '');

/** The runs of lines between blank ones. */
export const paragraphsOf = (lines: readonly string[]): string[][] =>
  lines
    .join('\n')
    .split(/\n{2,}/)
    .map((paragraph) => paragraph.split('\n').filter(Boolean))
    .filter((paragraph) => paragraph.length > 0);
