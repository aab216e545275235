import type { Environment } from '../base/environment';
import { hasCode, messageOf, type DroverError } from '../base/errors';
import type { Exclusions } from '../engine/ports/git';
import { commitRefused, hookOptions, outputOfRefusal, passMessage } from './hooks';
import { commitTreeArgs, DROVER_IDENTITY } from './own-commits';
import { mergeHeads, position, treeOf } from './refs';
import type { CallOptions, GitResult, GitRunner } from './runner';
import { hooksInSandbox, setState } from './sandboxed';
import { stageAll } from './snapshots';

const NO_IDENTITY = /Please tell me who you are|empty ident name/;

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
    const commit = async () =>
      callAsUser(git, [...(await hookOptions(git)), 'commit', '--quiet', '--cleanup=whitespace', '--file=-'], {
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
    if (result.code === 0 || (await position(git)).head !== head) return true;
    // Git exits with 1 for a hook, and with 128 for a fault of its own, such as a signature that it cannot make.
    throw result.code === 1 ? await refusalByHook(git, result.output, message, limitMs) : commitRefused(result);
  });
}

/** Git does not say which hook refused, so the message is tried by itself. */
export async function refusalByHook(
  git: GitRunner,
  output: string,
  message: string,
  limitMs: number,
): Promise<DroverError> {
  try {
    await passMessage(git, message, limitMs, true);
    return commitRefused({ output }, 'files');
  } catch (error) {
    const own = outputOfRefusal(error);
    if (own === undefined) throw error;
    return commitRefused({ output: output.includes(own) ? output : `${output}\n${own}` }, 'message');
  }
}

/** The hooks run in the sandbox. The commit is made and signed outside, of the files as they leave them. */
async function commitWithHooksInSandbox(
  git: GitRunner,
  { message, limitMs, tree, stage }: { message: string; limitMs: number; tree: string; stage: () => Promise<string> },
): Promise<void> {
  const passed = await hooksInSandbox(git, message, limitMs, tree)
    .catch(async (error: unknown) => {
      const mended = hasCode(error, 'commit_refused') ? await stage() : tree;
      if (mended === tree) throw error;
      return hooksInSandbox(git, message, limitMs, mended);
    })
    .catch(async (error: unknown) => {
      const output = outputOfRefusal(error);
      throw output === undefined ? error : await refusalByHook(git, output, message, limitMs);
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
  return signedCommit(git, tree, parents, await passMessage(git, message, limitMs), limitMs);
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
