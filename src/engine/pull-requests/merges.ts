import { isDeepStrictEqual } from 'node:util';
import { DroverError, messageOf } from '../../base/errors';
import { conflictPrompt, headOf, isOpen } from '../../core/forge/concerns';
import { mergesBefore } from '../../core/forge/decisions';
import type { MergeSource, PendingMerge, Published, Publishing } from '../../core/forge/pull-request';
import { isAsCheckLeftIt } from '../../core/review/review';
import { isLanding } from '../../core/task/lifecycle';
import { isInteractive, type Task } from '../../core/task/task';
import { BRANCHES } from '../../core/workspace/refs';
import { taskReposOf, type TaskRepo } from '../../core/workspace/workspace';
import { bringsPackages } from '../landing/landing';
import { upstreamOf } from '../landing/remote-base';
import { updateFor } from '../landing/targets';
import type { Forge } from '../ports/forge';
import type { Control } from '../run/control';
import type { WrapUp } from '../run/wrap-up';
import type { TaskSessions } from '../sessions/task-sessions';
import { merged, type Change } from '../state/change';
import { derivedId } from '../state/ids';
import type { State } from '../state/state';
import { inPlaceOf } from '../workspace/dropped';
import { floorOf } from '../workspace/own-work';
import type { Setup } from '../workspace/setup';
import type { Workspaces } from '../workspace/workspaces';
import type { Access, Caller } from './access';
import { withPublishing } from './changes';
import { readBase, rewritten, type Work } from './commits';

interface Parts extends Pick<State, 'tasks' | 'ledger'> {
  readonly forge: Forge;
  readonly access: Access;
  readonly sessions: TaskSessions;
  readonly setup: Setup;
  readonly workspaces: Workspaces;
  readonly wrapUp: WrapUp;
  readonly control: Control;
}

/** `floor` is what the task's own work is measured from afterwards, if that changes. */
type Plan = Omit<PendingMerge, 'inRound'> & { readonly floor?: string };

/** A merge that has been made in the worktree, and has yet to be stored as done. */
export interface MadeMerge {
  readonly merge: PendingMerge;
  readonly conflicts: readonly string[];
}

/** Merges a remote base, or what others have pushed to a pull request, into a task's worktree. */
export class Merges {
  constructor(private readonly parts: Parts) {}

  async workIn(id: string, repo: string, caller: Caller): Promise<Work> {
    const { tasks, access } = this.parts;
    const at = await access.git(id, caller);
    const task = tasks.get(id);
    const taskRepo = taskReposOf(task.workspace).find((each) => each.repo.path === repo) as TaskRepo;
    return { ...taskRepo, task, git: at(repo), find: tasks.find };
  }

  /** Where a task's work would go if its pull request were opened now. */
  async routeOf({ git, task, repo, row }: Work) {
    if (repo.baseBranch === undefined || row.branch === undefined)
      throw new DroverError(
        'no_base_branch',
        `A pull request needs a branch and a base branch, and "${task.spec.title}" lacks one in ${repo.path}.`,
      );
    const [upstream, remotes] = await Promise.all([upstreamOf(git, repo.baseBranch), git.remotes(repo.baseBranch)]);
    const { number, status } = row.pullRequest ?? {};
    // The branch of one that has merged holds work that the base now has in another form.
    const head = status?.state === 'merged' ? `${row.branch}-after-${number ?? 1}` : row.branch;
    return { remotes, route: this.parts.forge.route(remotes, upstream.remote), head, base: upstream.branch };
  }

  /** Takes in what others have pushed. If that would conflict it changes no file, and stores the clash. */
  async takeIn(id: string, repo: string, caller: Caller): Promise<'nothing' | 'merged' | 'clash'> {
    const { tasks, ledger } = this.parts;
    const work = await this.workIn(id, repo, caller);
    const plan = await this.#planBranch(work);
    if (!plan) return 'nothing';
    if ((await work.git.merge(plan.onto, plan.commit)).conflicts.length > 0) {
      await ledger.commit(id, withPublishing(tasks.get(id), { clash: { repo, source: 'branch', head: plan.onto } }));
      return 'clash';
    }
    await this.#begin(work, plan, false);
    await this.resume(id, caller);
    return 'merged';
  }

  /** Gives a follower what its predecessors' pull requests became, so that its check runs on what it will publish. */
  async catchUp(id: string, repo: string, caller: Caller): Promise<void> {
    const { tasks, ledger } = this.parts;
    const work = await this.workIn(id, repo, caller);
    const holds = async (commit: string) =>
      (await work.git.resolve(commit)) && work.git.isAncestor(commit, headOf(work));
    const lacking = !(await Promise.all(mergesBefore(work.task, repo, tasks.find).map(holds))).every(Boolean);
    const plan = lacking ? await this.#planBase(work) : undefined;
    const caughtUp = [...(work.task.review.publishing?.caughtUp ?? []), repo];
    if (plan) await this.#begin(work, plan, false, { caughtUp });
    else await ledger.commit(id, withPublishing(tasks.get(id), { caughtUp }));
    await this.resume(id, caller);
  }

  /** Stores the merge with which a round begins, if there is anything to merge. */
  async planForRound(id: string, repo: string, source: MergeSource, caller: Caller): Promise<void> {
    const work = await this.workIn(id, repo, caller);
    const plan = await (source === 'base' ? this.#planBase(work) : this.#planBranch(work));
    if (plan) await this.#begin(work, plan, true);
  }

  /** Sees the stored merge to its end, outside a round. Its result is checked if Drover is then to push it. */
  async resume(id: string, caller: Caller): Promise<void> {
    const made = await this.make(id, caller);
    if (!made) return;
    const task = this.parts.tasks.get(id);
    const prompt = made.conflicts.length > 0 ? conflictPrompt(made.merge, made.conflicts) : undefined;
    const checks = !caller.environment && (task.spec.pr ?? task.review.publishing?.round) !== undefined;
    await this.goOn(task, mergeEnded(task, made), prompt, checks);
  }

  /** Makes the stored merge, or finds it made. */
  async make(id: string, caller: Caller): Promise<MadeMerge | undefined> {
    const { tasks, ledger, sessions, workspaces, wrapUp } = this.parts;
    const { spec, review } = tasks.get(id);
    const { merge } = review.publishing ?? {};
    if (!merge) return undefined;
    try {
      // Git is about to write the worktree's files, and a process in the sandbox could swap a link in under it.
      if (spec.sandbox && sessions.live().some(({ task, owner }) => task === id && owner === 'user'))
        throw new DroverError('wrong_state', `${merge.name} is merged in once you end your session in its sandbox.`);
      if (spec.sandbox) await wrapUp.endSessions(id, 'task');
      const conflicts = await workspaces.mergeIn(id, merge.repo, merge.commit, merge.name);
      if (conflicts.length === 0) await this.#setUpAgain(id, merge, caller);
      return { merge, conflicts };
    } catch (error) {
      caller.signal.throwIfAborted();
      await ledger.commit(id, withPublishing(tasks.get(id), { merge: undefined, caughtUp: undefined }));
      throw error;
    }
  }

  /** Stores `change`, and with it sends the task to its agent if there is a prompt, or else to its check if it `checks`. */
  async goOn(task: Task, change: Change, prompt: string | undefined, checks: boolean): Promise<void> {
    const { ledger, control } = this.parts;
    const { id, spec, status, review, shelf } = task;
    const isOver = ['done', 'cancelled'].includes(status.state) || isLanding(status) || shelf === 'removed';
    if (prompt !== undefined && !isOver) {
      const returned = { review: { returnedWith: derivedId([prompt]), reviewed: review.checkpoints } };
      await control.sendBack(id, prompt, merged(change, returned));
      return;
    }
    const isDue = checks && status.state === 'review' && spec.check && !isAsCheckLeftIt(review) && !isInteractive(task);
    await ledger.commit(id, isDue ? { ...change, status: { state: 'queued' } } : change);
  }

  async #begin({ git, task, row }: Work, { floor, ...plan }: Plan, inRound: boolean, also?: Publishing): Promise<void> {
    const { tasks, ledger } = this.parts;
    const updates = floor === undefined ? row.updates : [await floorOf(git, row, plan.onto), floor];
    await ledger.commit(task.id, {
      ...withPublishing(tasks.get(task.id), { ...also, merge: { ...plan, inRound } }),
      rows: { [row.repo]: { updates } },
      workspace: floor === undefined ? undefined : { followed: {} },
    });
  }

  async #planBase(work: Work): Promise<Plan | undefined> {
    const { git, row } = work;
    const route = row.published ? undefined : await this.routeOf(work);
    const upstream = route ? { remote: route.route.base, branch: route.base } : (row.published as Published).base;
    const { branch, theirs, droppedFrom, hasPredecessors } = await readBase(work, upstream);
    const onto = headOf(work);
    const commit = await updateFor({ git, head: onto, onto: theirs, dropped: await droppedFrom(onto), branch });
    if (commit === undefined) return undefined;
    const name = `${upstream.remote}/${upstream.branch}`;
    return { repo: row.repo, source: 'base', name, commit, onto, floor: hasPredecessors ? undefined : commit };
  }

  /** Fetches the pull request's branch, and gives the merge that it calls for, if any. */
  async #planBranch(work: Work): Promise<Plan | undefined> {
    const { git, task, row } = work;
    if (!row.published) return undefined;
    const { next, ...known } = row.published;
    const head = headOf(work);
    const tip = await git.fetch(known.head);
    const arrived = tip !== undefined && next !== undefined && (await git.isAncestor(next.commit, tip));
    const published: Published = arrived
      ? { ...known, last: next, isCopy: next.commit !== next.from || undefined }
      : row.published;
    const store = async (now: Published) => {
      if (!isDeepStrictEqual(now, row.published))
        await this.parts.ledger.commit(task.id, { rows: { [row.repo]: { published: now } } });
      return undefined;
    };
    const { last, isCopy } = published;
    const branches = { head: known.head, base: known.base };
    if (tip === undefined) return store(row.pullRequest && isOpen({ pr: row.pullRequest }) ? published : branches);
    if (tip === last?.commit) return store(published);

    const holdsLast = last !== undefined && (await git.isAncestor(last.from, head));
    const wasForced = holdsLast && !(await git.isAncestor(last.commit, tip));
    if (!wasForced && (await git.isAncestor(tip, head)))
      return store({ ...branches, last: { commit: tip, from: tip } });
    if (!wasForced && (await git.formerTips(BRANCHES + (row.branch ?? ''))).includes(tip)) throw rewritten(task, known);

    const { branch, theirs, droppedFrom, hasPredecessors } = await readBase(work, known.base);
    const [base = head] = await git.mergeBases(tip, [theirs]);
    const bringsBase = !hasPredecessors && !(await git.isAncestor(base, head));
    // Their branch takes the place of the task's own commits, so that whatever they took out of it stays out.
    const replaces = holdsLast && (wasForced || !!isCopy);
    const dropped = bringsBase && replaces ? await droppedFrom(head) : [];
    const floor = bringsBase ? await inPlaceOf(git, base, dropped, branch) : undefined;
    const name = `${known.head.remote}/${known.head.branch}`;
    const parents = [...new Set([tip, last?.from ?? tip, floor ?? tip])];
    const commit = replaces ? await git.join(await git.treeOf(tip), parents, `Take in ${name}`) : tip;
    const after = { ...branches, last: { commit: tip, from: commit }, isCopy: replaces || undefined };
    return { repo: row.repo, source: 'branch', name, commit, onto: head, floor, published: after };
  }

  /** With the packages of before, the check would fail for no fault of the task's. If setup fails, the check says so. */
  async #setUpAgain(id: string, { repo, onto, commit }: PendingMerge, caller: Caller): Promise<void> {
    const { ledger, access, setup } = this.parts;
    const work = await this.workIn(id, repo, caller);
    const git = (await access.git(id, caller))(work.row.worktree ?? '');
    if (!(await bringsPackages(git, work.repo, onto, headOf(work)))) return;
    await setup.run(id, work, `${repo}:${commit}`, caller.signal).catch((error: unknown) => {
      caller.signal.throwIfAborted();
      ledger.note(id, { kind: 'warning', text: messageOf(error) });
    });
  }
}

export function mergeEnded(task: Task, { merge, conflicts }: MadeMerge, also?: Publishing): Change {
  const { repo, source, name, published } = merge;
  const what = source === 'base' ? `Merged ${name} into it` : `Took in what others pushed to ${name}`;
  return merged(withPublishing(task, { merge: undefined, clash: undefined, ...also }), {
    rows: published && { [repo]: { published } },
    review: conflicts.length > 0 ? { conflicted: { [repo]: conflicts } } : undefined,
    notes: [{ kind: 'decision', text: conflicts.length > 0 ? `${what}, which conflicts` : what }],
  });
}
