// Gemini CLI does not extend a repository's trust to its worktrees, so a session gets a copy of the list that does.
import { dirname, join, relative, isAbsolute, sep } from 'node:path';
import * as z from 'zod';
import type { Files, Place } from '../../engine/ports/executor';
import type { Invocation, LaunchContext } from '../cli';
import { readJson } from './transcript';

const TRUST_FILE = 'trustedFolders.json';
const rulesSchema = z.record(z.string(), z.enum(['TRUST_FOLDER', 'TRUST_PARENT', 'DO_NOT_TRUST']));
type Rules = z.output<typeof rulesSchema>;

/** As Gemini CLI decides it: of the rules that cover a folder, the one with the longest path wins. */
async function trustIn(rules: Rules, folder: string, files: Files): Promise<Rules[string] | undefined> {
  const real = (path: string) => files.realPath(path).catch(() => path);
  const target = await real(folder);
  for (const [path, level] of Object.entries(rules).sort(([one], [other]) => other.length - one.length)) {
    const way = relative(await real(level === 'TRUST_PARENT' ? dirname(path) : path), target);
    if (way.split(sep)[0] !== '..' && !isAbsolute(way)) return level === 'DO_NOT_TRUST' ? level : 'TRUST_FOLDER';
  }
  return undefined;
}

/** Each worktree is trusted as its checkout is, and the task's other folders as the first. Nothing if none has a rule. */
export async function inheritedTrust(
  { cwd, folders, checkouts = {}, env, folder }: LaunchContext,
  home: string,
  { files }: Place,
): Promise<Pick<Invocation, 'env' | 'files'> | undefined> {
  const rules = await readJson(files, env.GEMINI_CLI_TRUSTED_FOLDERS_PATH ?? join(home, TRUST_FILE), rulesSchema);
  if (!rules) return undefined;
  const added: Rules = {};
  for (const each of [cwd, ...folders]) {
    const level = await trustIn(rules, checkouts[each] ?? checkouts[cwd] ?? cwd, files);
    if (level) added[each] = level;
  }
  if (Object.keys(added).length === 0) return undefined;
  return {
    env: { GEMINI_CLI_TRUSTED_FOLDERS_PATH: join(folder, TRUST_FILE) },
    files: { [TRUST_FILE]: JSON.stringify({ ...added, ...rules }) },
  };
}
