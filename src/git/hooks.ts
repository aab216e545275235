// A relative `core.hooksPath` is looked for in each worktree, and where it is missing git runs no hook and says nothing.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { DroverError } from '../base/errors';
import type { HookRefusal } from '../core/review/review';
import { pathIn } from './confinement';
import { literalPathspec } from './refs';
import type { GitRunner } from './runner';
import { hooksInSandbox } from './sandboxed';

async function relativeHooksPath(git: GitRunner): Promise<string | undefined> {
  // A call for a sandboxed task has hooks turned off, and would give that setting in place of the user's.
  const path = git.isConfined
    ? (pathIn(await git.settings(), 'core.hookspath', git.environment) ?? '')
    : await git.text(['config', '--type=path', '--get', 'core.hooksPath'], { accept: [0, 1] });
  return path === '' || isAbsolute(path) ? undefined : path;
}

/** The untracked files in a checkout's folder of hooks, such as those that husky generates. */
export async function generatedHooks(git: GitRunner): Promise<string[]> {
  const folder = relative(git.folder, resolve(git.folder, (await relativeHooksPath(git)) ?? '.'));
  if (['', '..', '.git'].includes(folder.split(sep)[0] ?? '')) return [];
  return git.fields(['ls-files', '-z', '--others', '--', literalPathspec(folder.replaceAll(sep, '/'))]);
}

/** Options that make git run the checkout's hooks in a worktree that has no such folder. */
export async function hookOptions(git: GitRunner): Promise<string[]> {
  const path = await relativeHooksPath(git);
  if (path === undefined || existsSync(resolve(git.folder, path))) return [];
  return ['-c', `core.hooksPath=${resolve(git.checkout, path)}`];
}

export function commitRefused({ output }: { output: string }, about?: HookRefusal['about']): DroverError {
  const message = `Git refused the commit, and the changes are kept: ${output}`;
  return new DroverError('commit_refused', message, { output, about });
}

export const outputOfRefusal = (error: unknown): string | undefined =>
  error instanceof DroverError && error.code === 'commit_refused' ? String(error.data.output) : undefined;

/** Returns a message as the `commit-msg` hook leaves it, or refuses. With `prepare`, the hook before that one runs too. */
export async function passMessage(git: GitRunner, message: string, limitMs: number, prepare = false): Promise<string> {
  if (git.isConfined)
    return hooksInSandbox(git, message, limitMs).catch((error: unknown) => {
      const output = outputOfRefusal(error);
      throw output === undefined ? error : commitRefused({ output }, 'message');
    });
  const file = join(tmpdir(), `drover-message-${randomUUID()}`);
  const options = await hookOptions(git);
  const run = (hook: string, ...args: string[]) =>
    git.call([...options, 'hook', 'run', '--ignore-missing', hook, '--', file, ...args], { accept: 'any', limitMs });
  try {
    await writeFile(file, `${message.trim()}\n`, { mode: 0o600 });
    if (prepare) await run('prepare-commit-msg', 'message');
    const hook = await run('commit-msg');
    if (hook.code !== 0) throw commitRefused(hook, 'message');
    return await readFile(file, 'utf8');
  } finally {
    await rm(file, { force: true });
  }
}
