// Works out what one process of a task may see: its files, its variables and its hosts.
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { withoutEditorVariables, type Environment } from '../../base/environment';
import { PROXY_VARIABLE } from '../../base/hosts';
import { isWithin } from '../../base/paths';
import type { SandboxSpec } from '../../core/task/spec';
import type { Task } from '../../core/task/task';
import {
  mountsOf,
  readable,
  realPathOf,
  TOOLCHAIN_VARIABLES,
  toolchainPaths,
  type Mount,
} from '../../processes/mounts';
import type { Link } from './plan';

const ORDINARY_VARIABLE = new RegExp(
  `^(${[
    'PATH|SHELL|USER|LOGNAME|LANG|LANGUAGE|LC_\\w+|TZ|TERM|COLORTERM|NO_COLOR|FORCE_COLOR|CI|PAGER|NODE_ENV',
    'GIT_(PAGER|TERMINAL_PROMPT|CONFIG_NOSYSTEM|(AUTHOR|COMMITTER)_(NAME|EMAIL))',
    'DROVER_(TASK|CHECKOUT|PORT|PORT_LAST|ANSWER|RESULTS)',
    ...TOOLCHAIN_VARIABLES,
  ].join('|')})$`,
);

/** What toolchains need, and those that are `named`. The user's own proxy is out of reach from inside. */
export const variablesFrom = (env: Environment, named: readonly string[]): Environment =>
  Object.fromEntries(
    Object.entries(withoutEditorVariables(env)).filter(
      ([name]) => ORDINARY_VARIABLE.test(name) || (named.includes(name) && !PROXY_VARIABLE.test(name)),
    ),
  );

export const proxyVariablesIn = (env: Environment): Environment =>
  Object.fromEntries(Object.entries(env).filter(([name]) => PROXY_VARIABLE.test(name)));

export const ACCOUNTS = '/etc/passwd';

/** Java and ssh ignore $HOME and ask the list of accounts. An account from a directory service is not in it at all. */
export async function accountsWith(home: string, env: Environment): Promise<string> {
  const uid = String(process.getuid?.());
  const accounts = (await readFile(ACCOUNTS, 'utf8').catch(() => '')).split('\n').filter(Boolean);
  const isOwn = (line: string) => line.split(':')[2] === uid;
  const own = accounts.find(isOwn)?.split(':') ?? [env.USER ?? 'user', 'x', uid, process.getgid?.(), '', '', '/bin/sh'];
  return [...accounts.filter((line) => !isOwn(line)), own.with(5, home).join(':'), ''].join('\n');
}

export const usersHome = (env: Environment): string => resolve(env.HOME ?? homedir());

type Sandboxed = Pick<Task, 'workspace'> & { readonly sandbox: SandboxSpec };

/** A path of the task's `read` or `write`, which may start at the user's home or at the top of the checkout. */
const pathOf = ({ workspace }: Sandboxed, home: string, written: string): string =>
  resolve(
    workspace.repos[0]?.path ?? '/',
    written.replace(/^~(?=$|\/)/, () => home),
  );

/** A sentence for each of those paths that would undo the sandbox. */
export function pathRefusals(task: Sandboxed, droverHome: string, env: Environment): string[] {
  const real = (written: string) => realPathOf(pathOf(task, usersHome(env), written));
  const guarded = [droverHome, ...task.workspace.repos.map(({ path }) => path)];
  const { read, write } = task.sandbox;
  return [
    ...read.flatMap((written) =>
      isWithin(droverHome, real(written) ?? '') ? `${written} is part of Drover's state, which no task may read.` : [],
    ),
    ...write.flatMap((written) => {
      const path = real(written);
      if (path === undefined)
        return `${written} does not exist, so the task cannot be allowed to write there. Make it first.`;
      const folder = guarded.find((each) => isWithin(each, path) || isWithin(path, each));
      return folder ? `${written} overlaps ${folder}, which no task may write. Name a folder apart from it.` : [];
    }),
  ];
}

/**
 * The user's own files that a process may use, with a link to each from the same place in the task's home. Wherever the
 * user's home and Drover's are, they stay out of sight.
 */
export function usersFiles(
  task: Sandboxed,
  homes: { readonly drover: string; readonly tasks: string },
  env: Environment,
  alsoRead: readonly string[],
): { mounts: Mount[]; links: Link[] } {
  const home = usersHome(env);
  const isUsers = (path: string) => !isWithin(homes.drover, realPathOf(path) ?? homes.drover);
  const listed = (paths: readonly string[]) => paths.map((written) => pathOf(task, home, written)).filter(isUsers);
  const read = [...toolchainPaths(env, home), ...listed(task.sandbox.read)].filter(isUsers);
  const write = listed(task.sandbox.write);
  const realHome = realPathOf(home);
  const given = [
    ...readable([...read, ...alsoRead.filter(isUsers)]),
    ...write.flatMap((each) => mountsOf('write', each)),
  ];
  const inSight = (path: string) => isWithin('/usr', path) || given.some((mount) => isWithin(mount.path, path));
  const hidden = (path?: string): Mount[] => (path && path !== '/' && inSight(path) ? [{ kind: 'empty', path }] : []);
  return {
    mounts: [...(realHome && isWithin('/usr', realHome) ? hidden(realHome) : []), ...given, ...hidden(homes.drover)],
    links: [...write, ...read]
      .filter((path) => path !== home && isWithin(home, path))
      .sort((one, other) => one.length - other.length)
      .map((target) => ({ path: join(homes.tasks, relative(home, target)), target })),
  };
}
