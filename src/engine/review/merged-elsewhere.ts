import type { Checkout } from '../ports/git';
import type { Trials, Work } from './merge-cache';

/** How far back to look for a squashed copy whose lines have been changed again since. */
const MAX_COMMITS_SEARCHED = 20;

/** The commit of `tip`'s history that holds all of the work, whether it was merged, rebased or squashed. */
export function findMerged(trials: Trials, git: Checkout, work: Work, tip: string): Promise<string | undefined> {
  const holds = async (commit: string) => {
    const { tree, conflicts } = await trials.apply(git, work, commit);
    if (conflicts.length > 0) return 'conflict';
    const [result, own] = await Promise.all([git.treeOf(tree), git.treeOf(commit)]);
    return result === own;
  };
  if (tip === work.taskRepo.row.start) return Promise.resolve(undefined);

  return trials.remember(['merged', work.from, work.to, tip], async () => {
    const now = await holds(tip);
    if (now !== 'conflict') return now ? tip : undefined;
    for (const commit of await git.commitsTouching(work.taskRepo.row.start, tip, work.paths, MAX_COMMITS_SEARCHED))
      if ((await holds(commit)) === true) return commit;
    return undefined;
  });
}
