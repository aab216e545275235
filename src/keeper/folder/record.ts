import { linkSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { hasCode } from '../../base/errors';
import type { Frame } from '../../core/session/session';
import type { Screen } from '../../core/session/terminal';

const RECORD = 'keeper.json';
const CHILD = 'child.json';
const FINAL_SCREEN = 'screen.json';
const CRASH = 'crash.json';

const processRef = z.object({ pid: z.int().check(z.gt(1)), start: z.string() });

/** Every version keeps these fields, since they are all that is needed to stop a keeper and end its tree. */
const recordSchema = z.object({
  protocol: z.int(),
  /** Absent when the session was ended before it started. */
  keeper: z.optional(
    z.object({ process: processRef, marker: z.string(), address: z.string(), token: z.string(), script: z.string() }),
  ),
});
type SessionRecord = z.infer<typeof recordSchema>;
export type KeeperRecord = NonNullable<SessionRecord['keeper']>;

/** How the terminal looked at the end. */
export interface FinalScreen {
  readonly screen: Screen;
  readonly snapshot: Extract<Frame, { type: 'snapshot' }>;
}

export const isKeepersFile = (name: string): boolean =>
  [RECORD, CHILD, FINAL_SCREEN, CRASH].includes(name) || /^(journal|output)\.\d+\./.test(name);

/** Writes the record unless there is one. Of several keepers asked to start one session, exactly one succeeds. */
export function claim(folder: string, record: SessionRecord): boolean {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const draft = join(folder, `${RECORD}.${process.pid}`);
  try {
    // Flushed, so that not even a power cut lets a command run twice.
    writeFileSync(draft, JSON.stringify(record), { mode: 0o600, flush: true });
    linkSync(draft, join(folder, RECORD));
    return true;
  } catch (error) {
    if (hasCode(error, 'EEXIST')) return false;
    throw error;
  } finally {
    rmSync(draft, { force: true });
  }
}

export const unclaim = (folder: string): void => rmSync(join(folder, RECORD), { force: true });

/** A damaged record reads as one with no keeper: the session did start, and nothing more is known. */
export function readRecord(folder: string): SessionRecord | undefined {
  const value = readJson(join(folder, RECORD));
  return value === undefined ? undefined : (recordSchema.safeParse(value).data ?? { protocol: 0 });
}

export const writeChild = (folder: string, child: z.infer<typeof processRef>): void =>
  tryWriteJson(folder, CHILD, child);
export const readChild = (folder: string) => processRef.safeParse(readJson(join(folder, CHILD))).data;

export const writeFinalScreen = (folder: string, final: FinalScreen): void => tryWriteJson(folder, FINAL_SCREEN, final);
export const readFinalScreen = (folder: string) =>
  (readJson(join(folder, FINAL_SCREEN)) ?? undefined) as FinalScreen | undefined;

export const writeCrash = (folder: string, stack: string): void => tryWriteJson(folder, CRASH, stack);
export const readCrash = (folder: string) => z.string().safeParse(readJson(join(folder, CRASH))).data;

/** Writes one JSON line as a whole file, if the disk allows. Use it only for what can be worked out again. */
export function tryWriteJson(folder: string, name: string, value: unknown): void {
  const draft = join(folder, `draft.${process.pid}`);
  try {
    writeFileSync(draft, `${JSON.stringify(value)}\n`, { mode: 0o600 });
    renameSync(draft, join(folder, name));
  } catch {
    rmSync(draft, { force: true });
  }
}

/** Undefined if the file is missing, and null if it is damaged. */
function readJson(path: string): unknown {
  try {
    return JSON.parse(readFileSync(path, 'utf8'));
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    if (error instanceof SyntaxError) return null;
    throw error;
  }
}
