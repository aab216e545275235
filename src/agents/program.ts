import { readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import which from 'which';
import type { Environment } from '../base/environment';
import { compareVersions } from '../base/versions';
import { runProgram } from '../processes/run-program';

/** Shell start-up files that load a version manager take a second or two; one that waits for input never ends. */
const LOGIN_SHELL_WAIT_MS = 8000;
/** Queueing and starting a task each look the program up. A user who has just installed it should not wait long. */
const LOGIN_PATH_KEPT_MS = 30_000;
const MARK = '__DROVER_PATH__';

export interface Program {
  readonly path: string;
  /** The environment with a PATH on which the program finds what it needs, such as the Node that it came with. */
  readonly env: Environment;
}

/** The home folder of whoever queued the task. */
export const homeOf = (env: Environment): string => env.HOME ?? env.USERPROFILE ?? homedir();

/** Windows spells it `Path`. */
const pathKey = (env: Environment): string => Object.keys(env).find((key) => key.toUpperCase() === 'PATH') ?? 'PATH';

/** Finds a program as the user's terminal would, although an editor started from a desktop has a shorter PATH. */
export async function findProgram(command: string, env: Environment): Promise<Program | undefined> {
  const key = pathKey(env);
  const home = homeOf(env);
  const name = command.replace(/^~(?=[\\/])/, () => home);
  const search = (path: string | undefined) =>
    which(name, { path: path || delimiter, pathExt: env.PATHEXT, nothrow: true });
  const withPath = (path: string): Environment => ({ ...env, [key]: [path, env[key]].filter(Boolean).join(delimiter) });

  const direct = await search(env[key]);
  if (direct) return { path: direct, env };
  if (/[\\/]/.test(name)) return undefined;
  const loginPath = await loginShellPath(env, home);
  const inShell = loginPath && (await search(loginPath));
  if (inShell) return { path: inShell, env: withPath(loginPath) };
  const installed = await search((await usualFolders(env, home)).join(delimiter));
  return installed ? { path: installed, env: withPath(dirname(installed)) } : undefined;
}

const loginPaths = new Map<string, Promise<string | undefined>>();

async function loginShellPath(env: Environment, home: string): Promise<string | undefined> {
  if (process.platform === 'win32' || !env.SHELL) return undefined;
  const key = JSON.stringify([env.SHELL, home, env.PATH]);
  if (!loginPaths.has(key)) {
    loginPaths.set(key, askShell(env.SHELL, env, home));
    setTimeout(() => loginPaths.delete(key), LOGIN_PATH_KEPT_MS).unref();
  }
  return loginPaths.get(key);
}

async function askShell(shell: string, env: Environment, home: string): Promise<string | undefined> {
  // Start-up files may print anything, and `printenv` gives the same form in every shell, fish included.
  const args = ['-i', '-l', '-c', `echo ${MARK}; printenv PATH`];
  const run = runProgram({ command: shell, args, cwd: home, env, timeoutMs: LOGIN_SHELL_WAIT_MS });
  const output = await run.catch(() => undefined);
  return output?.stdout.split(`${MARK}\n`)[1]?.split('\n')[0];
}

async function usualFolders(env: Environment, home: string): Promise<string[]> {
  const nvm = join(env.NVM_DIR ?? join(home, '.nvm'), 'versions', 'node');
  const versions = await readdir(nvm).catch(() => []);
  versions.sort((a, b) => compareVersions(b, a));
  return [
    ...['.local/bin', '.claude/local', '.npm-global/bin', '.volta/bin', '.bun/bin'].map((folder) => join(home, folder)),
    ...versions.map((version) => join(nvm, version, 'bin')),
    ...(env.APPDATA ? [join(env.APPDATA, 'npm')] : []),
    ...(process.platform === 'darwin' ? ['/opt/homebrew/bin', '/usr/local/bin'] : []),
  ];
}
