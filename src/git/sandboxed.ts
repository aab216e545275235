// What a sandboxed task's private git needs of the repository, and what stands in for calls that would run its code.
import { existsSync } from 'node:fs';
import { lstat, mkdir, readdir, writeFile } from 'node:fs/promises';
import { isAbsolute, join, posix } from 'node:path';
import { DroverError } from '../base/errors';
import { lastLine, tail } from '../base/text';
import { MINUTE_MS } from '../base/time';
import type { GitState, SandboxSettings } from '../engine/ports/git';
import {
  configText,
  FILE_COMMAND,
  markOf,
  objectFolders,
  pathIn,
  PLAIN_SETTING,
  requiredFilters,
  usersList,
  type Setting,
} from './confinement';
import { textOf } from './links';
import { DROVER_IDENTITY } from './own-commits';
import { mergeHeads, position } from './refs';
import type { GitRunner } from './runner';

const STATUS_LIMIT_MS = 5 * MINUTE_MS;
const MAX_HOOK_OUTPUT = 4000;
const COMMIT_HOOKS = ['pre-commit', 'prepare-commit-msg', 'commit-msg'];
const HOOKS_RUN_INSIDE =
  'Hooks run in the sandbox, which has only those of your own files that its "read" lists, or on the executor.';

const repositoryOf = (git: GitRunner): Promise<string> => git.in(git.checkout).commonDir();

export async function markSandboxed(git: GitRunner): Promise<string[]> {
  const link = await git.link();
  if (!link?.intact || !(await lstat(join(git.folder, '.git'))).isFile())
    throw new DroverError(
      'workspace_reuse_unsafe',
      `${git.folder} is no longer a linked worktree. Repair the workspace.`,
    );
  await mkdir(join(markOf(git.folder), 'tmp'), { recursive: true });
  if (git.sandboxed !== git.folder)
    throw new DroverError(
      'workspace_reuse_unsafe',
      `${git.folder} is not a worktree of Drover's, so it has no sandbox.`,
    );
  const objects = await objectFolders(await repositoryOf(git));
  // Git LFS looks for its files beside the objects that a repository borrows.
  return [...objects, ...objects.map((folder) => join(folder, '../lfs/objects')), join(link.gitDir, 'modules')];
}

export async function settingsForSandbox(git: GitRunner): Promise<SandboxSettings> {
  const [settings, commonDir] = await Promise.all([git.settings(), repositoryOf(git)]);
  const named = pathIn(settings, 'core.hookspath', git.environment) ?? join(commonDir, 'hooks');
  // From a worktree, these would lead nowhere.
  const hooks = /^(\.git|\.\.)\//.test(posix.normalize(named)) ? join(git.checkout, named) : named;
  const own: Setting[] = [
    ['user.name', DROVER_IDENTITY.GIT_AUTHOR_NAME],
    ['user.email', DROVER_IDENTITY.GIT_AUTHOR_EMAIL],
    ...settings.filter(([key]) => PLAIN_SETTING.test(key)),
    ...requiredFilters(settings),
    ...(isAbsolute(hooks) ? [] : [['core.hooksPath', hooks] as const]),
    ['gc.auto', '0'],
    ['maintenance.auto', 'false'],
  ];
  const lists = [usersList('ignore', settings, git.environment), join(commonDir, 'info', 'exclude')];
  return {
    config: configText(own),
    hooks: isAbsolute(hooks) && existsSync(join(hooks, '/')) ? hooks : undefined,
    ignored: `${(await Promise.all(lists.map(textOf))).join('\n')}\n`,
  };
}

export async function state(git: GitRunner): Promise<GitState> {
  const [{ gitDir, head }, commonDir] = await Promise.all([position(git), repositoryOf(git)]);
  const named = /^ref: refs\/heads\/(.+)/.exec(await textOf(join(gitDir, 'HEAD')))?.[1];
  // With a reftable, the file is only a stand-in.
  const branch = named === '.invalid' ? await git.text(['symbolic-ref', '--short', 'HEAD']) : named;
  return { head, branch, merging: await mergeHeads(gitDir), gitDir, commonDir };
}

export async function sharedRefs(git: GitRunner): Promise<[string, string][]> {
  const format = '--format=%(refname) %(objectname)';
  const lines = await git.lines(['for-each-ref', format, 'refs/heads', 'refs/tags', 'refs/remotes']);
  return lines.map((line) => line.split(' ') as [string, string]);
}

export async function takeCommits(git: GitRunner, pack: Buffer, commits: readonly string[]) {
  const unpacked = await git.call(['unpack-objects', '-q', '--strict'], { input: pack, accept: 'any' });
  // A fault of the disk's is no verdict on the pack.
  if (unpacked.code < 0 || /No space left|Disk quota/.test(unpacked.stderr))
    throw new DroverError('git_failed', `git unpack-objects failed in ${git.folder}: ${unpacked.output}`);
  if (unpacked.code !== 0) return lastLine(unpacked.output);
  const input = `${commits.join('\n')}\n`;
  const types = await git.lines(['cat-file', '--batch-check=%(objecttype)'], { input });
  if (types.some((type) => type !== 'commit')) return 'one of them is not a commit.';
  const walk = ['rev-list', '--quiet', '--objects', '--stdin', '--not', '--branches'];
  const walked = await git.call(walk, { input, accept: 'any' });
  return walked.code === 0 ? undefined : lastLine(walked.output);
}

export async function setState(git: GitRunner, from: string, to: Pick<GitState, 'head' | 'merging'>): Promise<void> {
  await git.call(['update-ref', '-m', 'commit: made by the task', 'HEAD', to.head, from], { changes: git.folder });
  await git.call(['reset', '--quiet'], { changes: git.folder });
  if (to.merging.length > 0)
    await writeFile(join((await position(git)).gitDir, 'MERGE_HEAD'), `${to.merging.join('\n')}\n`);
}

/** Those of `paths` that the user's git settings would run: hooks in the tree, and the scripts of filters and drivers. */
export async function runByGit(git: GitRunner, paths: readonly string[]): Promise<string[]> {
  const settings = await git.settings();
  const hooks = pathIn(settings, 'core.hookspath', git.environment);
  const folder = hooks && posix.relative(git.checkout, posix.resolve(git.checkout, hooks));
  const commands = settings.filter(([key]) => FILE_COMMAND.test(key) || /^(core\.fsmonitor|include.*)$/.test(key));
  const words = commands.flatMap(([, value]) => value.split(/[\s"';|&<>()=]+/));
  const isNamed = (path: string) => words.some((word) => `/${word}`.endsWith(`/${path}`));
  return paths.filter((path) => (folder && `${path}/`.startsWith(`${folder}/`)) || isNamed(path));
}

/**
 * Runs commit hooks in the sandbox, on an index that holds `tree` if there is one. Returns the message as they leave it,
 * or rejects with `commit_refused`.
 */
export async function hooksInSandbox(git: GitRunner, message: string, limitMs: number, tree?: string): Promise<string> {
  const hook = 'git hook run --ignore-missing';
  const beforeMessage = [
    'cp -p "$(git rev-parse --git-dir)/index" "$folder" || :',
    'export GIT_INDEX_FILE="$folder/index"',
    // With the old index git may put a fresh file through a filter, which has no key here if it is git-crypt's.
    `git read-tree --reset ${tree ?? ''} 2> /dev/null || { rm -f "$GIT_INDEX_FILE"; git read-tree ${tree ?? ''}; }`,
    `${hook} pre-commit >&2`,
    `${hook} prepare-commit-msg -- "$folder/message" message >&2`,
  ];
  const script = [
    'set -e; folder=$(mktemp -d); trap \'rm -rf "$folder"\' EXIT; cat > "$folder/message"',
    ...(tree === undefined ? [] : beforeMessage),
    `${hook} commit-msg -- "$folder/message" >&2`,
    'git stripspace < "$folder/message"',
  ];
  const isOptional = async () => {
    const { config, hooks } = await settingsForSandbox(git);
    const names = hooks === undefined ? [] : await readdir(hooks);
    return !/^\thooksPath = /m.test(config) && !names.some((name) => COMMIT_HOOKS.includes(name));
  };
  const ran = await git.inSandbox({
    script: script.join('\n'),
    stdin: `${message.trim()}\n`,
    limitMs,
    tree,
    isOptional,
  });
  if (!ran || ran.code === 0) return ran?.stdout ?? `${message.trim()}\n`;
  const printed = tail(ran.stderr.trim(), MAX_HOOK_OUTPUT) || `exit code ${ran.code ?? -1}`;
  const output = /not found|No such file/.test(printed) ? `${printed}\n${HOOKS_RUN_INSIDE}` : printed;
  throw new DroverError('commit_refused', `Git refused the commit, and the changes are kept: ${output}`, { output });
}

/** Those of a sandboxed worktree's nested repositories that have uncommitted edits, as git in the sandbox tells it. */
export async function editedInSandbox(git: GitRunner, paths: readonly string[]): Promise<string[]> {
  const script = 'IFS= read -r path; git -C "./$path" status --porcelain --ignore-submodules=none';
  const edited: string[] = [];
  for (const path of paths) {
    const ran = await git.inSandbox({ script, stdin: `${path}\n`, limitMs: STATUS_LIMIT_MS });
    if (ran?.code !== 0 || ran.stdout !== '') edited.push(path);
  }
  return edited;
}
