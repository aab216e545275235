import { resolve } from 'node:path';
import type { Location, QuestionView } from '../../core/question/question';
import { isWithin } from '../paths';

/** A path with an extension, and then perhaps `:12`, `#L12` or `, line 12`. */
const MENTION = /(?<![^\s`'"(])([^\s`'"():]{1,300}\.\w{1,10})\b[`'"]?(?:(?::|#L|,? (?:at |on )?line )(\d{1,7}))?/g;

/** Each one may cost a look at the disk. */
const MAX_MENTIONS = 5;

/** Where a question may belong, likeliest first: the files that its text names, then the location that came with it. */
export function likelyLocations(
  { kind, text, location }: QuestionView,
  worktree: string | null | undefined,
): Location[] {
  const known = location ? [location] : [];
  if (kind !== 'question' || location?.line !== undefined || !worktree) return known;
  const named = [...text.matchAll(MENTION)]
    .map(([, path = '', line]) => ({
      file: resolve(worktree, path),
      line: line === undefined ? undefined : Number(line),
    }))
    .filter(({ file }) => isWithin(worktree, file))
    .sort((a, b) => Number(b.line !== undefined) - Number(a.line !== undefined));
  return [...named.slice(0, MAX_MENTIONS), ...known];
}

/** The line, counted from 1, at which a proposed diff starts to change a file. */
export function lineChangedBy(diff: string, fileText: string): number | undefined {
  const rows = diff.split('\n').filter((row) => !/^(--- |\+\+\+ |@@|diff |index )/.test(row));
  const firstChange = rows.findIndex((row) => /^[+-]/.test(row));
  // An agent may replace part of a line, and its hunks often carry no numbers, so the old text is looked for.
  const old = rows.slice(0, firstChange + 1).filter((row) => !row.startsWith('+'));
  const wanted = old.map((row) => row.slice(1)).join('\n');
  const text = fileText.replaceAll('\r\n', '\n');
  const at = wanted.trim() === '' ? -1 : text.indexOf(wanted);
  return at < 0 ? undefined : text.slice(0, at + wanted.length).split('\n').length;
}
