import { DroverError, evenIfDiskFull, messageOf } from '../../base/errors';
import { nameFiles } from '../../base/text';
import { unlandedPredecessors } from '../../core/review/lineage';
import { isAsCheckLeftIt, pathsOf, type LandingRequest, type Review } from '../../core/review/review';
import { isLanding } from '../../core/task/lifecycle';
import type { Task } from '../../core/task/task';
import { BRANCHES, recoveryRef } from '../../core/workspace/refs';
import { namesPackages } from '../../core/workspace/toolchains';
import { markersOf, runsElsewhereOf, taskReposOf } from '../../core/workspace/workspace';
import type { WrapUp } from '../run/wrap-up';
import type { State } from '../state/state';
import type { Checkpoints } from '../workspace/checkpoints';
import type { Checks } from '../workspace/checks';
import { baseTip, floorOf, HOOK_LIMIT_MS, type GitAt, type GitFor } from '../workspace/own-work';
import type { Setup } from '../workspace/setup';
import type { Workspaces } from '../workspace/workspaces';
import { assertNestedPublished } from './nested-work';
import { pushBase, shortIds } from './remote-base';
import { conflictIn, failedCheck, refusedMessage, type Setback } from './setback';
import { resultOf, targetOf, updateFor, type Target } from './targets';

/** Each try runs the check again. A base that moves faster than that needs a person. */
const MAX_TRIES = 5;
const MAX_SUBJECTS_NOTED = 50;

export interface LandingParts extends Pick<State, 'tasks' | 'ledger' | 'background'> {
  readonly gitFor: GitFor;
  readonly setup: Setup;
  readonly checkpoints: Checkpoints;
  readonly workspaces: Workspaces;
  readonly checks: Checks;
  readonly wrapUp: WrapUp;
}

export interface Landed {
  readonly landed: true;
  /** What was known of its files when they were checked. Its worktree may have gained others since. */
  readonly reading?: Pick<Review, 'tree' | 'diff'>;
  readonly pushFault?: DroverError;
}

/**
 * Lands one task: brings it up to date, checks the result, and moves the base if it has stayed put. An engine can be
 * killed anywhere in here. The next starts from the top, and the request says what must not be done twice.
 */
export class Landing {
  #reading: Landed['reading'];

  constructor(
    private readonly parts: LandingParts,
    private readonly id: string,
    private readonly signal: AbortSignal,
  ) {}

  async run(): Promise<Landed | Setback> {
    const at = await this.parts.gitFor(this.id);
    const request = this.#request;
    const finished = await this.parts.background.beforeClosing(this.#findMovedBases(at));
    const land = async () => (await this.#commitWorktrees(at)) ?? this.#tryUntilMoved(at);
    const setback = finished ? undefined : await land().catch((error: unknown) => refusedMessage(error, request));
    return (
      setback ?? { landed: true, reading: this.#reading, pushFault: request.push ? await this.#push(at) : undefined }
    );
  }

  get #task(): Task {
    return this.parts.tasks.get(this.id);
  }

  get #request(): LandingRequest {
    const { status, review } = this.#task;
    if (!isLanding(status) || !review.landing)
      throw new DroverError('withdrawn', 'it was taken out of the merge queue.');
    return review.landing;
  }

  async #amendRequest(change: Partial<LandingRequest>): Promise<void> {
    await this.parts.ledger.commit(this.id, { review: { landing: { ...this.#request, ...change } } });
  }

  /** Finds out which bases an earlier engine moved. Says whether that was all of them. */
  async #findMovedBases(at: GitAt): Promise<boolean> {
    const { moves } = this.#request;
    if (!moves) return false;
    let all = true;
    for (const taskRepo of taskReposOf(this.#task.workspace)) {
      const landed = moves[taskRepo.repo.path];
      if (landed === undefined || taskRepo.row.landed !== undefined) continue;
      const git = at(taskRepo.repo.path);
      await git.settleMove();
      const tip = await baseTip(git, taskRepo);
      if (tip !== undefined && (await git.isAncestor(landed, tip))) await this.#markLanded(taskRepo.repo.path, landed);
      else if ((await git.formerTips(BRANCHES + (taskRepo.repo.baseBranch ?? ''))).includes(landed))
        throw new DroverError(
          'base_diverged',
          `its commit reached the base, and has been taken off it since. Land it again if you want it there.`,
        );
      else all = false;
    }
    if (!all) await this.#amendRequest({ moves: undefined });
    return all;
  }

  /** Gets every worktree to a commit that holds all that the user has seen. */
  async #commitWorktrees(at: GitAt): Promise<Setback | undefined> {
    const { tasks, ledger, workspaces } = this.parts;
    const [predecessor] = unlandedPredecessors(this.#task, tasks.find);
    if (predecessor)
      throw new DroverError('unlanded_predecessors', `it builds on "${predecessor.spec.title}", which has not landed.`);
    await workspaces.prepare(this.id, this.signal);
    const { committed, auto, allowMarkers } = this.#request;
    if (committed) await workspaces.checkpointUpdate(this.id, 'Landing, taken up again');
    else await workspaces.saveEdits(this.id);

    const conflicted: Record<string, readonly string[]> = {};
    for (const { repo, row, folder } of await this.parts.checkpoints.reposOnDisk(this.#task)) {
      const left = allowMarkers ? [] : (this.#task.review.conflicted?.[repo.path] ?? []);
      const marked = left.filter((path) => row.markers?.includes(path));
      // After the commit, only this request's own merge can have left files unmerged, and nobody has been told of them.
      conflicted[repo.path] = committed && marked.length === 0 ? await at(folder).unmergedFiles() : marked;
    }
    const conflict = conflictIn(this.#task, conflicted);
    if (conflict) return conflict;

    this.#assertNoMarkers();
    if (committed) return this.#assertUntouched(at);
    if (auto && this.#task.spec.check && !isAsCheckLeftIt(this.#task.review))
      throw new DroverError(
        'changed_while_landing',
        'its files have changed since its check. Review that, then land it.',
      );

    // If an earlier landing moved only some of its bases, the task may have changed those repositories again since.
    const rows = Object.fromEntries(this.#task.workspace.repos.map(({ path }) => [path, { landed: undefined }]));
    if (this.#task.workspace.inventory.some(({ landed }) => landed)) await ledger.commit(this.id, { rows });
    if (auto) await this.#setAsideUncommitted(at);
    await workspaces.commit(this.id, this.#request.message, this.signal);
    if (!this.#task.review.diff?.files)
      throw new DroverError('nothing_to_land', 'it has changed nothing. Mark it done instead.');
    const flagged = runsElsewhereOf(this.#task.workspace);
    if (auto && flagged.length > 0)
      throw new DroverError(
        'runs_elsewhere',
        `it changes ${nameFiles(flagged)}, which will run outside its sandbox. Review that, then land it.`,
      );
    await this.#amendRequest({ committed: true });
    return undefined;
  }

  /** Git is about to write the worktree's files, and a process in the sandbox could swap a link in under it. */
  async #emptySandbox(): Promise<void> {
    if (this.#task.spec.sandbox) await this.parts.wrapUp.endSessions(this.id, 'all');
  }

  #assertNoMarkers(): void {
    const files = markersOf(this.#task.workspace);
    if (files.length === 0 || this.#request.allowMarkers) return;
    const advice = 'Resolve them, or if they are meant, land it with --allow-markers.';
    throw new DroverError('conflict_markers', `there are conflict markers in ${nameFiles(files)}. ${advice}`, {
      files,
    });
  }

  /** With nobody to look, only what the task committed lands, and not whatever its check left lying about. */
  async #setAsideUncommitted(at: GitAt): Promise<void> {
    for (const { row, folder } of await this.parts.checkpoints.reposOnDisk(this.#task)) {
      if (!row.saved || row.saved.files === row.saved.head) continue;
      const ref = recoveryRef(this.id, row.saved.files);
      await at(folder).setRef(ref, row.saved.files);
      await this.#emptySandbox();
      await at(folder).restoreFiles(row.saved.files, row.saved.head);
      const text = `Files written after its last commit do not land with it. They are saved as ${ref}.`;
      this.parts.ledger.note(this.id, { kind: 'decision', text });
    }
  }

  /** The check must test exactly what lands, and what was written since the user looked must not land. */
  async #assertUntouched(at: GitAt): Promise<undefined> {
    await this.parts.workspaces.checkpointUpdate(this.id, 'Changed while it was landing');
    for (const { row, folder } of await this.parts.checkpoints.reposOnDisk(this.#task)) {
      const files = row.saved ? pathsOf(await at(folder).changes(row.saved.head, row.saved.files)) : [];
      if (files.length === 0) continue;
      const message = `${nameFiles(files)} changed in its worktree while it was landing. Review that, then land again.`;
      throw new DroverError('changed_while_landing', message);
    }
    return undefined;
  }

  async #tryUntilMoved(at: GitAt): Promise<Setback | undefined> {
    for (let tries = 1; tries <= MAX_TRIES; tries++) {
      const targets = await this.#targets(at);
      for (const { git, row, head, onto, dropped } of targets) {
        const [origin, withHistory] = [await floorOf(git, row, head), this.#request.strategy !== 'squash'];
        await assertNestedPublished(git, row.worktree ?? '', {
          head,
          origin,
          without: [onto, ...dropped],
          withHistory,
        });
      }
      const conflict = await this.#update(targets, at);
      if (conflict) return conflict;
      this.#assertNoMarkers();

      const changing = await Promise.all(
        targets
          .filter(({ hasWork }) => hasWork)
          .map(async (target) => ({ target, tree: await target.git.treeOf('HEAD') })),
      );
      // The user should not sit through a check to hear that their own edits are in the way.
      for (const { target, tree } of changing) await target.git.assertMovable(target.branch, target.tip, tree);

      this.#reading = { tree: this.#task.review.tree, diff: this.#task.review.diff };
      const failure = await this.parts.checks.atLanding(this.#task, this.#request, this.signal);
      if (failure) return failedCheck(this.#task, failure);
      if (await this.parts.background.beforeClosing(this.#moveBases(changing, at))) return undefined;
      const text = 'Its base moved during the check, so it is being brought up to date again.';
      this.parts.ledger.note(this.id, { kind: 'decision', text });
      await this.#assertUntouched(at);
    }
    throw new DroverError(
      'base_moving',
      `its base moved during each of ${MAX_TRIES} checks. Land it again when that stops.`,
    );
  }

  async #targets(at: GitAt): Promise<Target[]> {
    const taskRepos = (await this.parts.checkpoints.reposOnDisk(this.#task)).filter(
      ({ row }) => row.landed === undefined,
    );
    const targets = taskRepos.map((taskRepo) =>
      targetOf(at(taskRepo.folder, this.signal), taskRepo, this.#request.push),
    );
    return (await Promise.all(targets)).filter((target) => target !== undefined);
  }

  async #update(targets: readonly Target[], at: GitAt): Promise<Setback | undefined> {
    const { ledger, setup, workspaces } = this.parts;
    const conflicted: Record<string, readonly string[]> = {};
    for (const target of targets) {
      const { git, repo, row, head, branch } = target;
      const update = await updateFor(target);
      if (update === undefined) continue;
      const updates = [await floorOf(git, row, head), update];
      await ledger.commit(this.id, { rows: { [repo.path]: { updates } }, workspace: { followed: {} } });
      await this.#noteDropped(target);
      await this.#emptySandbox();
      this.signal.throwIfAborted();
      // With no signal: half a merge would pass for the task's own edits.
      const message = `Merge ${branch} into ${row.branch ?? 'the task'}`;
      const files = await at(row.worktree ?? '').mergeIn(update, message, HOOK_LIMIT_MS);
      conflicted[repo.path] = files;
      if (files.length === 0) await git.populate();
    }
    await workspaces.checkpointUpdate(this.id, 'Brought up to date with its base');
    const conflict = conflictIn(this.#task, conflicted);
    if (conflict) return conflict;

    for (const { git, repo } of targets) {
      // With the packages of an older base, the check would fail for no fault of the task's.
      const taskRepo = taskReposOf(this.#task.workspace).find((each) => each.repo.path === repo.path);
      const base = taskRepo?.row.updates?.at(-1);
      if (!taskRepo || base === undefined || repo.settings.setup === undefined) continue;
      if (pathsOf(await git.changes(taskRepo.row.start, base)).some(namesPackages))
        await setup.run(this.id, taskRepo, `${repo.path}:${base}:${this.#request.order}`, this.signal);
    }
    return undefined;
  }

  async #noteDropped({ git, onto, dropped, branch }: Target): Promise<void> {
    for (const commit of dropped) {
      const subjects = await git.subjects(onto, commit, MAX_SUBJECTS_NOTED);
      const text = `It was built on ${shortIds([commit])}, which ${branch} is not to hold, so only its own work lands.`;
      this.parts.ledger.note(this.id, { kind: 'decision', text, detail: subjects.join('\n'), id: `dropped:${commit}` });
    }
  }

  /** Says whether every base was still where the check had it. */
  async #moveBases(changing: readonly { target: Target; tree: string }[], at: GitAt): Promise<boolean> {
    const moves: Record<string, string> = {};
    for (const { target, tree } of changing) {
      const { git, repo, branch, tip, onto } = target;
      if ((await baseTip(git, target)) !== tip) return false;
      await git.assertMovable(branch, tip, tree);
      moves[repo.path] = tree === (await git.treeOf(onto)) ? onto : await resultOf(target, tree, this.#request);
    }
    this.signal.throwIfAborted();
    await this.#amendRequest({ moves });
    for (const { target } of changing) {
      const { repo, branch, tip } = target;
      const commit = moves[repo.path] ?? tip;
      // With no signal: stopping git halfway through the user's checkout would be worse than landing.
      if (commit !== tip && !(await at(repo.path).moveBranch(branch, tip, commit))) {
        await this.#amendRequest({ moves: undefined });
        return false;
      }
      await this.#markLanded(repo.path, commit);
    }
    return true;
  }

  /** The base has moved whether or not there is room to say so. */
  async #markLanded(repo: string, landed: string): Promise<void> {
    await evenIfDiskFull(this.parts.ledger.commit(this.id, { rows: { [repo]: { landed } } }));
  }

  async #push(at: GitAt): Promise<DroverError | undefined> {
    try {
      for (const { repo, row } of taskReposOf(this.#task.workspace)) {
        if (row.landed === undefined || repo.baseBranch === undefined) continue;
        await pushBase(at(repo.path, this.signal), repo.baseBranch, row.landed);
      }
      return undefined;
    } catch (error) {
      // An engine that is closing leaves the push to the next.
      this.signal.throwIfAborted();
      return new DroverError('push_failed', messageOf(error));
    }
  }
}
