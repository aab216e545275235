import type { LineComment } from '../review/comments';
import type { Task } from '../task/task';
import type { TaskView } from '../task/view';
import {
  clashOf,
  concernsIn,
  concernWords,
  failedChecks,
  isAutomatic,
  isOpen,
  isTrusted,
  placeWords,
  pullRequestsOf,
  strangersComments,
} from './concerns';
import { duePush, hasUnpushedWork } from './decisions';
import type { FeedbackByUrl } from './pull-request';
import type { PullRequestCommentView, PullRequestView } from './wording';

/** Only a task that has its workspace has the environment to look with. */
export const isWatched = ({ status, shelf }: Task): boolean => status.state !== 'done' && shelf !== 'removed';

/** What clients see of a task's pull requests, and of its way to them. */
export function forgeView(
  task: Task,
  feedback: FeedbackByUrl,
  trusted: readonly string[],
  lookUp: (id: string) => Task | undefined,
): Pick<TaskView, 'pullRequests' | 'publishing'> {
  const pullRequests = pullRequestsOf(task).map((own): PullRequestView => {
    const { url, number, status, problem } = own.pr;
    const known = { repo: own.repo.path, url, number, state: status?.state ?? 'open' };
    if (!isWatched(task) || !isOpen(own)) return known;
    const failed = failedChecks(own, feedback[url]);
    const names = (onBase: boolean) => failed.filter((each) => each.failsOnBase === onBase).map(({ name }) => name);
    const { draft, checks, review, mergeable, autoMerge } = status ?? {};
    return {
      ...{ ...known, watched: number !== undefined, draft, checks, review, mergeable, autoMerge, problem },
      unpushed: hasUnpushedWork(task, own),
      failing: names(false),
      failingOnBase: names(true),
      unsent: concernWords(concernsIn(own, feedback[url], trusted)) || undefined,
      strangers: [...new Set(strangersComments(feedback[url], trusted).map(({ author }) => author.login))],
    };
  });
  const { problem, merge, rounds } = (isWatched(task) && task.review.publishing) || {};
  const due = duePush(task, lookUp);
  const isDue = (due && !due.held && !due.waitsFor) || (merge && task.status.state === 'review');
  const clash = isWatched(task) && clashOf(task) ? true : undefined;
  const publishing = { ...due, underWay: isDue && !problem ? true : undefined, clash, problem, rounds };
  return {
    pullRequests: pullRequests.length > 0 ? pullRequests : undefined,
    publishing: Object.values(publishing).some((value) => value !== undefined) ? publishing : undefined,
  };
}

export const commentViews = (task: Task, feedback: FeedbackByUrl, trusted: readonly string[]) =>
  pullRequestsOf(task).flatMap(({ pr }) =>
    (feedback[pr.url]?.comments ?? [])
      .filter((comment) => !isAutomatic(comment))
      .map((comment): PullRequestCommentView => {
        const { id, author, text, url, settled } = comment;
        const waiting = isTrusted(author, trusted) ? 'unsent' : 'untrusted';
        const standing = pr.handled.includes(`comment ${id}`) ? 'sent' : settled ? 'settled' : waiting;
        return { id, author: author.login, text, url, place: placeWords(comment), standing };
      }),
  );

/** The unresolved comments on lines, for the task's diff. */
export const lineComments = (task: Task, feedback: FeedbackByUrl): LineComment[] =>
  pullRequestsOf(task).flatMap(({ repo, pr }) =>
    (feedback[pr.url]?.comments ?? []).flatMap(({ id, author, text, atMs, settled, place }) => {
      if (!place || settled) return [];
      const { path, side, line = 1, endLine = line, commit: revision, quote } = place;
      const sent = pr.handled.includes(`comment ${id}`);
      return {
        id,
        repo: repo.path,
        path,
        side,
        line,
        endLine,
        quote,
        revision,
        text,
        sent,
        atMs,
        author: author.login,
      };
    }),
  );
