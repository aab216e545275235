import { DroverError } from '../../base/errors';
import { nameFiles } from '../../base/text';
import type { LandingRequest } from '../../core/review/review';
import type { TaskRepo } from '../../core/workspace/workspace';
import type { Checkout, Upstream } from '../ports/git';
import { baseTip, floorOf, HOOK_LIMIT_MS } from '../workspace/own-work';

/** One repository's part in one try at landing. */
export interface Target extends TaskRepo {
  /** Git in the task's worktree. */
  readonly git: Checkout;
  readonly branch: string;
  /** Where the base branch is. */
  readonly tip: string;
  /** What the work goes on top of: `tip`, brought up to date with the remote if it is to be pushed. */
  readonly onto: string;
  /** The task's commits before the base is merged in. */
  readonly head: string;
  readonly hasWork: boolean;
}

/** A repository that the task did not change is brought up to date too if it can be, since the check may read it. */
export async function targetOf(git: Checkout, taskRepo: TaskRepo, push: boolean): Promise<Target | undefined> {
  const { path, baseBranch: branch } = taskRepo.repo;
  const [tip, head = taskRepo.row.start] = await Promise.all([baseTip(git, taskRepo), git.resolve('HEAD')]);
  // Measured without the base's tip, so that work which has already reached the base still counts, and is found landed.
  const hasWork = (await git.changes(await floorOf(git, taskRepo.row, head), head)).length > 0;
  if (branch !== undefined && tip !== undefined) {
    const onto = push && hasWork ? await rebasedOnRemote(git, branch, tip) : tip;
    return { ...taskRepo, git, branch, tip, head, onto, hasWork };
  }
  if (!hasWork) return undefined;
  throw branch === undefined
    ? new DroverError(
        'no_base_branch',
        `it started from a commit in ${path}, not from a branch. Mark it done, and merge its branch yourself.`,
      )
    : new DroverError('base_missing', `the branch ${branch} no longer exists in ${path}. Make it again, then land.`);
}

export async function upstreamOf(git: Checkout, branch: string): Promise<Upstream> {
  const upstream = await git.upstream(branch);
  if (upstream) return upstream;
  throw new DroverError('no_remote', `${branch} has no remote to push to. Add one, or give the branch an upstream.`);
}

async function rebasedOnRemote(git: Checkout, branch: string, tip: string): Promise<string> {
  const upstream = await upstreamOf(git, branch);
  const theirs = await git.fetch(upstream);
  if (theirs === undefined || (await git.isAncestor(theirs, tip))) return tip;
  if (await git.isAncestor(tip, theirs)) return theirs;
  const { commit, conflicts } = await git.replay(theirs, tip, theirs, HOOK_LIMIT_MS);
  if (conflicts.length === 0) return commit;
  throw new DroverError(
    'base_diverged',
    `unpushed commits on ${branch} conflict with ${upstream.remote}/${upstream.branch} in ${nameFiles(conflicts)}. Pull, then land again.`,
  );
}

/**
 * What to merge into the task's branch. If the base holds the work under the task's only as a squashed or rebased copy,
 * this is a commit that says so, and git then merges from there instead of finding that work in conflict with itself.
 */
export async function updateFor({ git, row, head, onto, branch }: Target): Promise<string> {
  const floor = await floorOf(git, row, head);
  if (await git.isAncestor(floor, onto)) return onto;
  return git.join(
    await git.treeOf(onto),
    [onto, floor],
    `Take ${branch} in place of the work that this task started from`,
  );
}

/** The commit that the base is to be moved to. Its tree is always `tree`, the one that was checked. */
export async function resultOf(target: Target, tree: string, { strategy, message }: LandingRequest): Promise<string> {
  const { git, row, head, onto } = target;
  switch (strategy) {
    case 'squash':
      return git.author(tree, [onto], message, HOOK_LIMIT_MS);
    case 'merge':
      return git.author(tree, [onto, head], message, HOOK_LIMIT_MS);
    case 'rebase': {
      const { commit } = await git.replay(row.start, head, onto, HOOK_LIMIT_MS);
      // From the first commit that conflicts, the only known resolution is the final one, so the rest become one commit.
      return (await git.treeOf(commit)) === tree ? commit : git.author(tree, [commit], message, HOOK_LIMIT_MS);
    }
  }
}
