import { randomUUID } from 'node:crypto';
import { copyFile, rm, stat, utimes } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../base/environment';
import { hasCode } from '../base/errors';
import type { Exclusions, Scan, Snapshot } from '../engine/ports/git';
import { literalPathspec, mergeHeads, position, treeOf } from './refs';
import { gitError, type GitRunner } from './runner';
import { CHECKOUT_LIMIT_MS } from './worktrees';

export const DROVER_IDENTITY = {
  GIT_AUTHOR_NAME: 'Drover',
  GIT_AUTHOR_EMAIL: 'drover@localhost',
  GIT_COMMITTER_NAME: 'Drover',
  GIT_COMMITTER_EMAIL: 'drover@localhost',
};

export const commitTreeArgs = (tree: string, parents: readonly string[]): string[] => [
  ...['commit-tree', tree],
  ...parents.flatMap((parent) => ['-p', parent]),
];

export const joinCommits = (
  git: GitRunner,
  tree: string,
  parents: readonly string[],
  message: string,
): Promise<string> => git.text(commitTreeArgs(tree, parents), { input: `${message}\n`, env: DROVER_IDENTITY });

export async function scan(git: GitRunner, exclusions?: Exclusions): Promise<Scan> {
  const { gitDir, head } = await position(git);
  const [headTree, tree] = await Promise.all([
    treeOf(git, head),
    withIndexCopy(gitDir, async (env) => {
      await stageAll(git, exclusions, env);
      return git.text(['write-tree'], { env });
    }),
  ]);
  const others = await mergeHeads(gitDir);
  return { tree, head, parents: [head, ...others], dirty: tree !== headTree || others.length > 0 };
}

export async function snapshot(git: GitRunner, label: string, exclusions?: Exclusions): Promise<Snapshot> {
  const found = await scan(git, exclusions);
  return { ...found, commit: await joinCommits(git, found.tree, found.parents, label) };
}

export async function restoreFiles(git: GitRunner, from: string, to: string): Promise<void> {
  const { gitDir } = await position(git);
  await withIndexCopy(gitDir, async (env) => {
    await git.call(['read-tree', '--reset', from], { env });
    await git.call(['update-index', '-q', '--refresh'], { env, accept: [0, 1] });
    await git.call(['read-tree', '-m', '-u', '--no-recurse-submodules', from, to], {
      env,
      limitMs: CHECKOUT_LIMIT_MS,
      changes: git.folder,
    });
  });
}

export async function stageAll(git: GitRunner, exclusions: Exclusions = {}, env?: Environment): Promise<void> {
  const args = ['add', '--all', '--ignore-errors'];
  const added = await git.call(args, { env, accept: [0, 1], changes: env ? undefined : git.folder });
  if (added.code !== 0 && !onlyEmptyRepositories(added.stderr)) throw gitError(args, git.folder, added);

  const forPaths = async (command: readonly string[], paths: readonly string[] = []) => {
    if (paths.length === 0) return;
    const input = paths.map((path) => `${literalPathspec(path)}\0`).join('');
    await git.call([...command, '--quiet', '--pathspec-from-file=-', '--pathspec-file-nul'], { env, input });
  };
  await forPaths(['rm', '--cached', '--force', '-r', '--ignore-unmatch'], exclusions.untracked);
  await forPaths(['reset'], exclusions.unchanged);
}

/** Git cannot add a nested repository that has no commit. That must not stop everything else from being saved. */
function onlyEmptyRepositories(stderr: string): boolean {
  const errors = stderr.split('\n').filter((line) => line.startsWith('error:'));
  return errors.length > 0 && errors.every((line) => /does not have a commit checked out|index file '.*\/'/.test(line));
}

/** Starting from a copy of the real index spares git from reading every file again. */
async function withIndexCopy<Result>(gitDir: string, job: (env: Environment) => Promise<Result>): Promise<Result> {
  const index = join(gitDir, 'index');
  const copy = join(tmpdir(), `drover-index-${randomUUID()}`);
  try {
    try {
      // Git distrusts entries as new as the index itself. A fresh time on the copy would hide an edit made just after.
      const seconds = Math.floor((await stat(index)).mtimeMs / 1000);
      await copyFile(index, copy);
      await utimes(copy, seconds, seconds);
    } catch (error) {
      if (!hasCode(error, 'ENOENT')) throw error;
    }
    return await job({ GIT_INDEX_FILE: copy });
  } finally {
    await rm(copy, { force: true });
  }
}
