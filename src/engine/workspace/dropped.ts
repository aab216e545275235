// A commit is dropped when a branch once held it and no longer does. Reflogs say where a branch has been.
import { BRANCHES, trackingRef } from '../../core/workspace/refs';
import type { InventoryRow } from '../../core/workspace/workspace';
import type { Checkout, Upstream } from '../ports/git';

/** What a history used to end in, and what it ends in now. */
export interface Past {
  readonly before: readonly string[];
  readonly now?: readonly string[];
  /** Commits that are wanted even so. */
  readonly except?: readonly string[];
}

export const localPast = async (git: Checkout, branch: string): Promise<Past> => ({
  before: await git.formerTips(BRANCHES + branch),
});

/** The remote's branch, as last fetched. */
export async function remotePast(git: Checkout, upstream: Upstream | undefined): Promise<Past> {
  const now = upstream && (await git.resolve(trackingRef(upstream)));
  if (!upstream || now === undefined) return { before: [] };
  return { before: await git.formerTips(trackingRef(upstream)), now: [now] };
}

/** The pasts of a base and of its remote. A task's own commits stay its own, even if the base had them for a while. */
export async function pastsOfBase(git: Checkout, branch: string, rows: readonly InventoryRow[]): Promise<Past[]> {
  const own = rows.flatMap((row) => (row.branch === undefined ? [] : [git.commitsMadeOn(BRANCHES + row.branch)]));
  const [local, remote, ...made] = await Promise.all([
    localPast(git, branch),
    git.upstream(branch).then((upstream) => remotePast(git, upstream)),
    ...own,
  ]);
  return [local, remote].map((past) => ({ ...past, except: made.flat() }));
}

/** All that a task was given to build on. None of it is the task's own work. */
export const floorsOf = ({ start, updates = [] }: InventoryRow): string[] => [start, ...updates];

/** The latest of the commits that `head` holds from one of these pasts, and that none of `kept` holds. */
export async function droppedIn(
  git: Checkout,
  head: string,
  kept: readonly string[],
  pasts: readonly Past[],
): Promise<string[]> {
  const found = await Promise.all(
    pasts.map(async ({ before, now = [], except = [] }) => {
      if (before.length === 0) return [];
      const [ahead, unseen] = await Promise.all([
        git.commits(head, [...kept, ...now]),
        git.commits(head, [...kept, ...now, ...before]),
      ]);
      const wanted = new Set([...unseen.map(({ id }) => id), ...except]);
      return ahead.filter(({ id }) => !wanted.has(id));
    }),
  );
  const older = new Set(found.flat().flatMap(({ parents }) => parents));
  return [...new Set(found.flat().map(({ id }) => id))].filter((id) => !older.has(id));
}

/**
 * A commit with the files of `onto`, which says that it takes the place of `dropped`. Merging it takes their changes
 * out again, and if `onto` has a squashed or rebased copy of them, git does not find them in conflict with themselves.
 */
export async function inPlaceOf(git: Checkout, onto: string, dropped: readonly string[], branch: string) {
  if (dropped.length === 0) return onto;
  const message = `Take ${branch} in place of the work that this task started from`;
  return git.join(await git.treeOf(onto), [onto, ...dropped], message);
}
