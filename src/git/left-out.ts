// What `copy` and `setup` put in a worktree is not the task's work. The list can be long, and is true of one worktree
// only, so it is kept in that worktree's git folder and goes when that does.
import { lstat } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import type { Environment } from '../base/environment';
import { parseJson } from '../base/text';
import { within } from '../core/workspace/installed';
import type { Exclusions } from '../engine/ports/git';
import { replaceFile } from '../processes/replace-file';
import { stagedEntries, type Entry } from './entries';
import { textOf } from './links';
import { mergeBases, mergeHeads, position, resolve } from './refs';
import type { GitRunner } from './runner';

const FILE = 'drover-left-out.json';

const paths = z.array(z.string()).default([]);
const side = z.object({ mode: z.string(), id: z.string() }).optional();

const leftOutSchema = z.object({
  /** Copies and installed folders, whatever has become of them. */
  always: paths,
  /** The folders among those that git does not ignore, and would read whole at each scan. */
  unread: paths,
  /** What git ignored when setup ended. Should it stop ignoring a file, that counts only if it has been written since. */
  ignored: paths,
  ignoredAtMs: z.number().default(0),
  /** The other files that setup changed. Each is left out while it is as setup left it, and as it was in the base. */
  written: z.array(z.object({ path: z.string(), inBase: side, before: side, after: side })).default([]),
  /** The latest run of setup, and until it is over the tree from before it. */
  setup: z.object({ key: z.string(), before: z.string().optional() }).optional(),
});
export type LeftOut = z.output<typeof leftOutSchema>;

export const readLeftOut = async (gitDir: string): Promise<LeftOut> =>
  leftOutSchema.parse(parseJson(await textOf(join(gitDir, FILE))) ?? {});

export async function amendLeftOut(git: GitRunner, change: (known: LeftOut) => Partial<LeftOut>): Promise<void> {
  const { gitDir } = await position(git);
  const known = await readLeftOut(gitDir);
  await replaceFile(join(gitDir, FILE), JSON.stringify({ ...known, ...change(known) }));
}

/** The latest commit of the task's base that the worktree holds, or is merging in. */
export async function baseIn(git: GitRunner, { bases = [] }: Exclusions): Promise<string> {
  const { gitDir, head } = await position(git);
  const [tip = head] = await mergeHeads(gitDir);
  if (bases.length === 0 || bases.includes(tip)) return tip;
  const known = await Promise.all(bases.map(async (base) => (base.startsWith('refs/') ? resolve(git, base) : base)));
  const [shared = tip] = await mergeBases(git, tip, [...new Set(known.filter((commit) => commit !== undefined))]);
  return shared;
}

const isSame = (one: Entry['after'], other: Entry['after']) => one?.id === other?.id && one?.mode === other?.mode;

/** Takes it all out of an index. That is measured from the base, so it holds even if the agent has committed it. */
export async function unstageLeftOut(git: GitRunner, leftOut: LeftOut, exclusions: Exclusions, env?: Environment) {
  const always = [...leftOut.always, ...(exclusions.untracked ?? [])];
  if (always.length + leftOut.ignored.length + leftOut.written.length === 0) return;
  const [isAlways, wasIgnored] = [within(always), within(leftOut.ignored)];
  const written = new Map(leftOut.written.map((file) => [file.path, file]));
  const isUntouched = async (path: string) =>
    ((await lstat(join(git.folder, path)).catch(() => undefined))?.mtimeMs ?? Infinity) <= leftOut.ignoredAtMs;

  const base = await baseIn(git, exclusions);
  const lines: string[] = [];
  const put = (path: string, to?: Entry['after']) =>
    lines.push(`${to?.mode ?? 0} ${to?.id ?? '0'.repeat(base.length)}\t${path}\0`);
  for (const { path, before: inBase, after } of await stagedEntries(git, base, env)) {
    const file = written.get(path);
    if (file && isSame(file.after, after) && isSame(file.inBase, inBase)) put(path, file.before);
    else if (!inBase && (isAlways(path) || (wasIgnored(path) && (await isUntouched(path))))) put(path);
  }
  if (lines.length > 0) await git.call(['update-index', '-z', '--index-info'], { env, input: lines.join('') });
}
