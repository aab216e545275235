import { DroverError, messageOf } from '../../base/errors';
import { nameFiles } from '../../base/text';
import { BRANCHES } from '../../core/workspace/refs';
import type { Checkout, Upstream } from '../ports/git';
import { droppedIn, inPlaceOf, localPast, remotePast } from '../workspace/dropped';
import { HOOK_LIMIT_MS, type GitAt } from '../workspace/own-work';

/** A base's branch on its remote, just fetched. */
interface Fetched {
  readonly upstream: Upstream;
  readonly theirs?: string;
  /** The latest commits that the local one still holds, though they were force-pushed away. */
  readonly dropped: readonly string[];
}

const nameOf = ({ remote, branch }: Upstream) => `${remote}/${branch}`;

export const shortIds = (commits: readonly string[]): string => nameFiles(commits.map((id) => id.slice(0, 8)));

export async function upstreamOf(git: Checkout, branch: string): Promise<Upstream> {
  const upstream = await git.upstream(branch);
  if (upstream) return upstream;
  throw new DroverError('no_remote', `${branch} has no remote to push to. Add one, or give the branch an upstream.`);
}

export async function fetchBase(git: Checkout, branch: string, tip: string, from?: Upstream): Promise<Fetched> {
  const upstream = from ?? (await upstreamOf(git, branch));
  const theirs = await git.fetch(upstream);
  const dropped = theirs === undefined ? [] : await droppedIn(git, tip, [], [await remotePast(git, upstream)]);
  return { upstream, theirs, dropped };
}

/** The remote's branch, with the commits of the local one that the remote has never had on top. */
export async function rebasedOnRemote(git: Checkout, branch: string, tip: string, fetched: Fetched): Promise<string> {
  const { upstream, theirs, dropped } = fetched;
  if (theirs === undefined || (dropped.length === 0 && (await git.isAncestor(theirs, tip)))) return tip;
  await assertNotDroppedHere(git, branch, tip, theirs, upstream);

  const diverged = (how: string) =>
    new DroverError(
      'base_diverged',
      `unpushed commits on ${branch} ${how}. ${dropped.length > 0 ? 'The remote was force-pushed: run "git pull --rebase"' : 'Pull'}, then land again.`,
    );
  const { commit, conflicts } = await git.replay(dropped, tip, theirs, HOOK_LIMIT_MS);
  if (conflicts.length > 0) throw diverged(`conflict with ${nameOf(upstream)} in ${nameFiles(conflicts)}`);

  // A rebase leaves out merge commits, and with them whatever the user changed in one.
  if ((await git.commits(tip, [theirs, ...dropped])).some(({ parents }) => parents.length > 1)) {
    const whole = await git.merge(tip, await inPlaceOf(git, theirs, dropped, branch));
    if (whole.tree !== (await git.treeOf(commit)))
      throw diverged(`include a merge whose own changes a rebase on ${nameOf(upstream)} would lose`);
  }
  return commit;
}

/** Taking in the remote's branch would undo the user's reset or amend, and only a forced push could publish that. */
async function assertNotDroppedHere(git: Checkout, branch: string, tip: string, theirs: string, upstream: Upstream) {
  const { before } = await localPast(git, branch);
  const [incoming, unseen] = await Promise.all([git.commits(theirs, [tip]), git.commits(theirs, [tip, ...before])]);
  const parentOf = new Map(incoming.map(({ id, parents }) => [id, parents[0]]));
  const isNew = new Set(unseen.map(({ id }) => id));
  // Only first parents count: a commit that was moved to a branch of its own may since have been merged there.
  for (let id: string | undefined = theirs; id !== undefined && parentOf.has(id); id = parentOf.get(id)) {
    if (isNew.has(id)) continue;
    throw new DroverError(
      'base_diverged',
      `${shortIds([id])} was dropped from ${branch}, but ${nameOf(upstream)} still has it. Force-push ${branch} to drop it there too, or pull to take it back, then land again.`,
    );
  }
}

/** Pushes bases that have moved, and gives the fault if that fails. */
export async function pushBases(
  at: GitAt,
  bases: readonly { path: string; branch: string; commit: string }[],
  signal: AbortSignal,
): Promise<DroverError | undefined> {
  try {
    for (const { path, branch, commit } of bases) await pushBase(at(path, signal), branch, commit);
    return undefined;
  } catch (error) {
    // An engine that is closing leaves the push to the next.
    signal.throwIfAborted();
    return new DroverError('push_failed', messageOf(error));
  }
}

/** Pushes what has landed, unless that would publish a commit that either side has dropped meanwhile. */
async function pushBase(git: Checkout, branch: string, landed: string): Promise<void> {
  const { upstream, theirs, dropped } = await fetchBase(git, branch, landed);
  const refusal = (why: string) =>
    new DroverError('push_failed', `${branch} could not be pushed to ${upstream.remote}: ${why}.`);
  if (dropped.length > 0)
    throw refusal(`${shortIds(dropped)} has just been force-pushed away there. Run "git pull --rebase", then push`);
  if (!(await git.isAncestor(landed, BRANCHES + branch))) throw refusal('it no longer holds the commit that landed');
  if (theirs === undefined || !(await git.isAncestor(landed, theirs))) await git.push(landed, upstream, theirs);
}
