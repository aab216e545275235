// Finds an agent's program, and the files that it keeps in the user's home.
import { createHash } from 'node:crypto';
import { dirname, join, win32 } from 'node:path';
import type { Environment } from '../base/environment';
import { DroverError } from '../base/errors';
import { oneLine } from '../base/text';
import { compareVersions } from '../base/versions';
import type { Agent } from '../engine/ports/agents';
import type { Files, Place } from '../engine/ports/executor';
import type { Definition } from './cli';

/** Shell start-up files that load a version manager take a second or two; one that waits for input never ends. */
const LOGIN_SHELL_WAIT_MS = 8000;
/** Queueing and starting a task each look the program up. A user who has just installed it should not wait long. */
const LOGIN_PATH_KEPT_MS = 30_000;
const VERSION_WAIT_MS = 30_000;
const MARK = '__DROVER_PATH__';

export interface FoundProgram {
  readonly path: string;
  /** The environment with a PATH on which the program finds what it needs, such as the Node that it came with. */
  readonly env: Environment;
}

/** The part of an agent that is the same however it is driven: where its program is, its version and its account. */
export function installation({ name, cli, command, env: own, model }: Definition, place: Place) {
  const machine = place.sandbox?.outside ?? place;

  async function find(env: Environment): Promise<FoundProgram> {
    const program = await findProgram(command, { ...env, ...own }, machine);
    if (program) return program;
    const install = cli.install ? `Install it with "${cli.install}"` : 'Install it';
    const message = place.remote
      ? `Cannot find ${cli.title} ("${command}") on the executor. ${install} there, in a folder on its PATH.`
      : `Cannot find ${cli.title} ("${command}"). ${install}, or give its path under "${name}" in the setting drover.agentPaths.`;
    throw new DroverError('agent_missing', message, { agent: name, install: cli.install });
  }

  const facts = {
    name,
    title: cli.title,
    testedVersion: cli.testedVersion,
    models: model === undefined ? (cli.models ?? []) : [],
    initFiles: cli.initFiles,
    keyVariables: cli.keyVariables,
    locate: async (env) => (await find(env)).path,

    account(given, executor) {
      const env = { ...given, ...own };
      const values = [...cli.keyVariables, ...cli.accountVariables].map((variable) => env[variable] ?? '');
      if (!values.some(Boolean)) return executor === undefined ? cli.program : `${cli.program}@${executor}`;
      return `${cli.program}:${createHash('sha256').update(values.join('\0')).digest('hex').slice(0, 8)}`;
    },

    async version(given) {
      const { path, env } = await find(given);
      const start = await unshimmed(machine.files, path);
      const args = [...start.args, '--version'];
      const { stdout, stderr } = await place.exec({ ...start, args, env, timeoutMs: VERSION_WAIT_MS });
      return /\d+\.\d+([\w.-]*\w)?/.exec(stdout)?.[0] ?? oneLine(stdout || stderr, 60);
    },
  } satisfies Partial<Agent>;
  return { find, facts };
}

/** The home folder of whoever queued the task. */
export const homeOf = (env: Environment, { user }: Place): string => env.HOME ?? env.USERPROFILE ?? user.home();

/** A file's text. One that cannot be read is empty: a CLI's own files are often not there. */
export const textIn = (files: Files, path: string): Promise<string> => files.read(path).then(String, () => '');

/** The names in a folder. One that cannot be read has none. */
export const namesIn = async (files: Files, folder: string): Promise<string[]> =>
  (await files.list(folder).catch(() => [])).map(({ name }) => name);

/** A change to `undefined` removes the variable. */
export const amended = (env: Environment, changes?: Readonly<Record<string, string | undefined>>): Environment =>
  Object.fromEntries(
    Object.entries({ ...env, ...changes }).filter((entry): entry is [string, string] => entry[1] !== undefined),
  );

/** Windows spells it `Path`. */
const pathKey = (env: Environment): string => Object.keys(env).find((key) => key.toUpperCase() === 'PATH') ?? 'PATH';

/** Finds a program as the user's terminal would, although an editor started from a desktop has a shorter PATH. */
export async function findProgram(command: string, env: Environment, place: Place): Promise<FoundProgram | undefined> {
  const delimiter = place.platform === 'win32' ? ';' : ':';
  const key = pathKey(env);
  const home = homeOf(env, place);
  const name = command.replace(/^~(?=[\\/])/, () => home);
  const search = (path: string | undefined) => place.files.findExecutable(name, path || delimiter, env.PATHEXT);
  const withPath = (path: string): Environment => ({ ...env, [key]: [path, env[key]].filter(Boolean).join(delimiter) });

  /** A script's interpreter may be beside it, or on the login shell's PATH alone. */
  async function runnable(path: string): Promise<FoundProgram> {
    const interpreter = await interpreterOf(place.files, path);
    const has = (folders?: string) => place.files.findExecutable(interpreter ?? '', folders || delimiter, env.PATHEXT);
    if (!interpreter || (await has(env[key]))) return { path, env };
    const others = [await loginShellPath(env, home, place), ...(await usualFolders(env, home, place))];
    for (const folders of [dirname(path), ...others])
      if (folders && (await has(folders))) return { path, env: withPath(folders) };
    return { path, env };
  }

  const direct = await search(env[key]);
  if (direct) return runnable(direct);
  if (/[\\/]/.test(name)) return undefined;
  const loginPath = await loginShellPath(env, home, place);
  const inShell = loginPath && (await search(loginPath));
  if (inShell) return { path: inShell, env: withPath(loginPath) };
  const installed = await search((await usualFolders(env, home, place)).join(delimiter));
  return installed ? { path: installed, env: withPath(dirname(installed)) } : undefined;
}

/** The program that a script looks for on PATH: by its first line, or as the shims of npm and pnpm do. */
async function interpreterOf(files: Files, path: string): Promise<string | undefined> {
  try {
    for await (const chunk of files.readFrom(path, 0)) {
      const start = String(chunk);
      const named = /^#! *\S*\/env +(?:-S +)?(?!(?:ba|z)?sh\b)([\w.-]+)/.exec(start)?.[1];
      return named ?? (/^(#!|@)/.test(start) && /exec node |_prog=node"/.test(start) ? 'node' : undefined);
    }
  } catch {
    // A program may be run by those who cannot read it.
  }
  return undefined;
}

const loginPaths = new WeakMap<Place, Map<string, Promise<string | undefined>>>();

async function loginShellPath(env: Environment, home: string, place: Place): Promise<string | undefined> {
  if (place.platform === 'win32' || !env.SHELL) return undefined;
  const known = loginPaths.get(place) ?? new Map<string, Promise<string | undefined>>();
  loginPaths.set(place, known);
  const key = JSON.stringify([env.SHELL, home, env.PATH]);
  if (!known.has(key)) {
    known.set(key, askShell(env.SHELL, env, home, place));
    setTimeout(() => known.delete(key), LOGIN_PATH_KEPT_MS).unref();
  }
  return known.get(key);
}

async function askShell(shell: string, env: Environment, home: string, place: Place): Promise<string | undefined> {
  // Start-up files may print anything, and `printenv` gives the same form in every shell, fish included.
  const args = ['-i', '-l', '-c', `echo ${MARK}; printenv PATH`];
  const run = place.exec({ command: shell, args, cwd: home, env, timeoutMs: LOGIN_SHELL_WAIT_MS });
  const output = await run.catch(() => undefined);
  return output?.stdout.split(`${MARK}\n`)[1]?.split('\n')[0];
}

async function usualFolders(env: Environment, home: string, { files, platform }: Place): Promise<string[]> {
  const nvm = join(env.NVM_DIR ?? join(home, '.nvm'), 'versions', 'node');
  const versions = await namesIn(files, nvm);
  versions.sort((a, b) => compareVersions(b, a));
  return [
    ...['.local/bin', '.claude/local', '.npm-global/bin', '.volta/bin', '.bun/bin'].map((folder) => join(home, folder)),
    ...versions.map((version) => join(nvm, version, 'bin')),
    ...(env.APPDATA ? [join(env.APPDATA, 'npm')] : []),
    ...(platform === 'darwin' ? ['/opt/homebrew/bin', '/usr/local/bin'] : []),
  ];
}

/**
 * The program and arguments to start for `path`. npm installs a `.cmd` file on Windows, which only cmd.exe can run,
 * and cmd.exe would read a prompt as syntax. So what the file points at is started in its place.
 */
export async function unshimmed(files: Files, path: string): Promise<{ command: string; args: string[] }> {
  if (!/\.(cmd|bat)$/i.test(path)) return { command: path, args: [] };
  const targets = [...String(await files.read(path)).matchAll(/"%~?dp0%?\\([^"]+)"\s+%\*/gi)];
  const relative = targets.at(-1)?.[1];
  if (!relative)
    throw new DroverError(
      'agent_missing',
      `${path} is a batch file, to which a prompt cannot be passed safely. Name the program itself in drover.agentPaths.`,
    );
  const target = win32.join(win32.dirname(path), relative);
  return /\.exe$/i.test(target) ? { command: target, args: [] } : { command: 'node.exe', args: [target] };
}
