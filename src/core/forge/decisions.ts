// What Drover does next for a task's pull requests, from stored state alone. So it is the same after a restart.
import { nameFiles, oneLine } from '../../base/text';
import { isBudgetSpent, mayGoOnAlone } from '../opinions/family';
import { reviewersHold } from '../opinions/reviewer';
import { hasUnlandedWork, unlandedPredecessors } from '../review/lineage';
import { checkStanding, isAsCheckLeftIt } from '../review/review';
import { usesAgent } from '../scheduling/occupancy';
import { isLanding } from '../task/lifecycle';
import { caveatsOf, isActive, type Task } from '../task/task';
import { markersOf, runsElsewhereOf, taskReposOf } from '../workspace/workspace';
import { clashOf, headOf, isMerged, isOpen, pullRequestsOf, type Concern, type OwnPullRequest } from './concerns';
import type { Reply } from './pull-request';

type LookUp = (id: string) => Task | undefined;

/** Where a task's branches are, as one text. */
export const headsOf = ({ workspace }: Task): string => taskReposOf(workspace).map(headOf).join('+');

/** Its worktrees hold uncommitted files that are not just what its check left there. */
export const hasUsersEdits = ({ workspace, review }: Task): boolean =>
  taskReposOf(workspace).some(({ row }) => row.saved?.files !== row.saved?.head) &&
  !(isAsCheckLeftIt(review) && review.tree === review.check?.left);

const hasUnpushedCommits = (own: OwnPullRequest): boolean => headOf(own) !== own.row.published?.last?.from;

export const hasUnpushedWork = (task: Task, own: OwnPullRequest): boolean =>
  hasUnpushedCommits(own) || (own.row.saved?.files !== own.row.saved?.head && hasUsersEdits(task));

/** The tasks whose work would be in a task's pull request besides its own. */
export const unmergedPredecessors = (task: Task, lookUp: LookUp): Task[] =>
  unlandedPredecessors(task, lookUp).filter((earlier) => {
    const own = pullRequestsOf(earlier);
    // Until a merge is settled, the work that it holds still counts as the predecessor's.
    return own.length === 0 || !own.every(({ pr }) => pr.settled);
  });

/** The commits by which the pull requests of the tasks before this one, however indirectly, reached a repository's base. */
export function mergesBefore(task: Task, repo: string, lookUp: LookUp): string[] {
  const earlier = new Set(task.after);
  for (const id of earlier) for (const before of lookUp(id)?.after ?? []) earlier.add(before);
  return [...earlier]
    .flatMap((id) => lookUp(id) ?? [])
    .flatMap(pullRequestsOf)
    .flatMap(({ row, pr }) => (row.repo === repo && (row.landed ?? pr.status?.mergeCommit)) || []);
}

/** Why its work is not fit to be pushed with nobody looking. */
function whyNotReady(task: Task): string | undefined {
  const { spec, review, workspace } = task;
  const flagged = runsElsewhereOf(workspace);
  if (markersOf(workspace).length > 0) return 'it has conflict markers';
  if (flagged.length > 0) return `it changes ${nameFiles(flagged, 3)}, which would run outside its sandbox`;
  if (caveatsOf(task)) return 'its work may be incomplete';
  if (hasUsersEdits(task)) return 'it has edits that are not committed';
  if (!spec.check || isAsCheckLeftIt(review)) return reviewersHold(task);
  return checkStanding(review) === 'failed' ? 'its check fails' : 'its check has not passed on its latest files';
}

/** Work that Drover is to push by itself. It may have to wait for a predecessor, or be `held` for the user. */
export interface DuePush {
  readonly waitsFor?: string;
  readonly held?: string;
}

export function duePush(task: Task, lookUp: LookUp): DuePush | undefined {
  const { spec, status, shelf, review, workspace } = task;
  const { wish, round, heads } = review.publishing ?? {};
  if (status.state !== 'review' || shelf || !((mayGoOnAlone(task) ? spec.pr : undefined) ?? wish ?? round))
    return undefined;
  const all = pullRequestsOf(task);
  const open = all.filter(isOpen);
  const isNew = taskReposOf(workspace).some((each) => !each.row.pullRequest && headOf(each) !== each.row.start);
  const hasMore =
    open.length > 0 ? open.some(hasUnpushedCommits) || isNew : hasUnlandedWork(task) && (all.length === 0 || !!wish);
  if (!hasMore || (heads === headsOf(task) && !wish)) return undefined;
  const [earlier] = open.length === 0 ? unmergedPredecessors(task, lookUp) : [];
  if (earlier) return { waitsFor: oneLine(earlier.spec.title) };
  if (clashOf(task)) return { held: 'it has a conflict to resolve' };
  return { held: wish?.heads === headsOf(task) ? undefined : whyNotReady(task) };
}

/** Whether what its pull requests ask for goes to its agent with no click. */
export const answersByItself = (task: Task): boolean => task.spec.pr !== undefined && usesAgent(task);

/** A forge that has nothing to wait for refuses auto-merge, so it is asked again once checks or reviews have come. */
export function autoMergeKey({ pr: { status } }: OwnPullRequest): string {
  return `merge ${status?.head ?? ''} ${status?.checks?.passed ?? 0}/${status?.checks?.total ?? 0} ${status?.review ?? ''}`;
}

/** Among `handled` once auto-merge has been on. If the user turns it off again, it stays off. */
export const AUTO_MERGE_WAS_ON = 'auto-merge';

/** Among `handled` if the pull request before it was closed, which may have been somebody's no. */
export const FOLLOWS_A_CLOSED_ONE = 'follows a closed one';

export interface Situation {
  readonly task: Task;
  readonly lookUp: LookUp;
  readonly concerns: readonly Concern[];
  /** The question whether to go on past its limits. */
  readonly asked: 'no' | 'open' | 'granted' | 'declined';
  /** Whether this engine's latest look at a pull request succeeded. What an earlier engine saw may be long outdated. */
  readonly isFresh: (url: string) => boolean;
  /** Whether git has been asked about the head that the forge shows, which can lag behind a push. */
  readonly wasFetched: (own: OwnPullRequest) => boolean;
  readonly mayPost: (reply: Reply) => boolean;
}

export type NextStep =
  | { readonly kind: 'settle' | 'resumeMerge' | 'publish' | 'endRound' | 'round' | 'ask' | 'withdraw' }
  | { readonly kind: 'catchUp'; readonly repo: string }
  | { readonly kind: 'takeIn' | 'autoMerge'; readonly own: OwnPullRequest }
  | { readonly kind: 'reply'; readonly own: OwnPullRequest; readonly reply: Reply };

export function nextStep(situation: Situation): NextStep | undefined {
  const { task, lookUp, isFresh, wasFetched, mayPost } = situation;
  const { spec, status, shelf, review, workspace } = task;
  const { merge, round, caughtUp = [] } = review.publishing ?? {};
  if (status.state === 'done' || shelf === 'removed' || isLanding(status)) return undefined;
  const all = pullRequestsOf(task);
  const open = all.filter((own) => isOpen(own) && isFresh(own.pr.url));
  // A round has lost its point, but what the user has asked for is left to finish.
  if (all.some((own) => isMerged(own) && !own.pr.settled))
    return isActive(task) && !(round && all.every(isMerged)) ? undefined : { kind: 'settle' };
  if (status.state !== 'review' || shelf) return undefined;
  if (merge) return { kind: merge.inRound ? 'round' : 'resumeMerge' };

  const moved = open.find((own) => own.pr.status?.head !== own.row.published?.last?.commit && !wasFetched(own));
  if (moved && !hasUsersEdits(task) && !clashOf(task)) return { kind: 'takeIn', own: moved };

  const due = duePush(task, lookUp);
  if (due && !due.held && !due.waitsFor) {
    const isBehind = (repo: string) => !caughtUp.includes(repo) && mergesBefore(task, repo, lookUp).length > 0;
    const repo = spec.pr && all.length === 0 ? workspace.repos.find(({ path }) => isBehind(path))?.path : undefined;
    return repo === undefined ? { kind: 'publish' } : { kind: 'catchUp', repo };
  }
  if (round && !due) return { kind: 'endRound' };

  for (const own of open) {
    const reply = own.pr.replies?.find(mayPost);
    if (reply) return { kind: 'reply', own, reply };
  }
  const mayMerge = (own: OwnPullRequest) =>
    !own.pr.status?.draft && ![AUTO_MERGE_WAS_ON, autoMergeKey(own)].some((key) => own.pr.handled.includes(key));
  const isReady = !due && situation.concerns.length === 0 && whyNotReady(task) === undefined;
  const merging = spec.pr?.merge && isReady ? open.find(mayMerge) : undefined;
  return merging ? { kind: 'autoMerge', own: merging } : answerConcerns(situation, due);
}

function answerConcerns(
  { task, lookUp, concerns, asked, isFresh }: Situation,
  due: DuePush | undefined,
): NextStep | undefined {
  if (concerns.length === 0) return asked === 'open' ? { kind: 'withdraw' } : undefined;
  // A round ends in a push, which must not take along what is being held back.
  const isHeld = hasUsersEdits(task) || (due !== undefined && !clashOf(task));
  if (!answersByItself(task) || isHeld || !concerns.every(({ url }) => url === undefined || isFresh(url)))
    return undefined;
  const mayGoOn = (task.review.publishing?.rounds ?? 0) < (task.spec.pr?.rounds ?? 0) && !isBudgetSpent(task, lookUp);
  if (mayGoOn || asked === 'granted') return { kind: 'round' };
  return asked === 'no' ? { kind: 'ask' } : undefined;
}
