// Submodules and other nested repositories. A tree holds one only as the id of a commit, whose data is in the worktree
// and goes when that does. So the files of each such commit are copied to the outer repository, under a ref.
import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join, resolve as resolvePath } from 'node:path';
import type { UnpublishedWork } from '../engine/ports/git';
import { entries, entriesOfEach, GITLINK, type Entry } from './entries';
import { linkedGitDir } from './links';
import { commitTreeArgs, SCAFFOLD } from './own-commits';
import { resolve, treeOf } from './refs';
import { NETWORK_LIMIT_MS } from './remotes';
import type { GitRunner } from './runner';
import { editedInSandbox } from './sandboxed';

const COPIES = 'refs/drover/nested/';

const isRepository = (folder: string) => existsSync(join(folder, '.git'));

/** The commit that one side of an entry points at, if it is a nested repository there. */
export const pointerOf = (side: Entry['after']): string | undefined => (side?.mode === GITLINK ? side.id : undefined);

export const emptyTree = (git: GitRunner): Promise<string> => git.text(['mktree'], { input: '' });

/** Git in a nested repository, if it is checked out. One that a sandboxed task could write is never opened. */
export function nestedAt(git: GitRunner, path: string): GitRunner | undefined {
  const folder = join(git.folder, path);
  return git.sandboxed === undefined && isRepository(folder) ? git.in(folder) : undefined;
}

/** The nested repositories that are checked out in a worktree, whether tracked or not, and that git may be run in. */
export const nestedPaths = async (git: GitRunner): Promise<string[]> =>
  git.sandboxed === undefined ? everyNestedPath(git) : [];

async function everyNestedPath(git: GitRunner): Promise<string[]> {
  const [tracked, untracked] = await Promise.all([
    git.fields(['ls-files', '-z', '--stage']),
    git.fields(['ls-files', '-z', '--others', '--exclude-standard']),
  ]);
  const paths = new Set([
    ...tracked.filter((entry) => entry.startsWith(`${GITLINK} `)).map((entry) => entry.slice(entry.indexOf('\t') + 1)),
    ...untracked.filter((path) => path.endsWith('/')).map((path) => path.slice(0, -1)),
  ]);
  return [...paths].filter((path) => isRepository(join(git.folder, path)));
}

/** Looks for a nested repository's mode among the bytes of an index, so that most scans need not ask git. */
export async function mayHaveNested(git: GitRunner, index: string): Promise<boolean> {
  if (existsSync(join(git.folder, '.gitmodules'))) return true;
  return (await readFile(index).catch(() => undefined))?.includes(Buffer.from([0, 0, 0xe0, 0])) ?? false;
}

export async function copyTree(from: GitRunner, to: GitRunner, tree: string): Promise<void> {
  const { stdout } = await from.call(['pack-objects', '--quiet', '--revs', '--stdout'], { input: `${tree}\n` });
  await to.call(['unpack-objects', '-q'], { input: stdout });
}

/** The files of a nested repository's commit as a tree of the outer one, if any worktree has or had that commit. */
export async function filesOfNested(git: GitRunner, path: string, commit: string): Promise<string | undefined> {
  const copy = await resolve(git, COPIES + commit);
  if (copy !== undefined) return treeOf(git, copy);
  for (const line of await git.fields(['worktree', 'list', '--porcelain', '-z'])) {
    const nested = line.startsWith('worktree ') ? nestedAt(git.in(line.slice('worktree '.length)), path) : undefined;
    if (!nested || (await resolve(nested, commit).catch(() => undefined)) === undefined) continue;
    const tree = await treeOf(nested, commit);
    await copyTree(nested, git, tree);
    const holder = await git.text(commitTreeArgs(tree, []), { input: `Files of ${commit}\n`, env: SCAFFOLD });
    await git.call(['update-ref', COPIES + commit, holder], { ownRef: COPIES + commit });
    return tree;
  }
  return undefined;
}

export const hasEdits = async (git: GitRunner): Promise<boolean> =>
  (await git.text(['status', '--porcelain', '--untracked-files=normal', '--ignore-submodules=none'])) !== '';

export async function unsavedRepositories(git: GitRunner): Promise<string[]> {
  if (git.sandboxed !== undefined) return unsavedInSandbox(git);
  const unsaved: string[] = [];
  for (const path of await nestedPaths(git))
    if (await hasUnsavedWork(git.in(join(git.folder, path)))) unsaved.push(path);
  return unsaved;
}

/** In a sandbox a submodule can be edited but takes no commits. Any other repository is the task's own making. */
async function unsavedInSandbox(git: GitRunner): Promise<string[]> {
  const paths = await everyNestedPath(git);
  const isOwn = (path: string) => existsSync(join(git.folder, path, '.git', 'HEAD'));
  return [
    ...paths.filter(isOwn),
    ...(await editedInSandbox(
      git,
      paths.filter((path) => !isOwn(path)),
    )),
  ];
}

async function hasUnsavedWork(git: GitRunner): Promise<boolean> {
  if (await hasEdits(git)) return true;
  if (!(await resolve(git, 'HEAD'))) return false;
  if (await git.text(['rev-list', '-1', 'HEAD', '--branches', '--not', '--remotes', '--tags'])) return true;
  return (await unsavedRepositories(git)).length > 0;
}

export async function unpublishedWork(
  git: GitRunner,
  spans: readonly (readonly [string, string])[],
): Promise<UnpublishedWork | undefined> {
  if (git.sandboxed !== undefined) {
    const [path] = await unsavedInSandbox(git);
    return path === undefined ? undefined : { path };
  }
  const paths = await nestedPaths(git);
  if (paths.length === 0) return undefined;
  for (const path of paths) if (await hasEdits(git.in(join(git.folder, path)))) return { path };
  return unpushedAmong(git, await entriesOfEach(git, spans));
}

async function unpushedAmong(git: GitRunner, changed: readonly Entry[]): Promise<UnpublishedWork | undefined> {
  for (const { path, before, after } of changed) {
    const [nested, commit] = [nestedAt(git, path), pointerOf(after)];
    if (!nested || commit === undefined || (await resolve(nested, commit)) === undefined) continue;
    if (!(await isOnRemote(nested, commit))) return { path, commit };
    const from = (await resolve(nested, pointerOf(before) ?? '-')) ?? (await emptyTree(nested));
    const deeper = await unpushedAmong(nested, await entries(nested, from, commit));
    if (deeper) return { ...deeper, path: `${path}/${deeper.path}` };
  }
  return undefined;
}

async function isOnRemote(git: GitRunner, commit: string): Promise<boolean> {
  const isHeld = async (others: readonly string[]) => {
    const input = [commit, ...others.map((id) => `^${id}`), ''].join('\n');
    return !(await git.text(['rev-list', '-1', '--ignore-missing', '--stdin', '--not', '--remotes'], { input }));
  };
  if (await isHeld([])) return true;
  // A push by address, or of a tag, leaves no trace here.
  const network = { accept: 'any', limitMs: NETWORK_LIMIT_MS } as const;
  await git.call(['fetch', '--quiet', '--all', '--no-recurse-submodules'], network);
  return isHeld((await git.lines(['ls-remote', '--quiet'], network)).map((line) => line.split('\t')[0] ?? ''));
}

/** A worktree's submodules keep their data in the repository, so their links break when that is moved. */
export async function relinkSubmodules(git: GitRunner, gitDir: string): Promise<void> {
  for (const path of await nestedPaths(git)) {
    const folder = join(git.folder, path);
    const linked = await linkedGitDir(folder);
    const inside = /[\\/]worktrees[\\/][^\\/]+[\\/](modules[\\/].*)/.exec(linked ?? '')?.[1];
    if (linked === undefined || inside === undefined) continue;
    const data = resolvePath(gitDir, inside);
    if (linked !== data && existsSync(data)) {
      await git.call(['config', '--file', join(data, 'config'), 'core.worktree', folder]);
      await writeFile(join(folder, '.git'), `gitdir: ${data}\n`);
    }
    await relinkSubmodules(git.in(folder), gitDir);
  }
}
