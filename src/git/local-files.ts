import { constants, existsSync } from 'node:fs';
import { cp, lstat, readdir, realpath } from 'node:fs/promises';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';
import { DroverError } from '../base/errors';
import { generatedHooks } from './hooks';
import type { GitRunner } from './runner';

const INCLUDE_FILE = '.worktreeinclude';

export async function copyLocalFiles(git: GitRunner, worktree: string, globs: readonly string[]): Promise<string[]> {
  const wanted = new Set([...(await named(git, globs)), ...(await included(git)), ...(await generatedHooks(git))]);
  const copied: string[] = [];
  for (const path of wanted) {
    const target = join(worktree, path);
    const taken = await lstat(target).catch(() => undefined);
    if (taken || !(await staysInside(worktree, dirname(target)))) continue;
    await cp(join(git.folder, path), target, {
      recursive: true,
      verbatimSymlinks: true,
      mode: constants.COPYFILE_FICLONE,
    });
    copied.push(path);
  }
  return copied;
}

async function named(git: GitRunner, globs: readonly string[]): Promise<string[]> {
  if (globs.length === 0) return [];
  const outside = globs.find((glob) => isAbsolute(glob) || glob.split(/[\\/]/).includes('..'));
  if (outside !== undefined)
    throw new DroverError('invalid_copy', `Cannot copy "${outside}": name a path inside the repository, from its top.`);
  return git.fields(['ls-files', '-z', '--others', '--', ...globs.map((glob) => `:(glob)${glob}`)]);
}

export async function filesMatching(git: GitRunner, globs: readonly string[]): Promise<string[]> {
  const listing = globs.map((glob) => {
    const ignoring = glob.includes('**') ? ['--exclude-standard'] : [];
    return git.fields(['ls-files', '-z', '--cached', '--others', ...ignoring, '--', `:(glob)${glob}`]);
  });
  return [...new Set((await Promise.all(listing)).flat())].sort();
}

/** As other tools read the file: what matches its patterns and is also ignored. */
async function included(git: GitRunner): Promise<string[]> {
  if (!existsSync(join(git.folder, INCLUDE_FILE))) return [];
  return ignored(git, await git.fields(['ls-files', '-z', '--others', '--ignored', `--exclude-from=${INCLUDE_FILE}`]));
}

export async function ignored(git: GitRunner, paths: readonly string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  const input = paths.map((path) => `./${path}\0`).join('');
  const found = await git.fields(['check-ignore', '-z', '--stdin'], { input, accept: [0, 1] });
  return found.map((path) => path.slice('./'.length));
}

export const ignoredNames = async (git: GitRunner): Promise<string[]> => ignored(git, await readdir(git.folder));

/** A branch can hold a link where the user's checkout has a folder, and a copy must not be written through it. */
async function staysInside(worktree: string, folder: string): Promise<boolean> {
  if (!existsSync(folder)) return staysInside(worktree, dirname(folder));
  const path = relative(await realpath(worktree), await realpath(folder));
  return path.split(sep)[0] !== '..' && !isAbsolute(path);
}
