import type { SomeHandlers } from '../../api/api';
import { DroverError } from '../../base/errors';
import type { Task } from '../../core/task/task';
import type { LandingRequests } from '../landing/requests';
import type { PullRequests } from '../pull-requests/pull-requests';
import type { Closing } from '../review/closing';
import type { Comments } from '../review/comments';
import type { Diffs } from '../review/diffs';
import type { Rescans } from '../review/rescans';
import type { State } from '../state/state';
import type { GitFor } from '../workspace/own-work';
import type { Views } from './views';

interface Parts extends Pick<State, 'tasks' | 'ledger'> {
  readonly gitFor: GitFor;
  readonly diffs: Diffs;
  readonly comments: Comments;
  readonly closing: Closing;
  readonly rescans: Rescans;
  readonly landings: LandingRequests;
  readonly pullRequests: PullRequests;
  readonly views: Views;
}

/** The calls that show a task's work, comment on it and land it. */
export function reviewHandlers(parts: Parts) {
  const { tasks, ledger, gitFor, diffs, comments, closing, rescans, landings, pullRequests, views } = parts;
  const idOf = (task: string) => tasks.get(task).id;

  return {
    changes: ({ task, ...span }) => diffs.changes(idOf(task), span),
    patch: ({ task, ...span }) => diffs.patch(idOf(task), span),
    checkpoints: ({ task }) => diffs.checkpoints(idOf(task)),
    async fileAt({ task, repo, revision, path }) {
      const at = await gitFor(idOf(task));
      const content = await at(repoOf(tasks.get(task), repo)).fileAt(revision, path);
      return content ? { base64: content.toString('base64') } : null;
    },

    comments: ({ task }) => comments.of(idOf(task)),
    addComment: ({ task, repo, ...comment }) =>
      comments.add(idOf(task), { ...comment, repo: repoOf(tasks.get(task), repo) }),
    editComment: ({ task, comment, text }) => comments.edit(idOf(task), comment, text),
    deleteComment: ({ task, comment }) => comments.delete(idOf(task), comment).then(() => undefined),
    requestChanges: async ({ task, text, key }) =>
      views.task(await ledger.once(task, key, (found) => comments.request(found, text, key))),

    async refreshReview() {
      await rescans.all();
      closing.retryCleanUps();
      return undefined;
    },

    async landingPreview({ task }) {
      await rescans.beforeShowing([tasks.get(task)]);
      return landings.preview(tasks.get(task));
    },
    land: (params, signal) => landings.land(params, signal),
    createPullRequest: ({ task, ...request }, signal) => pullRequests.create(tasks.get(task), request, signal),
    addressPullRequest: async ({ task, key, environment }, signal) =>
      views.task(await ledger.once(task, key, (found) => pullRequests.address(found, { environment, signal }, key))),
  } satisfies SomeHandlers;
}

function repoOf({ workspace, spec }: Task, path: string | undefined): string {
  const repo = workspace.repos.find((each) => path === undefined || each.path === path);
  if (!repo) throw new DroverError('repo_unknown', `"${spec.title}" does not work in ${path ?? 'any repository'}.`);
  return repo.path;
}
