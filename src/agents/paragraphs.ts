/** Wrapped lines as one line. */
export const unwrap = (lines: readonly string[]): string => lines.join(' ').replace(/\s+/g, ' ').trim();

/** The runs of lines between blank ones. */
export const paragraphs = (lines: readonly string[]): string[][] =>
  lines
    .join('\n')
    .split(/\n{2,}/)
    .map((paragraph) => paragraph.split('\n').filter(Boolean))
    .filter((paragraph) => paragraph.length > 0);
