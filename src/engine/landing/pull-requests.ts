import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { hasUnlandedWork } from '../../core/review/lineage';
import { refusal, UNTIL_IT_ENDS } from '../../core/task/refusal';
import { isActive, type Task } from '../../core/task/task';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Git } from '../ports/git';
import type { Workspaces } from '../workspace/contract';
import type { Records } from '../workspace/inventory';
import { originOf } from '../workspace/own-work';
import { descriptionOf } from './requests';
import { upstreamOf } from './targets';

interface Request {
  readonly title?: string;
  readonly body?: string;
  readonly draft: boolean;
  readonly environment: Environment;
}

/** Opens one for each repository that the task changed. The task stays as it is until its work is found merged. */
export async function createPullRequests(
  { records, workspaces, git }: { records: Records; workspaces: Workspaces; git: Git },
  task: Task,
  { title = task.spec.title, body = descriptionOf(task), draft, environment }: Request,
  signal: AbortSignal,
): Promise<{ repo: string; url: string }[]> {
  if (isActive(task)) throw refusal('make a pull request of', task, UNTIL_IT_ENDS);
  if (task.workspace.inventory.some(({ status }) => status === 'ready'))
    await workspaces.commit(task.id, title, signal);
  const committed = records.ledger.task(task.id);
  if (!hasUnlandedWork(committed))
    throw new DroverError('nothing_to_land', `"${task.spec.title}" has no commits to make a pull request of.`);

  const opened = [];
  for (const taskRepo of taskReposOf(committed.workspace)) {
    const { repo, row } = taskRepo;
    const checkout = git.at(repo.path, environment, signal);
    const commit = row.saved?.head ?? row.start;
    if ((await checkout.changes(await originOf(checkout, taskRepo, commit), commit)).length === 0) continue;
    if (repo.baseBranch === undefined || row.branch === undefined)
      throw new DroverError(
        'no_base_branch',
        `A pull request needs a branch and a base branch, and "${task.spec.title}" lacks one in ${repo.path}.`,
      );

    const { remote, branch: base } = await upstreamOf(checkout, repo.baseBranch);
    const url = await checkout.openPullRequest({
      remote,
      commit,
      head: row.branch,
      base,
      title: oneLine(title, 250),
      body,
      draft,
    });
    records.ledger.note(task.id, { kind: 'state', text: `Pull request: ${url}`, id: url });
    opened.push({ repo: repo.path, url });
  }
  return opened;
}
