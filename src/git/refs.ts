import { homedir } from 'node:os';
import { join, normalize, resolve as resolvePath } from 'node:path';
import { DroverError } from '../base/errors';
import type { Location, Ref } from '../engine/ports/git';
import { textOf } from './links';
import { gitPathOn } from './platform';
import { isObjectId, type GitRunner } from './runner';

/** More paths than this might not fit on a command line. A commit that touched them all is found by any of them. */
const MAX_PATHS = 50;

export const literalPathspec = (path: string): string => `:(literal)${path}`;

export async function locate(git: GitRunner): Promise<Location> {
  // One call, since every submission waits for it. With --revs-only, git leaves out what it cannot resolve.
  const [top = git.folder, commonDir = top, head, ref] = await git.lines([
    ...['rev-parse', '--path-format=absolute', '--show-toplevel', '--git-common-dir'],
    ...['--revs-only', 'HEAD^{commit}', '--symbolic-full-name', 'HEAD'],
  ]);
  const root = normalize(top);
  if (!head)
    throw new DroverError('no_commits', `${root} has no commit to start from. Make a first commit, then try again.`);
  git.shared.commonDirs.set(root, commonDir);
  // Git gives no name when a tag or a remote is also called HEAD.
  const name = ref ?? (await git.text(['symbolic-ref', '--quiet', 'HEAD'], { accept: [0, 1] }));
  return { root, head, branch: /^refs\/heads\/(.+)/.exec(name)?.[1] };
}

/** A checkout's own git folder, and its HEAD. */
export async function position(git: GitRunner): Promise<{ gitDir: string; head: string }> {
  await git.shared.running.afterEarlier(git.folder, git.signal);
  const linked = (await git.link())?.gitDir;
  const known = linked && (await linkedHead(linked));
  if (known) return { gitDir: linked, head: known };
  // If a worktree has lost its link to the repository, git must not find another repository above it.
  const env = { GIT_CEILING_DIRECTORIES: join(git.folder, '..') };
  const [gitDir = '', head = ''] = await git.lines(['rev-parse', '--absolute-git-dir', 'HEAD'], { env });
  return { gitDir, head };
}

export async function trust(git: GitRunner): Promise<void> {
  // Git reads a trailing * as "everything below".
  if (git.folder.endsWith('*')) throw new DroverError('invalid_path', `${git.folder} is not one repository.`);
  const outside = git.in(git.environment.HOME ?? homedir());
  const path = gitPathOn(process.platform, git.folder);
  const trusted = await outside.lines(['config', '--global', '--get-all', 'safe.directory'], { accept: [0, 1] });
  if (!trusted.includes(path)) await outside.call(['config', '--global', '--add', 'safe.directory', path]);
}

export async function resolve(git: GitRunner, revision: string): Promise<string | undefined> {
  if (revision.startsWith('-') || revision.includes('\0')) return undefined;
  const commonDir = git.shared.commonDirs.get(git.folder);
  const known = commonDir && (await looseBranch(commonDir, revision));
  if (known) return known;
  const commit = await git.text(['rev-parse', '--quiet', '--verify', `${revision}^{commit}`], { accept: [0, 1] });
  return /^[0-9a-f]+$/.test(commit) ? commit : undefined;
}

export const treeOf = (git: GitRunner, commit: string): Promise<string> =>
  git.text(['rev-parse', `${commit}^{tree}`], { cacheBy: [commit] });

export async function refs(git: GitRunner, prefix: string): Promise<Ref[]> {
  const format = '--format=%(refname)%00%(objectname)%00%(committerdate:unix)%00%(subject)';
  const lines = await git.lines(['for-each-ref', '--sort=-committerdate', format, prefix]);
  return lines.map((line) => {
    const [ref = '', commit = '', seconds, subject = ''] = line.split('\0');
    return { name: ref.slice(prefix.length), commit, subject, atMs: Number(seconds) * 1000 };
  });
}

export async function setRef(git: GitRunner, ref: string, commit: string): Promise<void> {
  await git.write(['update-ref', ref, commit], { ownRef: ref });
}

export async function deleteRefs(git: GitRunner, names: readonly string[]): Promise<void> {
  if (names.length === 0) return;
  await git.write(['update-ref', '--stdin'], { input: names.map((ref) => `delete ${ref}\n`).join('') });
}

export const isAncestor = async (git: GitRunner, ancestor: string, commit: string): Promise<boolean> =>
  ancestor === commit ||
  (await git.call(['merge-base', '--is-ancestor', ancestor, commit], { accept: [0, 1] })).code === 0;

export const mergeBases = (git: GitRunner, commit: string, others: readonly string[]): Promise<string[]> =>
  git.lines(['merge-base', '--all', commit, ...others], { accept: [0, 1], cacheBy: [commit, ...others] });

export function subjects(git: GitRunner, from: string | undefined, to: string, limit: number): Promise<string[]> {
  const range = from === undefined ? ['--no-merges', to] : [`${from}..${to}`];
  return git.lines(['rev-list', '--no-commit-header', '--format=%s', `--max-count=${limit}`, ...range], {
    cacheBy: [from ?? to, to],
  });
}

export const commitsTouching = (git: GitRunner, from: string, to: string, paths: readonly string[], limit: number) =>
  git.lines([
    ...['rev-list', '--first-parent', `--max-count=${limit}`, `${from}..${to}`],
    ...['--', ...paths.slice(0, MAX_PATHS).map(literalPathspec)],
  ]);

// Starting git is slow, so the functions below read a branch's commit straight from git's files. With packed refs,
// a reftable or anything unusual they give nothing, and the caller asks git.

const PLAIN_BRANCH = /^refs\/heads(\/[\w-]+(\.[\w-]+)*)+$/;

/** The commit of a branch that has a file of its own, which outranks any packed entry. */
async function looseBranch(commonDir: string, ref: string): Promise<string | undefined> {
  const commit = PLAIN_BRANCH.test(ref) && !ref.endsWith('.lock') ? await textOf(join(commonDir, ref)) : '';
  return isObjectId(commit) ? commit : undefined;
}

/** The commit of the branch that a linked worktree is on. */
async function linkedHead(gitDir: string): Promise<string | undefined> {
  const [head, commonDir] = await Promise.all([textOf(join(gitDir, 'HEAD')), textOf(join(gitDir, 'commondir'))]);
  return looseBranch(resolvePath(gitDir, commonDir), head.replace(/^ref: /, ''));
}

/** The other sides of a merge that is under way. */
export const mergeHeads = async (gitDir: string): Promise<string[]> =>
  (await textOf(join(gitDir, 'MERGE_HEAD'))).split('\n').filter(Boolean);
