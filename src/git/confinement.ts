// Git for a sandboxed task runs outside the sandbox, so it must run nothing that the task wrote and follow none of its
// links. Every such call passes through here, whichever operation makes it.
import { existsSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import type { Environment } from '../base/environment';
import { DroverError } from '../base/errors';
import { isWithin } from '../base/paths';
import { MINUTE_MS } from '../base/time';
import { findBubblewrap } from '../processes/bubblewrap';
import {
  absoluteEntries,
  mountArgs,
  mountsOf,
  readable,
  realPathOf,
  systemMounts,
  toolchainPaths,
} from '../processes/mounts';
import { replaceFile } from '../processes/replace-file';
import { runProgram, type Command } from '../processes/run-program';
import { textOf } from './links';

export type Setting = readonly [key: string, value: string];

const NOTHING_RUNS: readonly Setting[] = [
  ['core.hooksPath', '/dev/null'],
  ['core.fsmonitor', 'false'],
  ['submodule.recurse', 'false'],
  ['fetch.recurseSubmodules', 'false'],
  ['push.recurseSubmodules', 'no'],
  ['maintenance.auto', 'false'],
  ['gc.auto', '0'],
];
/** Settings whose value is a shell command that git runs on a worktree's files, at the top of that worktree. */
export const FILE_COMMAND =
  /^(filter\..+\.(clean|smudge|process)|merge\..+\.driver|diff\.(.+\.(textconv|command)|external))$/;
/** The settings that decide how files and commits are written. None of them holds a credential. */
export const PLAIN_SETTING =
  /^((user|author|committer)\.(name|email)$|(i18n|filter|merge|diff)\.|extensions\.objectformat$|core\.(repositoryformatversion|autocrlf|eol|safecrlf|filemode|symlinks|ignorecase|whitespace|logallrefupdates)$)/;
const LAYOUT_SETTING = /^(extensions\.|core\.(excludesfile|attributesfile|sharedrepository|sparsecheckout))/;
/** Commands that run no hook, filter or driver, whatever the settings say. */
const ON_OBJECTS = [
  ...['cat-file', 'commit-tree', 'config', 'for-each-ref', 'ls-tree', 'merge-base', 'pack-objects', 'rev-list'],
  ...['index-pack', 'rev-parse', 'unpack-objects'],
];
/** Commands that never touch a worktree's files. They run in the user's checkout, with the user's keys and network. */
const WITHOUT_FILES = [
  ...ON_OBJECTS,
  ...['diff-tree', 'fetch', 'lfs', 'log', 'ls-remote', 'merge-tree', 'push', 'reflog', 'remote', 'symbolic-ref'],
  ...['update-ref', 'worktree'],
];

/** Git starts `git` in a nested repository to ask if it has changed, and that one would obey the nested settings. */
const ONLY_THIS_REPOSITORY = `#!/bin/sh
[ "$GIT_DIR" = "$DROVER_GIT_DIR" ] || exit 0
exec "$DROVER_GIT" "$@"
`;
const FROM_CHECKOUT =
  'worktree=$PWD; cd "$DROVER_CHECKOUT" || exit 1; PATH=$DROVER_PATH; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_EXEC_PATH;';

/** A folder beside a worktree, which says that a sandbox has had it. No sandbox can see it. */
export const markOf = (worktree: string): string => join(dirname(worktree), `.${basename(worktree)}.sandboxed`);

/** The top of the sandboxed worktree that holds a folder, if one does. */
export function sandboxedWorktree(worktrees: string, folder: string): string | undefined {
  const root = realPathOf(worktrees);
  if (root === undefined || !isWithin(root, folder)) return undefined;
  const top = join(root, ...relative(root, folder).split('/').slice(0, 2));
  return existsSync(markOf(top)) ? top : undefined;
}

/** The user's settings, as git reads them in their checkout. */
export async function settingsOf(checkout: string, env: Environment): Promise<Setting[]> {
  const entries = (await ask(['config', '--list', '-z'], checkout, env)).split('\0').filter(Boolean);
  return entries.map((entry) => {
    const end = entry.indexOf('\n');
    return end < 0 ? [entry, 'true'] : [entry.slice(0, end), entry.slice(end + 1)];
  });
}

const valueOf = (settings: readonly Setting[], key: string): string | undefined =>
  settings.findLast(([each]) => each === key)?.[1];

/** The path in a setting, with `~` expanded. */
export const pathIn = (settings: readonly Setting[], key: string, env: Environment): string | undefined =>
  valueOf(settings, key)?.replace(/^~(?=\/)/, () => env.HOME ?? homedir());

/** The user's own file of patterns to ignore, or of attributes. */
export function usersList(name: 'ignore' | 'attributes', settings: readonly Setting[], env: Environment): string {
  const named = pathIn(settings, name === 'ignore' ? 'core.excludesfile' : 'core.attributesfile', env);
  const folder = join(env.XDG_CONFIG_HOME ?? join(env.HOME ?? homedir(), '.config'), 'git');
  return named !== undefined && isAbsolute(named) ? named : join(folder, name);
}

export function configText(settings: readonly Setting[]): string {
  const quoted = (text: string) => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  const sections = settings.map(([key, value]) => {
    const [section = '', ...rest] = key.split('.');
    const name = rest.pop() ?? '';
    return `[${section}${rest.length > 0 ? ` ${quoted(rest.join('.'))}` : ''}]\n\t${name} = ${quoted(value)}\n`;
  });
  return sections.join('');
}

/** A filter may lack its key where it now runs. Git would then store the file as it is, unless the filter is required. */
export function requiredFilters(settings: readonly Setting[]): Setting[] {
  const filters = settings.flatMap(([key, value]) => (value && /^(filter\..+)\.(clean|process)$/.exec(key)?.[1]) || []);
  return filters.flatMap((filter): Setting[] => [
    [`${filter}.required`, 'true'],
    [`${filter}.smudge`, valueOf(settings, `${filter}.smudge`) ?? 'cat'],
  ]);
}

/** The folders that hold a repository's objects. */
export async function objectFolders(commonDir: string): Promise<string[]> {
  const objects = join(commonDir, 'objects');
  const others = (await textOf(join(objects, 'info', 'alternates'))).split('\n').filter(Boolean);
  return [objects, ...others.map((path) => resolve(objects, path))];
}

export interface Surroundings {
  readonly checkout: string;
  readonly readSettings: () => Promise<readonly Setting[]>;
  /** Set for a call in a worktree that a sandbox has had. */
  readonly worktree?: { readonly top: string; readonly gitDir: string; readonly commonDir: string };
}

/** The same call with hooks off. The user's filters and merge drivers run from their checkout, on its scripts. */
export async function confine(given: Command, { checkout, readSettings, worktree }: Surroundings): Promise<Command> {
  const name = given.args.find((arg, index) => !arg.startsWith('-') && given.args[index - 1] !== '-c') ?? '';
  const settings = ON_OBJECTS.includes(name) ? [] : await readSettings();
  const PATH = absoluteEntries(given.env.PATH).join(':');
  const overrides = variablesFor([...NOTHING_RUNS, ...settings.flatMap(disarmed)], given.env);
  const env = { ...given.env, ...overrides, PATH, DROVER_PATH: PATH, DROVER_CHECKOUT: checkout };
  if (!worktree) return { ...given, env };

  const { top, gitDir } = worktree;
  if (name === 'rev-parse') return { ...given, env: { ...env, GIT_DIR: gitDir, GIT_WORK_TREE: top } };
  if (WITHOUT_FILES.includes(name))
    return { ...given, cwd: checkout, env: { ...env, GIT_DIR: gitDir, GIT_WORK_TREE: checkout } };
  if (given.cwd !== top)
    throw new DroverError(
      'git_failed',
      `Drover runs no git in ${given.cwd ?? ''}, which a sandboxed task has written.`,
    );
  return withoutSight({ ...given, env }, checkout, settings, worktree);
}

function disarmed([key, value]: Setting): Setting[] {
  if (/^hook\..+\.command$/.test(key)) return [[key.replace(/command$/, 'enabled'), 'false']];
  if (!FILE_COMMAND.test(key) || value === '') return [];
  const command = key.startsWith('merge.') ? value.replace(/%[OAB]/g, '"$$worktree"/$&') : value;
  return [[key, `${FROM_CHECKOUT} ${command}`]];
}

/** Settings as variables, which outrank every file and reach the gits that git starts. */
function variablesFor(settings: readonly Setting[], { GIT_CONFIG_COUNT }: Environment): Environment {
  const first = Number(GIT_CONFIG_COUNT) || 0;
  const pairs = settings.flatMap(([key, value], index): Setting[] => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...Object.fromEntries(pairs), GIT_CONFIG_COUNT: String(first + settings.length) };
}

/**
 * A process of the task's can swap a file for a link between git's look at it and its read. So git sees little more
 * than the task does, and no /proc, where its own variables would be.
 */
async function withoutSight(
  { args, cwd, env }: Command,
  checkout: string,
  settings: readonly Setting[],
  { top, gitDir, commonDir }: NonNullable<Surroundings['worktree']>,
): Promise<Command> {
  const mark = markOf(top);
  const [guard, config] = [join(mark, 'bin'), join(mark, 'config')];
  const kept = settings.filter(([key]) => PLAIN_SETTING.test(key) || LAYOUT_SETTING.test(key));
  const [programs] = await Promise.all([
    gitPrograms(checkout, env),
    keepFile(join(guard, 'git'), ONLY_THIS_REPOSITORY),
    keepFile(config, configText([...kept, ...requiredFilters(settings)])),
    mkdir(join(mark, 'tmp'), { recursive: true }),
  ]);
  const runsScripts = settings.some(([key]) => FILE_COMMAND.test(key) && !key.startsWith('filter.lfs.'));
  const inCommonDir = (names: readonly string[]) => names.map((name) => join(commonDir, name));
  const written = [top, gitDir, join(mark, 'tmp'), ...inCommonDir(['objects', 'refs', 'reftable', 'logs', 'lfs'])];
  const mounts = mountArgs([
    { kind: 'empty', path: '/tmp' },
    ...systemMounts(),
    ...readable([...toolchainPaths(env, env.HOME ?? homedir()), programs, guard, ...(await objectFolders(commonDir))]),
    ...readable([usersList('ignore', settings, env), usersList('attributes', settings, env)]),
    ...readable([...inCommonDir(['HEAD', 'packed-refs', 'info', 'shallow']), ...(runsScripts ? [checkout] : [])]),
    // Git locks packed-refs whenever it deletes a ref, even one such as MERGE_HEAD.
    { kind: 'empty', path: commonDir },
    ...readable(runsScripts ? inCommonDir(['git-crypt']) : []),
    { kind: 'cover', path: join(commonDir, 'config'), source: config },
    ...written.flatMap((path) => mountsOf('write', path)),
  ]);
  const git = join(programs, 'git');
  return {
    command: findBubblewrap(env),
    args: [...mounts, '--dir', checkout, '--dev', '/dev', '--chdir', top, git, ...args],
    cwd,
    env: {
      ...env,
      ...{ GIT_DIR: gitDir, GIT_WORK_TREE: top, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' },
      ...{ GIT_EXEC_PATH: guard, PATH: `${programs}:${env.PATH ?? ''}`, DROVER_GIT: git, DROVER_GIT_DIR: gitDir },
    },
  };
}

/** By PATH. */
const programFolders = new Map<string | undefined, string>();

async function gitPrograms(checkout: string, env: Environment): Promise<string> {
  const known = programFolders.get(env.PATH);
  const folder = known && existsSync(known) ? known : (await ask(['--exec-path'], checkout, env)).trim();
  programFolders.set(env.PATH, folder);
  return folder;
}

async function ask(args: readonly string[], cwd: string, env: Environment): Promise<string> {
  const { code, stdout, stderr } = await runProgram({ command: 'git', args, cwd, env, timeoutMs: MINUTE_MS });
  if (code !== 0) throw new DroverError('git_failed', `git ${args[0] ?? ''} failed in ${cwd}: ${stderr.trim()}`);
  return stdout;
}

/** Another call may be reading it. */
async function keepFile(path: string, text: string): Promise<void> {
  if ((await readFile(path, 'utf8').catch(() => undefined)) === text) return;
  await mkdir(dirname(path), { recursive: true });
  await replaceFile(path, text, { mode: 0o700 });
}
