// The changes that this folder makes. Each is built from the task as it is now, so none may be kept across an `await`.
import { concernsOf, pullRequestsOf, type Concern } from '../../core/forge/concerns';
import type { FeedbackByUrl, Publishing, PullRequest } from '../../core/forge/pull-request';
import type { Task } from '../../core/task/task';
import type { Change } from '../state/change';
import type { State } from '../state/state';
import { stored, type Values } from '../state/values';

export const withPublishing = ({ review }: Task, fields: Publishing): Change => ({
  review: { publishing: { ...review.publishing, ...fields } },
});

/** Changes those of the task's pull requests for which `edit` gives something. */
export function withPullRequests(task: Task, edit: (pr: PullRequest) => Partial<PullRequest> | false): Change {
  const rows = pullRequestsOf(task).flatMap(({ repo, pr }) => {
    const fields = edit(pr);
    return fields ? [[repo.path, { pullRequest: { ...pr, ...fields } }] as const] : [];
  });
  return { rows: Object.fromEntries(rows) };
}

/** Tells the user: on the timeline, in a notification and by webhook. */
export const notice = (text: string, url?: string): Change => ({
  events: [{ type: 'pr.notice', text, url }],
  notes: [{ kind: 'warning', text, detail: text }],
});

export const feedbackOf = (values: Values, task: Task): FeedbackByUrl =>
  (pullRequestsOf(task).length > 0 && values.get(stored.feedback(task.id))) || {};

export const openConcerns = ({ values, settings }: Pick<State, 'values' | 'settings'>, task: Task): Concern[] =>
  concernsOf(task, feedbackOf(values, task), settings().trustedReviewers);
