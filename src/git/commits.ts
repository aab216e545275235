import { randomUUID } from 'node:crypto';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../base/environment';
import { DroverError, hasCode, messageOf } from '../base/errors';
import type { Exclusions } from '../engine/ports/git';
import { commitTreeArgs, DROVER_IDENTITY } from './own-commits';
import { mergeHeads, position, treeOf } from './refs';
import type { CallOptions, GitResult, GitRunner } from './runner';
import { hooksInSandbox, setState } from './sandboxed';
import { stageAll } from './snapshots';

const NO_IDENTITY = /Please tell me who you are|empty ident name/;

export function commitRefused({ output }: GitResult): DroverError {
  return new DroverError('commit_refused', `Git refused the commit, and the changes are kept: ${output}`, { output });
}

/** If the user has no git identity, Drover's is used, so that the task's work is still committed. */
export async function callAsUser(git: GitRunner, args: readonly string[], options: CallOptions): Promise<GitResult> {
  const result = await git.call(args, { ...options, accept: 'any' });
  if (result.code === 0 || !NO_IDENTITY.test(result.stderr)) return result;
  return git.call(args, { ...options, accept: 'any', env: DROVER_IDENTITY });
}

/** It writes only this worktree's index and branch, so a slow hook holds up no other task. */
export function commitAll(git: GitRunner, message: string, limitMs: number, exclusions?: Exclusions): Promise<boolean> {
  return git.shared.lanes.run(git.folder, async () => {
    const { gitDir, head } = await position(git);
    const stage = async () => {
      await stageAll(git, gitDir, exclusions);
      return git.text(['write-tree']);
    };
    const commit = () =>
      callAsUser(git, ['commit', '--quiet', '--cleanup=whitespace', '--file=-'], {
        input: message,
        limitMs,
        changes: git.folder,
      });

    const tree = await stage();
    if (tree === (await treeOf(git, head)) && (await mergeHeads(gitDir)).length === 0) return false;
    if (git.isConfined) return commitWithHooksInSandbox(git, { message, limitMs, tree, stage }).then(() => true);
    let result = await commit();
    // A formatting hook fails after it has mended the files, and passes the second time.
    if (result.code !== 0 && (await stage()) !== tree) result = await commit();
    // Git may have been stopped after it had committed, as in a post-commit hook.
    if (result.code !== 0 && (await position(git)).head === head) throw commitRefused(result);
    return true;
  });
}

/** The hooks run in the sandbox. The commit is made and signed outside, of the files as they leave them. */
async function commitWithHooksInSandbox(
  git: GitRunner,
  { message, limitMs, tree, stage }: { message: string; limitMs: number; tree: string; stage: () => Promise<string> },
): Promise<void> {
  const passed = await hooksInSandbox(git, message, limitMs, tree).catch(async (error: unknown) => {
    const mended = hasCode(error, 'commit_refused') ? await stage() : tree;
    if (mended === tree) throw error;
    return hooksInSandbox(git, message, limitMs, mended);
  });
  const { gitDir, head } = await position(git);
  const [final, parents] = [await stage(), [head, ...(await mergeHeads(gitDir))]];
  const commit = await signedCommit(git, final, parents, passed, limitMs).catch((error: unknown) => {
    if (!NO_IDENTITY.test(messageOf(error))) throw error;
    return signedCommit(git, final, parents, passed, limitMs, DROVER_IDENTITY);
  });
  await setState(git, head, { head: commit, merging: [] });
}

export async function author(
  git: GitRunner,
  tree: string,
  parents: readonly string[],
  message: string,
  limitMs: number,
): Promise<string> {
  if (git.isConfined) return signedCommit(git, tree, parents, await hooksInSandbox(git, message, limitMs), limitMs);
  const file = join(tmpdir(), `drover-message-${randomUUID()}`);
  try {
    await writeFile(file, `${message.trim()}\n`, { mode: 0o600 });
    const hook = await git.call(['hook', 'run', '--ignore-missing', 'commit-msg', '--', file], {
      accept: 'any',
      limitMs,
    });
    if (hook.code !== 0) throw commitRefused(hook);
    return await signedCommit(git, tree, parents, await readFile(file, 'utf8'), limitMs);
  } finally {
    await rm(file, { force: true });
  }
}

export async function signedCommit(
  git: GitRunner,
  tree: string,
  parents: readonly string[],
  input: string,
  limitMs: number,
  env?: Environment,
): Promise<string> {
  // Unlike `git commit`, `commit-tree` does not read this setting.
  const signs = (await git.text(['config', '--type=bool', '--get', 'commit.gpgSign'], { accept: [0, 1] })) === 'true';
  const args = [...commitTreeArgs(tree, parents), ...(signs ? ['-S'] : [])];
  const result = await git.call(args, { input, env, limitMs, accept: 'any' });
  if (result.code !== 0) throw commitRefused(result);
  return result.stdout.toString().trim();
}
