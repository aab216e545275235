// Starting git costs as much as most calls to it, so the commonest question, where a branch is, is first put to its
// files. Each answer is only a short cut: with packed refs, a reftable or anything odd there is none, and git is asked.
import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';

const OBJECT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
const PLAIN_BRANCH = /^refs\/heads(\/[\w-]+(\.[\w-]+)*)+$/;

export const isObjectId = (text: string): boolean => OBJECT_ID.test(text);

const textOf = async (path: string): Promise<string> => (await readFile(path, 'utf8').catch(() => '')).trim();

/** Where a linked worktree keeps its index and HEAD. */
export async function linkedGitDir(worktree: string): Promise<string | undefined> {
  const link = /^gitdir: (.*)/.exec(await textOf(join(worktree, '.git')))?.[1];
  return link && resolve(worktree, link);
}

/** The commit of a branch that has a file of its own, which outranks any packed entry. */
export async function looseBranch(commonDir: string, ref: string): Promise<string | undefined> {
  const commit = PLAIN_BRANCH.test(ref) && !ref.endsWith('.lock') ? await textOf(join(commonDir, ref)) : '';
  return isObjectId(commit) ? commit : undefined;
}

/** The commit of the branch that a linked worktree is on. */
export async function linkedHead(gitDir: string): Promise<string | undefined> {
  const [head, commonDir] = await Promise.all([textOf(join(gitDir, 'HEAD')), textOf(join(gitDir, 'commondir'))]);
  return looseBranch(resolve(gitDir, commonDir), head.replace(/^ref: /, ''));
}

/** The other sides of a merge that is under way. */
export const mergeHeads = async (gitDir: string): Promise<string[]> =>
  (await textOf(join(gitDir, 'MERGE_HEAD'))).split('\n').filter(Boolean);
