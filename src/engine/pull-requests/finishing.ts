import { messageOf } from '../../base/errors';
import { headOf, isMerged, pullRequestsOf, type OwnPullRequest } from '../../core/forge/concerns';
import { AUTO_MERGE_WAS_ON, autoMergeKey, FOLLOWS_A_CLOSED_ONE, hasUsersEdits } from '../../core/forge/decisions';
import type { Published, PullRequestStatus } from '../../core/forge/pull-request';
import { pullRequestName } from '../../core/forge/wording';
import { isActive } from '../../core/task/task';
import { privateRefs } from '../../core/workspace/refs';
import { taskReposOf, type InventoryRow } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import type { Control } from '../run/control';
import { merged, type Change } from '../state/change';
import type { State } from '../state/state';
import { floorOf } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';
import { troubleIn, type Access, type Caller } from './access';
import { notice, withPublishing, withPullRequests } from './changes';

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'settings'> {
  readonly access: Access;
  readonly workspaces: Workspaces;
  readonly control: Control;
}

/** The end of a pull request: having the forge merge it, and finishing the task once it has. */
export class Finishing {
  constructor(private readonly parts: Parts) {}

  async autoMerge(id: string, own: OwnPullRequest, caller: Caller): Promise<void> {
    const { tasks, ledger, settings, access } = this.parts;
    const { url, status } = own.pr;
    const { checks, review, head } = status as PullRequestStatus;
    const strategy = tasks.get(id).spec.land.strategy ?? settings().landStrategy;
    const name = pullRequestName(own.pr);
    const store = (key: string, told: Change) => {
      const change = withPullRequests(tasks.get(id), (pr) => pr.url === url && { handled: [...pr.handled, key] });
      return ledger.commit(id, merged(change, told));
    };
    const decided = (text: string): Change => ({ notes: [{ kind: 'decision', text }] });
    // With no rule to wait for, something has to speak for it: a check may not even have started yet.
    const needsApproval = !checks || own.pr.handled.includes(FOLLOWS_A_CLOSED_ONE);
    const isVouchedFor =
      checks?.passed === checks?.total && (needsApproval ? review === 'approved' : review !== 'changes');
    try {
      await access.forge(id, own.repo.path, caller, async (site) => {
        if ((await site.enableAutoMerge(url, strategy, caller.signal)) === 'on')
          return store(AUTO_MERGE_WAS_ON, decided(`Turned on auto-merge for ${name}`));
        const none = `No rule of its branch holds ${name} back`;
        if (!isVouchedFor) return store(autoMergeKey(own), decided(`${none}, so it waits for checks or an approval`));
        await site.merge(url, strategy, head, caller.signal);
        return store(autoMergeKey(own), decided(`${none}, and it has passed, so it was merged`));
      });
    } catch (error) {
      if (troubleIn(error).trouble !== 'refused') throw error;
      // Its checks and reviews will change, and the user is told only the first time.
      const wasTold = own.pr.handled.some((key) => key.startsWith('merge refused'));
      await store(autoMergeKey(own), wasTold ? {} : notice(messageOf(error), url));
      if (!wasTold) await store('merge refused', {});
    }
  }

  /** Finishes a task whose pull requests have all merged, unless it has work of the user's that they lacked. */
  async settle(id: string, caller: Caller): Promise<void> {
    const { tasks, ledger, access, workspaces, control } = this.parts;
    const dropsRound = !!tasks.get(id).review.publishing?.round && pullRequestsOf(tasks.get(id)).every(isMerged);
    if (dropsRound && isActive(tasks.get(id))) await control.stop(id);
    await workspaces.saveEdits(id);
    const at = await access.git(id, caller);
    const task = tasks.get(id);
    const reading = pullRequestsOf(task)
      .filter(isMerged)
      .map(async (own) => ({ ...own, ...(await endOf(at(own.repo.path), own, hasUsersEdits(task))) }));
    const ends = await Promise.all(reading);
    const now = tasks.get(id);
    if (isActive(now) || now.review.tree !== task.review.tree) return;

    const kept = dropsRound ? [] : ends.filter(({ hasMore }) => hasMore);
    const others = taskReposOf(now.workspace).filter(({ repo }) => !ends.some((end) => end.repo.path === repo.path));
    const isOver = kept.length === 0 && others.every(({ row }) => (row.saved?.files ?? row.start) === row.start);
    const rows = Object.fromEntries(
      ends.map(({ repo, pr, landed, updates }): [string, Partial<InventoryRow>] => [
        repo.path,
        { pullRequest: { ...pr, settled: true }, ...(isOver ? { landed } : { updates }) },
      ]),
    );
    const over = withPublishing(now, { round: undefined, merge: undefined, clash: undefined, wish: undefined });
    if (!isOver) {
      const told = kept.map(({ pr }) => {
        const text = `${pullRequestName(pr)} was merged without the task's later work, which is kept. \`drover pr ${id}\` opens another for that.`;
        return pr.settled ? {} : merged(notice(text, pr.url), { task: { warning: text } });
      });
      await ledger.commit(id, merged(kept.length > 0 ? over : {}, { rows }, ...told));
      return;
    }
    const commits = ends.map(({ repo, landed }) => ({
      repo: repo.path,
      branch: repo.baseBranch ?? '',
      commit: landed,
    }));
    const text = `${ends.map(({ pr }) => pullRequestName(pr)).join(' and ')} merged, so it is done.`;
    const warning = ends.some(({ hasMore }) => hasMore)
      ? `It was merged during a round, whose work is saved under ${privateRefs(id)}recovery.`
      : undefined;
    await ledger.commit(
      id,
      merged(over, {
        status: { state: 'done' },
        task: { warning },
        rows,
        review: { landed: true, conflicts: [], stale: false },
        events: now.review.landed ? [] : [{ type: 'task.landed', commits }],
        notes: [{ kind: 'decision', text }],
      }),
    );
  }
}

/** Fetches the base, since a follower starts from the commit that it `landed` as. */
async function endOf(git: Checkout, own: OwnPullRequest, hasEdits: boolean) {
  const { row, pr } = own;
  const { base, last } = row.published as Published;
  const { head: mergedAt, baseBranch, mergeCommit } = pr.status as PullRequestStatus;
  await git.fetch({ ...base, branch: baseBranch });
  const head = headOf(own);
  const { commit = head, from = head } = last ?? {};
  // If others pushed last and the branch has gone, its final commit is not here.
  const final = await git.resolve(mergedAt);
  const isMissed = final !== undefined && final !== commit && (await git.isAncestor(final, commit));
  const holdsAll = (final !== undefined && (await git.isAncestor(head, final))) || (from === head && !isMissed);
  return {
    landed: (mergeCommit !== undefined && (await git.resolve(mergeCommit))) || from,
    hasMore: !holdsAll || (hasEdits && row.saved?.files !== row.saved?.head),
    updates: [await floorOf(git, row, head), isMissed ? final : from],
  };
}
