import { randomUUID } from 'node:crypto';
import { copyFile, rm, stat, utimes } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../base/environment';
import { hasCode } from '../base/errors';
import type { Exclusions, Scan, Snapshot } from '../engine/ports/git';
import { markOf } from './confinement';
import { entries, GITLINK } from './entries';
import { copyTree, filesOfNested, hasEdits, mayHaveNested, nestedAt, nestedPaths, pointerOf } from './nested';
import { commitTreeArgs, DROVER_IDENTITY, SCAFFOLD } from './own-commits';
import { literalPathspec, mergeHeads, position, resolve, treeOf } from './refs';
import { gitError, type GitRunner } from './runner';
import { CHECKOUT_LIMIT_MS } from './worktrees';

export const joinCommits = (
  git: GitRunner,
  tree: string,
  parents: readonly string[],
  message: string,
): Promise<string> => git.text(commitTreeArgs(tree, parents), { input: `${message}\n`, env: DROVER_IDENTITY });

export async function scan(git: GitRunner, exclusions?: Exclusions): Promise<Scan> {
  const { gitDir, head } = await position(git);
  const [headTree, tree] = await Promise.all([treeOf(git, head), treeOfFiles(git, gitDir, exclusions)]);
  const others = await mergeHeads(gitDir);
  return { tree, head, parents: [head, ...others], dirty: tree !== headTree || others.length > 0 };
}

function treeOfFiles(git: GitRunner, gitDir: string, exclusions?: Exclusions): Promise<string> {
  return withIndexCopy(git, gitDir, async (env) => {
    const whole = await stageAll(git, exclusions, env);
    const paths = !whole || (await mayHaveNested(git, env.GIT_INDEX_FILE)) ? await nestedPaths(git) : [];
    for (const path of paths.filter((each) => !exclusions?.untracked?.includes(`${each}/`))) {
      const commit = await editsAsCommit(git.in(join(git.folder, path)));
      if (commit) await git.call(['update-index', '--add', '--cacheinfo', GITLINK, commit, path], { env });
    }
    return git.text(['write-tree'], { env });
  });
}

const gitDirOf = (git: GitRunner) => git.text(['rev-parse', '--absolute-git-dir']);

/** A nested repository's uncommitted edits, if it has any, as a commit that is the same for as long as they are. */
async function editsAsCommit(nested: GitRunner): Promise<string | undefined> {
  if (!(await hasEdits(nested))) return undefined;
  const [head, tree] = await Promise.all([resolve(nested, 'HEAD'), treeOfFiles(nested, await gitDirOf(nested))]);
  if (head && tree === (await treeOf(nested, head))) return undefined;
  return nested.text(commitTreeArgs(tree, head ? [head] : []), { input: 'Uncommitted edits\n', env: SCAFFOLD });
}

export async function snapshot(git: GitRunner, label: string, exclusions?: Exclusions): Promise<Snapshot> {
  const found = await scan(git, exclusions);
  return { ...found, commit: await joinCommits(git, found.tree, found.parents, label) };
}

export async function restoreFiles(git: GitRunner, from: string, to: string): Promise<void> {
  await restoreIn(git, (await position(git)).gitDir, from, to);
}

async function restoreIn(git: GitRunner, gitDir: string, from: string, to: string): Promise<void> {
  await withIndexCopy(git, gitDir, async (env) => {
    await git.call(['read-tree', '--reset', from], { env });
    await git.call(['update-index', '-q', '--refresh'], { env, accept: [0, 1] });
    await git.call(['read-tree', '-m', '-u', '--no-recurse-submodules', from, to], {
      env,
      limitMs: CHECKOUT_LIMIT_MS,
      changes: git.folder,
    });
  });
  for (const { path, before, after } of await entries(git, from, to)) {
    const [nested, now, wanted] = [nestedAt(git, path), pointerOf(before), pointerOf(after)];
    if (!nested || now === undefined || wanted === undefined) continue;
    // Copying the present files to the outer repository is also what keeps them safe.
    const [present, tree] = [await filesOfNested(git, path, now), await filesOfNested(git, path, wanted)];
    if (present === undefined || tree === undefined) continue;
    await copyTree(git, nested, tree);
    await restoreIn(nested, await gitDirOf(nested), present, tree);
  }
}

/** Says whether that was everything: a nested repository with no commit is left out. */
export async function stageAll(git: GitRunner, exclusions: Exclusions = {}, env?: Environment): Promise<boolean> {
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
  return added.code === 0;
}

/** Git cannot add a nested repository that has no commit. That must not stop everything else from being saved. */
function onlyEmptyRepositories(stderr: string): boolean {
  const errors = stderr.split('\n').filter((line) => line.startsWith('error:'));
  return errors.length > 0 && errors.every((line) => /does not have a commit checked out|index file '.*\/'/.test(line));
}

/** Starting from a copy of the real index spares git from reading every file again. */
async function withIndexCopy<Result>(
  { sandboxed }: GitRunner,
  gitDir: string,
  job: (env: { GIT_INDEX_FILE: string }) => Promise<Result>,
): Promise<Result> {
  const index = join(gitDir, 'index');
  const copy = join(
    sandboxed === undefined ? tmpdir() : join(markOf(sandboxed), 'tmp'),
    `drover-index-${randomUUID()}`,
  );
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
