// Which commit a pull request is given. Nothing is forced, so each has to go on from the one before.
import { DroverError } from '../../base/errors';
import { nameFiles } from '../../base/text';
import { headOf, isMerged } from '../../core/forge/concerns';
import { mergesBefore, unmergedPredecessors } from '../../core/forge/decisions';
import { withoutClosing } from '../../core/forge/posts';
import type { Published } from '../../core/forge/pull-request';
import type { Task } from '../../core/task/task';
import type { TaskRepo } from '../../core/workspace/workspace';
import { fetchBase, rebasedOnRemote, shortIds } from '../landing/remote-base';
import { droppedUnder, rebased } from '../landing/targets';
import type { Checkout, Upstream } from '../ports/git';
import type { Tasks } from '../state/tasks';
import { floorsOf, inPlaceOf } from '../workspace/dropped';
import { baseTip, HOOK_LIMIT_MS } from '../workspace/own-work';

/** A task in one repository, and git there. */
export interface Work extends TaskRepo {
  readonly git: Checkout;
  readonly task: Task;
  readonly find: Tasks['find'];
}

/** Fetches the base, and finds what the task was built on that the base no longer holds, or holds only squashed. */
export async function readBase({ git, task, repo, row, find }: Work, upstream: Upstream) {
  const branch = repo.baseBranch ?? upstream.branch;
  const tip = (await baseTip(git, { repo })) ?? repo.baseCommit;
  const fetched = await fetchBase(git, branch, tip, upstream);
  const local = fetched.dropped.length > 0 ? await rebasedOnRemote(git, branch, tip, fetched) : tip;
  const theirs = fetched.theirs ?? local;

  // The work of unmerged predecessors goes along, so only what they in turn were given can have been dropped.
  const rowsOf = ({ workspace }: Task) => workspace.inventory.filter((each) => each.repo === repo.path);
  const line = [...unmergedPredecessors(task, find), task];
  const floors = line.flatMap((each) =>
    rowsOf(each).flatMap((own) => (unmergedPredecessors(each, find).length > 0 ? [] : floorsOf(own))),
  );
  const droppedFrom = (head: string) =>
    droppedUnder(git, line.flatMap(rowsOf), floors, { branch, head, kept: [local, theirs] });
  const followsMerge =
    mergesBefore(task, repo.path, find).length > 0 || (!!row.pullRequest && isMerged({ pr: row.pullRequest }));
  const isRemoteAhead = fetched.dropped.length === 0 && (followsMerge || (await git.isAncestor(tip, theirs)));
  return { branch, local, theirs, droppedFrom, followsMerge, isRemoteAhead, hasPredecessors: line.length > 1 };
}

/**
 * The task's commit, or a copy of its work: if that commit holds any that the base has dropped or squashed, or any of an
 * agent's whose message would close another issue.
 */
export async function publishable(work: Work, published: Published, title: string): Promise<string> {
  const { git, task } = work;
  const head = headOf(work);
  const { commit: last, from } = published.last ?? {};
  if (last !== undefined && from === head) return last;
  if (from !== undefined && !(await git.isAncestor(from, head))) throw rewritten(task, published);
  const { branch, local, theirs, droppedFrom, followsMerge, isRemoteAhead } = await readBase(work, published.base);

  const dropped: string[] = [];
  // A predecessor's commits that the pull request has already cannot be taken out of it.
  for (const commit of await droppedFrom(head))
    if (!followsMerge || last === undefined || !(await git.isAncestor(commit, last))) dropped.push(commit);
  const messages = task.progress?.conversations.length
    ? await git.messages(head, [local, theirs, ...dropped, ...(from === undefined ? [] : [from])])
    : [];
  const closes = messages.some((message) => withoutClosing(message, task.spec.issue) !== message);
  if (dropped.length === 0 && !closes && !published.isCopy) return head;

  const sharedWith = async (base: string) =>
    (await git.mergeBases(base, last === undefined ? [head] : [head, last]))[0] ?? base;
  let onto = isRemoteAhead ? theirs : local;
  // Later pushes bring in no more of the base than the task or its pull request has taken in.
  if (dropped.length === 0 || (isRemoteAhead && last !== undefined)) onto = await sharedWith(onto);
  const { tree, conflicts } = await git.merge(head, await inPlaceOf(git, onto, dropped, branch));
  if (conflicts.length > 0)
    throw new DroverError(
      'conflict',
      `"${task.spec.title}" builds on ${shortIds(dropped)}, which ${branch} no longer holds, and without that it conflicts in ${nameFiles(conflicts)}. Have its agent resolve that with "drover pr --address ${task.id}". Or in its worktree, run "git rebase --onto ${onto.slice(0, 8)} ${shortIds(dropped.slice(-1))}", then try again.`,
    );

  const message = withoutClosing(title, task.spec.issue);
  if (last === undefined || (!followsMerge && (await droppedFrom(last)).length > 0))
    return closes
      ? git.author(tree, [onto], message, HOOK_LIMIT_MS)
      : rebased({ git, head, onto, dropped }, tree, message);
  const parents = (await git.isAncestor(onto, last)) ? [last] : [last, onto];
  if (parents.length === 1 && (await git.treeOf(last)) === tree) return last;
  return git.author(tree, parents, withoutClosing(messages[0] ?? title, task.spec.issue), HOOK_LIMIT_MS);
}

export const rewritten = ({ spec }: Task, { head }: Published): DroverError =>
  new DroverError(
    'push_failed',
    `"${spec.title}" no longer holds commits that are on ${head.remote}/${head.branch}, and Drover never forces. In its worktree, merge that branch or force-push it yourself, then try again.`,
  );
