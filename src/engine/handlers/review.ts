import type { Handlers } from '../../api/method';
import type { reviewMethods } from '../../api/methods/review';
import { DroverError } from '../../base/errors';
import type { Logger } from '../../base/logger';
import type { Settings } from '../../core/settings';
import { refusal, UNTIL_IT_ENDS } from '../../core/task/refusal';
import { isActive, type Task } from '../../core/task/task';
import { MergeQueue } from '../landing/merge-queue';
import { createPullRequests } from '../landing/pull-requests';
import { LandingRequests } from '../landing/requests';
import type { Git } from '../ports/git';
import { Closing } from '../review/closing';
import { Comments } from '../review/comments';
import { Diffs } from '../review/diffs';
import { Lookout } from '../review/unlanded-work';
import type { Commands } from '../sessions/commands';
import type { Environments } from '../state/environments';
import type { Ledger } from '../state/ledger';
import type { TaskControl, Workspaces, WorkspaceUpkeep } from '../workspace/contract';
import { Records } from '../workspace/inventory';
import { adoptable } from '../workspace/repositories';
import { inspectFolder } from './folders';

interface Parts {
  readonly ledger: Ledger;
  readonly git: Git;
  readonly commands: Commands;
  readonly environments: Environments;
  readonly settings: () => Settings;
  readonly workspaces: Workspaces & WorkspaceUpkeep;
  readonly control: TaskControl;
  readonly logger: Logger;
}

/** Starts the forecast, the merge queue and the clean-up, and returns the calls of review and landing. */
export function startReview(parts: Parts, engineSignal: AbortSignal): Handlers<typeof reviewMethods> {
  const { ledger, git, environments, workspaces, control } = parts;
  const records = new Records(ledger, git, environments);
  const diffs = new Diffs(records, workspaces);
  const comments = new Comments(records, diffs, control);
  const closing = new Closing({ ...parts, records });
  const lookout = new Lookout(records, workspaces, parts.logger);
  const requests = new LandingRequests({ ...parts, records, closing });
  const queue = new MergeQueue({ ...parts, records, closing }, engineSignal);

  function notice(task: Task | undefined): void {
    if (!task) return;
    requests.notice(task);
    queue.notice(task);
    closing.notice(task);
    lookout.notice(task);
  }
  ledger.changes.add((id) => notice(id === undefined ? undefined : ledger.lookUp(id)), engineSignal);
  // Once the engine is whole, take up whatever the last one left.
  queueMicrotask(() => {
    if (!engineSignal.aborted) records.live().forEach(notice);
  });

  const idOf = (task: string) => ledger.task(task).id;
  const once = async (task: string, key: string | undefined, work: (task: Task) => Promise<unknown>) =>
    control.view(await ledger.once(task, key, work));
  const atRest = (task: Task, verb: string) => {
    if (isActive(task)) throw refusal(verb, task, UNTIL_IT_ENDS);
    if (task.status.state === 'done') throw refusal(verb, task, 'Its work is finished.');
  };

  return {
    changes: ({ task, ...range }) => diffs.changes(idOf(task), range),
    patch: ({ task, ...range }) => diffs.patch(idOf(task), range),
    async fileAt({ task, repo, revision, path }) {
      const at = await records.gitFor(idOf(task));
      const content = await at(repoOf(ledger.task(task), repo)).fileAt(revision, path);
      return content ? { base64: content.toString('base64') } : null;
    },

    checkpoints: ({ task }) => diffs.checkpoints(idOf(task)),
    restoreCheckpoint: ({ task, checkpoint, key }) =>
      once(task, key, async (found) => {
        const { id, status } = found;
        if (status.state !== 'waiting' || status.reason === 'question') atRest(found, 'restore a checkpoint of');
        await workspaces.restoreCheckpoint(id, checkpoint);
        await ledger.commit(id, { key, notes: [{ kind: 'state', text: `Put back to checkpoint ${checkpoint}` }] });
      }),

    comments: ({ task }) => comments.of(idOf(task)),
    addComment: ({ task, repo, ...comment }) =>
      comments.add(idOf(task), { ...comment, repo: repoOf(ledger.task(task), repo) }),
    editComment: ({ task, comment, text }) => comments.edit(idOf(task), comment, text),
    deleteComment: ({ task, comment }) => comments.delete(idOf(task), comment).then(() => undefined),
    requestChanges: ({ task, text, key }) => once(task, key, (found) => comments.request(found, text, key)),

    async refreshReview() {
      await lookout.look();
      for (const task of records.live()) closing.notice(task, true);
      return undefined;
    },

    landingPreview: ({ task }) => requests.preview(ledger.task(task)),
    land: (params, signal) => requests.land(params, signal),
    createPullRequest: ({ task, ...request }, signal) =>
      createPullRequests({ records, workspaces, git }, ledger.task(task), request, signal),

    markDone: ({ task, key }, signal) => once(task, key, (found) => closing.markDone(found, key, signal)),
    discard: ({ task, key }) => once(task, key, ({ id }) => closing.remove(id, true, key)),
    remove: ({ task, key }) => once(task, key, ({ id }) => closing.remove(id, false, key)),
    restore: ({ task, environment, key }, signal) =>
      once(task, key, ({ id }) => closing.restore(id, environment, key, signal)),
    repairWorkspace: ({ task, environment, key }, signal) =>
      once(task, key, async (found) => {
        if (found.shelf === 'removed') return closing.restore(found.id, environment, key, signal);
        if (found.status.state !== 'waiting') atRest(found, 'repair the workspace of');
        await environments.revive(found.id, environment);
        await workspaces.repair(found.id, signal);
        await ledger.commit(found.id, { key });
      }),

    inspectFolder: ({ folder, environment }) => inspectFolder(ledger, (path) => git.at(path, environment), folder),
    async adoptableWorktrees({ folder, environment }) {
      const { root } = await workspaces.locate(folder, environment);
      return adoptable(git.at(root, environment), records, root);
    },
    trustRepository: ({ path, environment }) =>
      git
        .at(path, environment)
        .trust()
        .then(() => undefined),
  };
}

function repoOf({ workspace, spec }: Task, path: string | undefined): string {
  const repo = workspace.repos.find((each) => path === undefined || each.path === path);
  if (!repo) throw new DroverError('repo_unknown', `"${spec.title}" does not work in ${path ?? 'any repository'}.`);
  return repo.path;
}
