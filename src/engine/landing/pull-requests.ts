import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { nameFiles, oneLine } from '../../base/text';
import { hasUnlandedWork, unlandedPredecessors } from '../../core/review/lineage';
import { refusal, UNTIL_IT_ENDS } from '../../core/task/lifecycle';
import { descriptionOf, isActive, type Task } from '../../core/task/task';
import { publishedRef } from '../../core/workspace/refs';
import { folderOf, taskReposOf, type TaskRepo } from '../../core/workspace/workspace';
import type { Forge } from '../ports/forge';
import type { Checkout } from '../ports/git';
import type { State } from '../state/state';
import { floorsOf, inPlaceOf } from '../workspace/dropped';
import { baseTip, floorOf, HOOK_LIMIT_MS, originOf, type GitFor } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';
import { assertNestedPublished } from './nested-work';
import { fetchBase, rebasedOnRemote, shortIds, upstreamOf } from './remote-base';
import { droppedUnder, rebased } from './targets';

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'environments'> {
  readonly gitFor: GitFor;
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
    const { tasks, ledger, environments, gitFor, forge, workspaces } = this.parts;
    if (isActive(task)) throw refusal('make a pull request of', task, UNTIL_IT_ENDS);
    await workspaces.saveEdits(task.id);
    const described = descriptionOf(tasks.get(task.id));
    const { title = described?.subject ?? task.spec.title, body = described?.body ?? '', draft, environment } = request;
    if (task.workspace.inventory.some(({ status }) => status === 'ready'))
      await workspaces.commit(task.id, title, signal, { withBulky: true });
    const committed = tasks.get(task.id);
    if (!hasUnlandedWork(committed))
      throw new DroverError('nothing_to_land', `"${task.spec.title}" has no commits to make a pull request of.`);

    const secrets = await environments.secrets(task.id);
    const gitAt = await gitFor(task.id, environment);
    const at = (folder: string) => gitAt(folder, signal);
    const opened = [];
    for (const { repo, row } of taskReposOf(committed.workspace)) {
      const checkout = at(repo.path);
      const commit = row.saved?.head ?? row.start;
      if ((await checkout.changes(await originOf(checkout, { repo, row }, commit), commit)).length === 0) continue;
      if (repo.baseBranch === undefined || row.branch === undefined)
        throw new DroverError(
          'no_base_branch',
          `A pull request needs a branch and a base branch, and "${task.spec.title}" lacks one in ${repo.path}.`,
        );

      const { remote, branch: base } = await upstreamOf(checkout, repo.baseBranch);
      const site = await forge.open(repo.path, environment, secrets);
      const folder = folderOf(row);
      if (folder !== undefined) {
        const without = [(await baseTip(checkout, { repo })) ?? repo.baseCommit];
        const work = { head: commit, origin: await floorOf(checkout, row, commit), without, withHistory: true };
        await assertNestedPublished(at(folder), folder, work, `Cannot make a pull request of "${task.spec.title}": `);
      }
      const published = await this.#publishable(checkout, committed, { repo, row }, repo.baseBranch, title);
      await checkout.push(published, { remote, branch: row.branch });
      if (published !== commit) await checkout.setRef(publishedRef(task.id), published);
      const url = await site.openPullRequest(
        { head: row.branch, base, title: oneLine(title, 250), body, draft },
        signal,
      );
      ledger.note(task.id, { kind: 'state', text: `Pull request: ${url}`, id: url });
      opened.push({ repo: repo.path, url });
    }
    return opened;
  }

  /** The task's commit, or a copy of its work if that commit holds any that were dropped from the base or the remote. */
  async #publishable(git: Checkout, task: Task, { repo, row }: TaskRepo, branch: string, title: string) {
    const { find } = this.parts.tasks;
    const head = row.saved?.head ?? row.start;
    const tip = (await baseTip(git, { repo })) ?? repo.baseCommit;
    const fetched = await fetchBase(git, branch, tip);
    const onto = fetched.dropped.length > 0 ? await rebasedOnRemote(git, branch, tip, fetched) : tip;
    const kept = [onto, fetched.theirs ?? onto];

    // The work of unlanded predecessors goes along, so only what they in turn were given can have been dropped.
    const rowsOf = ({ workspace }: Task) => workspace.inventory.filter((each) => each.repo === repo.path);
    const line = [...unlandedPredecessors(task, find), task];
    const floors = line.flatMap((each) =>
      rowsOf(each).flatMap((own) => (unlandedPredecessors(each, find).length > 0 ? [] : floorsOf(own))),
    );
    const droppedFrom = (commit: string) =>
      droppedUnder(git, line.flatMap(rowsOf), floors, { branch, head: commit, kept });
    const dropped = await droppedFrom(head);
    if (dropped.length === 0) return head;

    const { tree, conflicts } = await git.merge(head, await inPlaceOf(git, onto, dropped, branch));
    if (conflicts.length > 0)
      throw new DroverError(
        'conflict',
        `"${task.spec.title}" builds on ${shortIds(dropped)}, which ${branch} no longer holds, and without that it conflicts in ${nameFiles(conflicts)}. In its worktree, run "git rebase --onto ${onto.slice(0, 8)} ${shortIds(dropped.slice(-1))}", then try again.`,
      );
    // Nothing is forced, so a further push has to go on from the last.
    const last = await git.resolve(publishedRef(task.id));
    if (last === undefined || (await droppedFrom(last)).length > 0)
      return rebased({ git, head, onto, dropped }, tree, title);
    if ((await git.treeOf(last)) === tree) return last;
    return git.author(tree, (await git.isAncestor(onto, last)) ? [last] : [last, onto], title, HOOK_LIMIT_MS);
  }
}
