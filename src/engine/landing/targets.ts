import { DroverError } from '../../base/errors';
import type { LandingRequest } from '../../core/review/review';
import type { InventoryRow, TaskRepo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import { droppedIn, floorsOf, inPlaceOf, pastsOfBase } from '../workspace/dropped';
import { baseTip, floorOf, HOOK_LIMIT_MS } from '../workspace/own-work';
import { withUpstreamStart } from '../workspace/upstream';
import { fetchBase, rebasedOnRemote, shortIds } from './remote-base';

/** One repository's part in one try at landing. */
export interface Target extends TaskRepo {
  /** Git in the task's worktree. */
  readonly git: Checkout;
  readonly branch: string;
  /** Where the base branch is. */
  readonly tip: string;
  /** What the work goes on top of: `tip`, with the remote's commits if it is to be pushed, and those of its batch. */
  readonly onto: string;
  /** The task's commits before the base is merged in. */
  readonly head: string;
  readonly hasWork: boolean;
  /** The latest commits under the task's own that `onto` does not hold: dropped, or there only as copies. */
  readonly dropped: readonly string[];
}

/** A repository that the task did not change is brought up to date too if it can be, since the check may read it. */
export async function targetOf(
  git: Checkout,
  taskRepo: TaskRepo,
  push: boolean,
  stacked: string | undefined,
): Promise<Target | undefined> {
  const { path, baseBranch: branch } = taskRepo.repo;
  const [tip, head = taskRepo.row.start] = await Promise.all([baseTip(git, taskRepo), git.resolve('HEAD')]);
  // Measured without the base's tip, so that work which has already reached the base still counts, and is found landed.
  const hasWork = (await git.changes(await floorOf(git, taskRepo.row, head), head)).length > 0;
  if (branch !== undefined && tip !== undefined) {
    const onto =
      push && hasWork && stacked === undefined
        ? await rebasedOnRemote(git, branch, tip, await fetchBase(git, branch, tip))
        : await withUpstreamStart(git, taskRepo.repo, stacked ?? tip);
    const dropped = await droppedUnder(git, [taskRepo.row], floorsOf(taskRepo.row), { branch, head, kept: [onto] });
    return { ...taskRepo, git, branch, tip, head, onto, hasWork, dropped };
  }
  if (!hasWork) return undefined;
  throw branch === undefined
    ? new DroverError(
        'no_base_branch',
        `it started from a commit in ${path}, not from a branch. Mark it done, and merge its branch yourself.`,
      )
    : new DroverError('base_missing', `the branch ${branch} no longer exists in ${path}. Make it again, then land.`);
}

/** The latest commits in `head` that are neither the work of `rows` nor held by `kept`. */
export async function droppedUnder(
  git: Checkout,
  rows: readonly InventoryRow[],
  floors: readonly string[],
  { branch, head, kept }: { branch: string; head: string; kept: readonly string[] },
): Promise<string[]> {
  const dropped = await droppedIn(git, head, kept, [{ before: floors }, ...(await pastsOfBase(git, branch, rows))]);
  const adopted = rows.find(({ kind }) => kind === 'adopted');
  if (!adopted || dropped.length === 0) return dropped;

  // The user may have taken these off the base on purpose, to go on with them here. Only they can say.
  const given = await droppedIn(git, head, kept, [{ before: floors }]);
  const unclear = dropped.filter((commit) => !given.includes(commit));
  if (unclear.length === 0) return dropped;
  throw new DroverError(
    'base_diverged',
    `its branch holds ${shortIds(unclear)}, which was dropped from ${branch}. In its worktree, run "git rebase --onto ${branch} ${shortIds(unclear.slice(-1))}" to leave that out, or "git rebase --force-rebase ${branch}" to keep it, then try again.`,
  );
}

/** What to merge into the task's branch, if it is not up to date. */
export async function updateFor(work: Work & Pick<Target, 'branch'>): Promise<string | undefined> {
  const { git, head, onto, dropped, branch } = work;
  const trees = await Promise.all([onto, ...dropped].map((commit) => git.treeOf(commit)));
  if (new Set(trees).size === 1 && (await git.isAncestor(onto, head))) return undefined;
  return inPlaceOf(git, onto, dropped, branch);
}

type Work = Pick<Target, 'git' | 'head' | 'onto' | 'dropped'>;

/** The task's own commits on top of `onto`, ending in `tree`. */
export async function rebased({ git, head, onto, dropped }: Work, tree: string, message: string): Promise<string> {
  const { commit } = await git.replay(dropped, head, onto, HOOK_LIMIT_MS);
  // From the first commit that conflicts, the only known resolution is the final one, so the rest become one commit.
  return (await git.treeOf(commit)) === tree ? commit : git.author(tree, [commit], message, HOOK_LIMIT_MS);
}

/** The commit that the base is to be moved to. Its tree is always `tree`, the one that was checked. */
export async function resultOf(target: Target, tree: string, { strategy, message }: LandingRequest): Promise<string> {
  const { git, head, onto, dropped } = target;
  if (tree === (await git.treeOf(onto))) return onto;
  switch (strategy) {
    case 'squash':
      return git.author(tree, [onto], message, HOOK_LIMIT_MS);
    case 'merge': {
      const side = dropped.length === 0 ? head : await rebased(target, tree, message);
      return git.author(tree, [onto, side], message, HOOK_LIMIT_MS);
    }
    case 'rebase':
      return rebased(target, tree, message);
  }
}
