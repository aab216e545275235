import { readFileSync } from 'node:fs';
import { hasCode } from '../../base/errors';
import { MASK, secretPattern } from '../../base/secrets';
import { parseJson } from '../../base/text';
import type { Exit } from '../../core/session/exit';
import type { JournalEntry } from '../../core/session/terminal';
import { keep } from './record';
import { JOURNAL, listSegments, segmentName } from './segments';

export type ExitEntry = Extract<JournalEntry, { type: 'exit' }>;

/** On a full disk a keeper sends entries that it could not write, so an exit written for it must come after any. */
const AFTER_ALL = 1e15;
/** Private-use characters around a secret's number. */
const PLACEHOLDER = /\u{10fffd}(\d+)\u{10fffd}/gu;

/** An entry as a line on disk. A secret is stored as its number, which only the living keeper can read back. */
export function journalLine(entry: JournalEntry, secrets: readonly string[]): string {
  const pattern = secretPattern(secrets);
  const hide = (text: string) => text.replace(pattern, (found) => `\u{10fffd}${secrets.indexOf(found)}\u{10fffd}`);
  const line = JSON.stringify(entry, function (this: unknown, key, value: unknown) {
    const isOwnWord = (this === entry && ['type', 'channel', 'id'].includes(key)) || entry.type === 'exit';
    return typeof value === 'string' && !isOwnWord ? hide(value) : value;
  });
  return `${line}\n`;
}

/** The entries after `cursor`, read a segment at a time. A segment is named for its first entry. */
export function* readJournal(folder: string, cursor: number, secrets: readonly string[] = []): Generator<JournalEntry> {
  const segments = listSegments(folder, JOURNAL);
  for (const [index, { path }] of segments.entries()) {
    if ((segments[index + 1]?.number ?? Infinity) <= cursor + 1) continue;
    for (const line of linesOf(path)) {
      const entry = parse(line, secrets);
      if (entry && entry.seq > cursor) yield entry;
    }
  }
}

export function readExit(folder: string): ExitEntry | undefined {
  const newest = listSegments(folder, JOURNAL).at(-1);
  const entry = newest && parse(linesOf(newest.path).at(-1) ?? '', []);
  return entry?.type === 'exit' ? entry : undefined;
}

/** Finishes the journal of a keeper that could not. */
export function writeExit(folder: string, exit: Exit): ExitEntry {
  const entry = { seq: AFTER_ALL, atMs: Date.now(), type: 'exit', exit } as const;
  keep(folder, segmentName(JOURNAL, AFTER_ALL), entry);
  return entry;
}

function linesOf(path: string): string[] {
  try {
    return readFileSync(path, 'utf8').trimEnd().split('\n');
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return [];
    throw error;
  }
}

/** A kill can tear the last line, which then was never sent to anyone. */
function parse(line: string, secrets: readonly string[]): JournalEntry | undefined {
  const restored = line.replace(PLACEHOLDER, (_, index) => JSON.stringify(secrets[Number(index)] ?? MASK).slice(1, -1));
  return parseJson(restored) as JournalEntry | undefined;
}
