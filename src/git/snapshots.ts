import { randomUUID } from 'node:crypto';
import { copyFile, rm, stat, utimes } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../base/environment';
import { hasCode } from '../base/errors';
import { within } from '../core/workspace/installed';
import type { Exclusions, Scan, Snapshot } from '../engine/ports/git';
import { markOf } from './confinement';
import { entries, GITLINK } from './entries';
import { readLeftOut, unstageLeftOut } from './left-out';
import { copyTree, filesOfNested, hasEdits, mayHaveNested, nestedAt, nestedPaths, pointerOf } from './nested';
import { commitTreeArgs, DROVER_IDENTITY, SCAFFOLD } from './own-commits';
import { literalPathspec, mergeHeads, position, resolve, treeOf } from './refs';
import { gitError, type GitRunner } from './runner';
import { clearMarks } from './sparse';
import { CHECKOUT_LIMIT_MS } from './worktrees';

const FROM_INPUT = ['--pathspec-from-file=-', '--pathspec-file-nul'];

export const joinCommits = (
  git: GitRunner,
  tree: string,
  parents: readonly string[],
  message: string,
): Promise<string> => git.text(commitTreeArgs(tree, parents), { input: `${message}\n`, env: DROVER_IDENTITY });

export async function scan(git: GitRunner, exclusions?: Exclusions): Promise<Scan> {
  const { gitDir, head } = await position(git);
  const [headTree, files] = await Promise.all([treeOf(git, head), treeOfFiles(git, gitDir, exclusions)]);
  const others = await mergeHeads(gitDir);
  return { ...files, head, parents: [head, ...others], dirty: files.tree !== headTree || others.length > 0 };
}

function treeOfFiles(
  git: GitRunner,
  gitDir: string,
  exclusions?: Exclusions,
): Promise<Pick<Scan, 'tree' | 'editedNested'>> {
  return withIndexCopy(git, gitDir, async (env) => {
    const whole = await stageAll(git, gitDir, exclusions, env);
    const paths = !whole || (await mayHaveNested(git, env.GIT_INDEX_FILE)) ? await nestedPaths(git) : [];
    const leftOut = await readLeftOut(gitDir);
    const isLeftOut = within([...leftOut.always, ...(exclusions?.untracked ?? [])]);
    const editedNested: string[] = [];
    for (const path of paths.filter((each) => !isLeftOut(each))) {
      const commit = await editsAsCommit(git.in(join(git.folder, path)));
      if (!commit) continue;
      await git.call(['update-index', '--add', '--cacheinfo', GITLINK, commit, path], { env });
      editedNested.push(path);
    }
    if (paths.length > 0) await unstageLeftOut(git, leftOut, exclusions ?? {}, env);
    return { tree: await git.text(['write-tree'], { env }), ...(editedNested.length > 0 && { editedNested }) };
  });
}

const gitDirOf = (git: GitRunner) => git.text(['rev-parse', '--absolute-git-dir']);

/** A nested repository's uncommitted edits, if it has any, as a commit that is the same for as long as they are. */
async function editsAsCommit(nested: GitRunner): Promise<string | undefined> {
  if (!(await hasEdits(nested))) return undefined;
  const [head, { tree }] = await Promise.all([resolve(nested, 'HEAD'), treeOfFiles(nested, await gitDirOf(nested))]);
  if (head && tree === (await treeOf(nested, head))) return undefined;
  return nested.text(commitTreeArgs(tree, head ? [head] : []), { input: 'Uncommitted edits\n', env: SCAFFOLD });
}

export async function snapshot(git: GitRunner, label: string, exclusions?: Exclusions): Promise<Snapshot> {
  const found = await scan(git, exclusions);
  return { ...found, commit: await joinCommits(git, found.tree, found.parents, label) };
}

export async function restoreFiles(git: GitRunner, from: string, to: string): Promise<void> {
  await makeWay(git, from, () => Promise.resolve(to));
  await restoreIn(git, (await position(git)).gitDir, from, to);
}

async function restoreIn(git: GitRunner, gitDir: string, from: string, to: string): Promise<void> {
  await withIndexCopy(git, gitDir, async (env) => {
    await git.call(['read-tree', '--reset', from], { env });
    await git.call(['update-index', '-q', '--refresh'], { env, accept: [0, 1] });
    await git.call(['read-tree', '-m', '-u', '--no-recurse-submodules', '--no-sparse-checkout', from, to], {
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
export async function stageAll(
  git: GitRunner,
  gitDir: string,
  exclusions: Exclusions = {},
  env?: Environment,
): Promise<boolean> {
  const leftOut = await readLeftOut(gitDir);
  const unread = leftOut.unread.map((folder) => `:(exclude,literal)${folder}`);
  const options = { env, changes: env ? undefined : git.folder };
  if (exclusions.unmark) await clearMarks(git, gitDir, env);
  // Without --sparse, git refuses a new file outside the folders of a sparse checkout.
  const args = ['add', '--all', '--sparse', '--ignore-errors', ...FROM_INPUT];
  const added = await git.call(args, { ...options, input: ['.', ...unread].join('\0'), accept: [0, 1] });
  if (added.code !== 0 && !isHarmless(added.stderr)) throw gitError(args, git.folder, added);
  // The base may have come to hold files in those folders.
  if (unread.length > 0) await git.call(['add', '--update', '--sparse'], options);

  await unstageLeftOut(git, leftOut, exclusions, env);
  const input = exclusions.unchanged?.map(literalPathspec).join('\0');
  if (input) await git.call(['reset', '--quiet', ...FROM_INPUT], { env, input });
  return added.code === 0;
}

/** Git will not write over a file that setup or copy has left, so any that `to` has otherwise is put as `from` has it. */
export async function makeWay(git: GitRunner, from: string, to: () => Promise<string>): Promise<void> {
  const { gitDir } = await position(git);
  const { always, written } = await readLeftOut(gitDir);
  if (always.length + written.length === 0) return;
  const isLeftOut = within([...always, ...written.map(({ path }) => path)]);
  const incoming = (await entries(git, from, await to())).filter(({ path }) => isLeftOut(path));
  if (incoming.length === 0) return;
  const edited = new Set((await entries(git, from, (await scan(git, { unmark: true })).tree)).map(({ path }) => path));
  await withIndexCopy(git, gitDir, async (env) => {
    await git.call(['read-tree', '--reset', from], { env });
    for (const { path, before } of incoming.filter((file) => !edited.has(file.path))) {
      const args = before ? ['checkout-index', '--force', '--', path] : ['clean', '-fxq', '--', literalPathspec(path)];
      await git.call(args, { env, changes: git.folder });
    }
  });
  await git.call(['update-index', '-q', '--refresh'], { accept: [0, 1], changes: git.folder });
}

/**
 * Git cannot add a nested repository that has no commit, and complains of an excluded folder that it has come to ignore.
 * Neither must stop everything else from being saved.
 */
function isHarmless(stderr: string): boolean {
  const errors = stderr.split('\n').filter((line) => line.startsWith('error:'));
  if (errors.length === 0) return stderr.includes('paths are ignored');
  return errors.every((line) => /does not have a commit checked out|index file '.*\/'/.test(line));
}

/** Starting from a copy of the real index spares git from reading every file again. */
export async function withIndexCopy<Result>(
  { sandboxed }: GitRunner,
  gitDir: string,
  job: (env: { GIT_INDEX_FILE: string }) => Promise<Result>,
  { from = 'index', folder = sandboxed === undefined ? tmpdir() : join(markOf(sandboxed), 'tmp') } = {},
): Promise<Result> {
  const [index, copy] = [join(gitDir, from), join(folder, `drover-index-${randomUUID()}`)];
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
