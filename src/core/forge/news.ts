// What a look at a pull request changes, and what of it the user is told.
import { nameFiles } from '../../base/text';
import type { Task } from '../task/task';
import {
  checkKey,
  concernsIn,
  concernWords,
  failedChecks,
  isAutomatic,
  isOpen,
  isTrusted,
  strangersComments,
  type OwnPullRequest,
} from './concerns';
import { answersByItself, AUTO_MERGE_WAS_ON } from './decisions';
import { markOf } from './posts';
import type { Feedback, PullRequest, PullRequestStatus } from './pull-request';
import { pullRequestName, strangerSentence } from './wording';

/** Anyone can comment without end, and only the latest of those are kept. */
const MAX_STRANGERS_COMMENTS = 50;

interface Look {
  readonly status?: PullRequestStatus;
  readonly problem?: string;
  /** The feedback that was known, and what has just been read, if it had changed. */
  readonly before?: Feedback;
  readonly read?: Feedback;
}

function kept(read: Feedback, before: Feedback | undefined, trusted: readonly string[]): Feedback {
  const strangers = read.comments.filter(({ author }) => !isTrusted(author, trusted));
  const tooOld = new Set(strangers.slice(0, -MAX_STRANGERS_COMMENTS));
  // A base that has been mended since does not make a failure that it caused the task's own.
  const onBase = before?.head === read.head ? before.failed.filter(({ failsOnBase }) => failsOnBase) : [];
  return {
    ...read,
    failed: read.failed.map((check) => ({
      ...check,
      failsOnBase: check.failsOnBase || onBase.some(({ name }) => name === check.name),
    })),
    comments: read.comments.filter((comment) => !tooOld.has(comment)),
  };
}

export function afterLook(task: Task, own: OwnPullRequest, look: Look, trusted: readonly string[]) {
  const { status = own.pr.status, problem, before, read } = look;
  const feedback = read ? kept(read, before, trusted) : before;
  const posted = (feedback?.comments ?? []).filter(isAutomatic).map(({ text }) => markOf(text));
  const seen: PullRequest = {
    ...own.pr,
    status,
    problem,
    handled: status?.autoMerge ? [...new Set([...own.pr.handled, AUTO_MERGE_WAS_ON])] : own.pr.handled,
    replies: own.pr.replies?.filter(({ mark }) => !posted.includes(mark)),
  };
  const now = { ...own, pr: seen };
  const name = pullRequestName(seen);
  if (!isOpen(now)) {
    const hasClosed = isOpen(own) && status?.state === 'closed';
    return {
      pr: seen,
      feedback,
      news: hasClosed ? [`${name} was closed without being merged. The work is kept.`] : [],
    };
  }

  const told = new Set(seen.told);
  const isNews = (key: string) => !told.has(key) && !!told.add(key);
  const onBase = failedChecks(now, feedback).filter((check) => check.failsOnBase && isNews(checkKey(now, check)));
  const strangers = strangersComments(feedback, trusted).filter(({ id }) => isNews(`stranger ${id}`));
  const toSend = answersByItself(task) ? [] : concernsIn(now, feedback, trusted).filter(({ key }) => isNews(key));
  const checks = nameFiles(onBase.map((check) => check.name));
  const news = [
    onBase.length > 0 && `${name} fails ${checks}. So does its base, so that does not go to the agent.`,
    strangers.length > 0 && strangerSentence(seen, [...new Set(strangers.map(({ author }) => author.login))]),
    toSend.length > 0 && `${name} has ${concernWords(toSend)}, which you can send to the agent.`,
  ];
  return { pr: { ...seen, told: [...told] }, feedback, news: news.flatMap((text) => text || []) };
}
