import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { hasUnlandedWork } from '../../core/review/lineage';
import { refusal, UNTIL_IT_ENDS } from '../../core/task/lifecycle';
import { descriptionOf, isActive, takesEdits, type Task } from '../../core/task/task';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Forge } from '../ports/forge';
import type { Git } from '../ports/git';
import type { State } from '../state/state';
import { originOf } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';
import { upstreamOf } from './targets';

interface Parts extends Pick<State, 'tasks' | 'ledger'> {
  readonly git: Git;
  readonly forge: Forge;
  readonly workspaces: Workspaces;
}

interface Request {
  readonly title?: string;
  readonly body?: string;
  readonly draft: boolean;
  readonly environment: Environment;
}

export class PullRequests {
  constructor(private readonly parts: Parts) {}

  /** Opens one for each repository that the task changed. The task stays as it is until its work is found merged. */
  async create(task: Task, request: Request, signal: AbortSignal): Promise<{ repo: string; url: string }[]> {
    const { tasks, ledger, git, forge, workspaces } = this.parts;
    if (isActive(task)) throw refusal('make a pull request of', task, UNTIL_IT_ENDS);
    if (takesEdits(task)) await workspaces.saveEdits(task.id);
    const described = descriptionOf(tasks.get(task.id));
    const { title = described?.subject ?? task.spec.title, body = described?.body ?? '', draft, environment } = request;
    if (task.workspace.inventory.some(({ status }) => status === 'ready'))
      await workspaces.commit(task.id, title, signal);
    const committed = tasks.get(task.id);
    if (!hasUnlandedWork(committed))
      throw new DroverError('nothing_to_land', `"${task.spec.title}" has no commits to make a pull request of.`);

    const opened = [];
    for (const { repo, row } of taskReposOf(committed.workspace)) {
      const checkout = git.at(repo.path, environment, signal);
      const commit = row.saved?.head ?? row.start;
      if ((await checkout.changes(await originOf(checkout, { repo, row }, commit), commit)).length === 0) continue;
      if (repo.baseBranch === undefined || row.branch === undefined)
        throw new DroverError(
          'no_base_branch',
          `A pull request needs a branch and a base branch, and "${task.spec.title}" lacks one in ${repo.path}.`,
        );

      const { remote, branch: base } = await upstreamOf(checkout, repo.baseBranch);
      const site = await forge.open(repo.path, environment);
      await checkout.push(commit, { remote, branch: row.branch });
      const url = await site.openPullRequest(
        { head: row.branch, base, title: oneLine(title, 250), body, draft },
        signal,
      );
      ledger.note(task.id, { kind: 'state', text: `Pull request: ${url}`, id: url });
      opened.push({ repo: repo.path, url });
    }
    return opened;
  }
}
