// A copy can hold the path of the checkout that it came from, as an editable install does. Whatever reads it then runs
// the user's files in place of the task's, and a check passes on code that the task never touched.
import { existsSync } from 'node:fs';
import { lstat, readFile, readlink } from 'node:fs/promises';
import { join } from 'node:path';
import { installedFolders, within } from '../core/workspace/installed';
import { comparableOn } from './platform';
import type { GitRunner } from './runner';

/** Settings and launchers are short. */
const MAX_BYTES = 256 << 10;
/** Among installed packages, the files that say where code is. Many others note where they were built, to no effect. */
const LOADER = /(\.pth|\.egg-link|\/(__editable__|_+editable)[^/]*\.py|\/autoload_\w+\.php)$/;
const LAUNCHER = /\/(\.?bin|Scripts)\/[^/]+$/;
const REST_OF_PATH = /^(?:\/([^\s"'`:;,)<>]*))?(?![\w.-])/;

/** The paths in `checkout` that a text names, each from the top. */
export function pathsNamedIn(platform: NodeJS.Platform, text: string, checkout: string): string[] {
  const [, ...rests] = comparableOn(platform, text).split(comparableOn(platform, checkout));
  return rests.flatMap((rest) => {
    const match = REST_OF_PATH.exec(rest);
    return match ? [match[1] ?? ''] : [];
  });
}

/** Those of a worktree's `copies` that name something in the user's checkout of which the worktree has its own. */
export async function pointingBack(git: GitRunner, copies: readonly string[]): Promise<string[]> {
  const isInstalled = within(installedFolders(copies));
  const found: string[] = [];
  for (const path of copies) {
    const text = await textOfCopy(
      join(git.folder, path),
      !isInstalled(path) || LOADER.test(path) || LAUNCHER.test(path),
    );
    const named = pathsNamedIn(process.platform, text, git.checkout);
    if (named.some((target) => existsSync(join(git.folder, target)))) found.push(path);
  }
  // Only the first few are named, and a launcher says less of the cause than what it loads.
  return found.sort((one, other) => Number(LAUNCHER.test(one)) - Number(LAUNCHER.test(other)));
}

async function textOfCopy(file: string, mayPoint: boolean): Promise<string> {
  const stats = await lstat(file).catch(() => undefined);
  if (stats?.isSymbolicLink()) return readlink(file);
  if (!mayPoint || !stats?.isFile() || stats.size > MAX_BYTES) return '';
  const content = await readFile(file);
  return content.includes(0) ? '' : content.toString();
}
