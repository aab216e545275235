import { isDeepStrictEqual } from 'node:util';
import { DroverError, hasCode } from '../../base/errors';
import { oneLine } from '../../base/text';
import { headOf, isOpen } from '../../core/forge/concerns';
import { FOLLOWS_A_CLOSED_ONE } from '../../core/forge/decisions';
import { disarmed, pullRequestBody } from '../../core/forge/posts';
import type { MergeSource, Published } from '../../core/forge/pull-request';
import { descriptionOf } from '../../core/task/task';
import { publishedRef } from '../../core/workspace/refs';
import { folderOf, taskReposOf } from '../../core/workspace/workspace';
import { assertNestedPublished } from '../landing/nested-work';
import type { Forge, ForgeRepository } from '../ports/forge';
import type { State } from '../state/state';
import { baseTip, floorOf, originOf } from '../workspace/own-work';
import type { Access, Caller } from './access';
import { withPublishing, withPullRequests } from './changes';
import { publishable, type Work } from './commits';
import type { Merges } from './merges';

const MAX_TITLE = 250;

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'environments'> {
  readonly forge: Forge;
  readonly access: Access;
  readonly merges: Merges;
}

/** What the user has chosen for a new pull request. */
export interface Choices {
  readonly title?: string;
  readonly body?: string;
  readonly draft: boolean;
}

interface Job extends Caller {
  readonly id: string;
  readonly title: string;
  readonly choices?: Choices;
}

/** Pushes a task's commits, and opens a pull request in each repository that it changed. Any of it can be done again. */
export class Publisher {
  constructor(private readonly parts: Parts) {}

  /** Without `choices`, a pull request that was closed or merged is not followed by another. */
  async publish(id: string, choices: Choices | undefined, caller: Caller): Promise<{ repo: string; url: string }[]> {
    const { tasks, ledger, merges } = this.parts;
    const task = tasks.get(id);
    const job = { ...caller, id, choices, title: choices?.title ?? descriptionOf(task)?.subject ?? task.spec.title };
    const opened: { repo: string; url: string }[] = [];
    const heads = [];
    for (const { repo } of taskReposOf(task.workspace)) {
      let work = await merges.workIn(id, repo.path, caller);
      const { git, row } = work;
      const pr = row.pullRequest;
      const isThere = pr?.number !== undefined && isOpen({ pr });
      const changes = isThere ? undefined : await git.changes(await originOf(git, work, headOf(work)), headOf(work));
      if (changes?.length !== 0 && (!pr || isOpen({ pr }) || choices)) {
        const url = isThere
          ? (await this.#push(job, repo.path)) && pr.url
          : await this.#open(job, work, !opened.length);
        if (!url) return opened;
        opened.push({ repo: repo.path, url });
        if (caller.environment) work = await merges.workIn(id, repo.path, caller);
      }
      heads.push(headOf(work));
    }
    const done = { heads: heads.join('+'), wish: undefined, clash: undefined, problem: undefined };
    await ledger.commit(id, withPublishing(tasks.get(id), done));
    return opened;
  }

  async #open(job: Job, work: Work, closesIssue: boolean): Promise<string | undefined> {
    const { tasks, ledger, environments, forge, access, merges } = this.parts;
    const { id, choices, signal } = job;
    const { repo, row } = work;
    const branches = await merges.routeOf(work);
    const { route } = branches;
    const head = { remote: route.head, branch: branches.head };
    const earlier = isDeepStrictEqual(row.published?.head, head) ? row.published : undefined;
    const published = { ...earlier, head, base: { remote: route.base, branch: branches.base } };

    const open = async (site: ForgeRepository) => {
      // An engine that was killed may have opened it, and it may even have been merged since.
      const mayExist = !job.environment && !row.pullRequest && earlier?.last;
      const found = mayExist && (await site.findPullRequest(branches, signal));
      if (found) return found;
      await ledger.commit(id, { rows: { [repo.path]: { published } } });
      if (!(await this.#push(job, repo.path))) return undefined;
      const { spec } = tasks.get(id);
      const title = disarmed(oneLine(environments.mask(id, job.title), MAX_TITLE), spec.issue);
      const body = choices?.body ?? environments.mask(id, await this.#body(work, closesIssue));
      return site.openPullRequest({ ...branches, title, body, draft: !!choices?.draft || !!spec.pr?.draft }, signal);
    };
    const url = await access.forge(id, repo.path, job, open);
    if (url === undefined || url === row.pullRequest?.url) return url;
    const handled = row.pullRequest?.status?.state === 'closed' ? [FOLLOWS_A_CLOSED_ONE] : [];
    await ledger.commit(id, {
      rows: { [repo.path]: { pullRequest: { url, number: forge.locate(url)?.number, handled, told: [] } } },
      events: [{ type: 'pr.opened', url }],
      notes: [{ kind: 'state', text: `Pull request: ${url}`, id: url }],
    });
    return url;
  }

  /** Says whether it pushed. It does not if the task has first to be checked again, or to resolve a conflict. */
  async #push(job: Job, repo: string): Promise<boolean> {
    const { tasks, ledger, access, merges } = this.parts;
    const { id, title, environment: isByUser } = job;
    const before = await merges.workIn(id, repo, job);
    const folder = folderOf(before.row);
    const taken = folder === undefined ? 'nothing' : await merges.takeIn(id, repo, job);
    if (taken === 'clash' && isByUser)
      throw new DroverError(
        'conflict',
        `"${before.task.spec.title}" conflicts with what others have pushed to its pull request. Have its agent resolve that with "drover pr --address ${id}", or merge that branch in its worktree.`,
      );
    const work = await merges.workIn(id, repo, job);
    const { git, row, task } = work;
    const from = headOf(work);
    const hasMovedOn = taken !== 'nothing' || from !== headOf(before) || task.status.state !== 'review';
    if (hasMovedOn && !isByUser) return false;

    if (folder !== undefined) {
      const without = [(await baseTip(git, work)) ?? work.repo.baseCommit];
      const nested = { head: from, origin: await floorOf(git, row, from), without, withHistory: true };
      const lead = `Cannot make a pull request of "${task.spec.title}": `;
      await assertNestedPublished((await access.git(id, job))(folder), folder, nested, lead);
    }
    const published = row.published as Published;
    const commit = await publishable(work, published, title).catch(async (error: unknown) => {
      if (!hasCode(error, 'conflict')) throw error;
      const clash = { repo, source: 'base' as MergeSource, head: from };
      await ledger.commit(id, withPublishing(tasks.get(id), { clash }));
      if (isByUser) throw error;
      return undefined;
    });
    if (commit === undefined) return false;

    if (commit !== from) await git.setRef(publishedRef(id), commit);
    await ledger.commit(id, { rows: { [repo]: { published: { ...published, next: { commit, from } } } } });
    await git.push(commit, published.head);
    await this.#storePush(id, repo, published, { commit, from });
    return true;
  }

  async #storePush(id: string, repo: string, before: Published, last: NonNullable<Published['last']>): Promise<void> {
    const { tasks, ledger } = this.parts;
    const { commit, from } = last;
    const { head, base } = before;
    const isNew = commit !== before.last?.commit;
    // What was known of its checks and its conflicts was of the commit before.
    const outdated = { head: commit, checks: undefined, mergeable: undefined, conflictsWith: undefined };
    const { rows } = withPullRequests(tasks.get(id), ({ status }) => ({
      status: isNew && status?.state === 'open' ? { ...status, ...outdated } : status,
    }));
    const published = { head, base, last, isCopy: commit !== from || undefined };
    const what = commit === from ? commit.slice(0, 8) : `a copy of its own work, ${commit.slice(0, 8)},`;
    await ledger.commit(id, {
      rows: { [repo]: { ...rows?.[repo], published } },
      notes: isNew ? [{ kind: 'decision', text: `Pushed ${what} to ${head.remote}/${head.branch}` }] : [],
    });
  }

  /** The template is the base's, since the task can have changed its own copy. */
  async #body({ git, task, repo, row }: Work, closesIssue: boolean): Promise<string> {
    const base = row.updates?.at(-1) ?? repo.baseCommit;
    let template;
    for (const path of this.parts.forge.templates) template ??= await git.fileAt(base, path);
    const { reference, url } = task.spec.issue ?? {};
    const name = repo.path === task.workspace.repos[0]?.path ? reference : url;
    const issue = name && `${closesIssue ? 'Closes' : 'Part of'} ${name}`;
    return pullRequestBody(this.parts.tasks.get(task.id), template?.toString(), issue);
  }
}
