import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { pathsOf } from '../../core/review/review';
import { BRANCHES } from '../../core/workspace/refs';
import { namesPackages } from '../../core/workspace/toolchains';
import { taskReposOf, type Repo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import type { State } from '../state/state';
import type { Checks } from '../workspace/checks';
import { baseTip, floorOf, HOOK_LIMIT_MS } from '../workspace/own-work';
import type { Setup } from '../workspace/setup';
import type { Landed, LandingTask, LandingTaskParts } from './landing-task';
import { pushBases } from './remote-base';
import { conflictIn, failedCheck, failedInBatch, refusedMessage, type Setback } from './setback';
import { resultOf, updateFor, type Target } from './targets';

/** Each try runs the check again. A base that moves faster than that needs a person. */
const MAX_TRIES = 5;

export interface LandingParts extends LandingTaskParts, Pick<State, 'background'> {
  readonly setup: Setup;
  readonly checks: Checks;
}

/**
 * Lands one task: brings it up to date, checks the result, and moves the base if it has stayed put. An engine can be
 * killed anywhere in here. The next starts from the top, and the request says what must not be done twice.
 */
export class Landing {
  #reading: Landed['reading'];

  constructor(
    private readonly parts: LandingParts,
    private readonly landing: LandingTask,
    private readonly signal: AbortSignal,
  ) {}

  async run(): Promise<Landed | Setback> {
    const { landing } = this;
    const { request } = landing;
    const finished = await this.parts.background.beforeClosing(this.#findMovedBases());
    const land = async () => (await landing.commitWorktrees()) ?? this.#tryUntilMoved();
    const setback = finished ? undefined : await land().catch((error: unknown) => refusedMessage(error, request));
    return (
      setback ?? { landed: true, reading: this.#reading, pushFault: request.push ? await this.#push() : undefined }
    );
  }

  /** Finds out which bases an earlier engine moved. Says whether that was all of them. */
  async #findMovedBases(): Promise<boolean> {
    const { landing } = this;
    const { moves, lastMoves } = landing.request;
    if (!moves) return false;
    let all = true;
    for (const taskRepo of taskReposOf(landing.task.workspace)) {
      const { path, baseBranch = '' } = taskRepo.repo;
      const landed = moves[path];
      if (landed === undefined || taskRepo.row.landed !== undefined) continue;
      const git = landing.at(path);
      await git.settleMove();
      const tip = await baseTip(git, taskRepo);
      if (tip !== undefined && (await git.isAncestor(landed, tip))) await landing.markLanded(path, landed);
      else if ((await git.formerTips(BRANCHES + baseBranch)).includes(lastMoves?.[path] ?? landed))
        throw new DroverError(
          'base_diverged',
          `its commit reached the base, and has been taken off it since. Land it again if you want it there.`,
        );
      else all = false;
    }
    if (!all) await landing.amend({ moves: undefined, lastMoves: undefined });
    return all;
  }

  async #tryUntilMoved(): Promise<Setback | undefined> {
    const { landing } = this;
    for (let tries = 1; tries <= MAX_TRIES; tries++) {
      const targets = await landing.targets();
      const conflict = await this.#update(targets);
      if (conflict) return conflict;
      landing.assertNoMarkers();

      const changing = await Promise.all(
        targets
          .filter(({ hasWork }) => hasWork)
          .map(async (target) => ({ target, tree: await target.git.treeOf('HEAD') })),
      );
      // The user should not sit through a check to hear that their own edits are in the way.
      for (const { target, tree } of changing) await target.git.assertMovable(target.branch, target.tip, tree);

      this.#reading = { tree: landing.task.review.tree, diff: landing.task.review.diff };
      const failure = await this.#check();
      if (failure) return failure;
      if (await this.parts.background.beforeClosing(this.#moveBases(changing))) return undefined;
      const text = 'Its base moved during the check, so it is being brought up to date again.';
      this.parts.ledger.note(landing.id, { kind: 'decision', text });
      await landing.assertUntouched();
    }
    throw new DroverError(
      'base_moving',
      `its base moved during each of ${MAX_TRIES} checks. Land it again when that stops.`,
    );
  }

  async #update(targets: readonly Target[]): Promise<Setback | undefined> {
    const { ledger, setup, workspaces } = this.parts;
    const { landing } = this;
    const conflicted: Record<string, readonly string[]> = {};
    for (const target of targets) {
      const { git, repo, row, head, branch } = target;
      const update = await updateFor(target);
      if (update === undefined) continue;
      landing.say(`Bringing it up to date with ${branch}`);
      const updates = [await floorOf(git, row, head), update];
      await ledger.commit(landing.id, { rows: { [repo.path]: { updates } }, workspace: { followed: {} } });
      await landing.noteDropped(target);
      await landing.emptySandbox();
      this.signal.throwIfAborted();
      // With no signal: half a merge would pass for the task's own edits.
      const message = `Merge ${branch} into ${row.branch ?? 'the task'}`;
      const files = await landing.at(row.worktree ?? '').mergeIn(update, message, HOOK_LIMIT_MS);
      conflicted[repo.path] = files;
      if (files.length === 0) await git.populate();
    }
    await workspaces.checkpointUpdate(landing.id, 'Brought up to date with its base');
    const conflict = conflictIn(landing.task, conflicted);
    if (conflict) return conflict;

    for (const { git, repo } of targets) {
      // With the packages of an older base, the check would fail for no fault of the task's.
      const taskRepo = taskReposOf(landing.task.workspace).find((each) => each.repo.path === repo.path);
      const base = taskRepo?.row.updates?.at(-1);
      if (!taskRepo || base === undefined || !(await bringsPackages(git, repo, taskRepo.row.start, base))) continue;
      landing.say('Running setup again, since its base has other packages');
      await setup.run(landing.id, taskRepo, `${repo.path}:${base}:${landing.request.order}`, this.signal);
    }
    return undefined;
  }

  /** Its own check, and then any that failed as soon as this task's work was added to a batch. */
  async #check(): Promise<Setback | undefined> {
    const { checks } = this.parts;
    const { landing, signal } = this;
    const { task, request } = landing;
    const onStart = (command: string) => landing.say(`Running the check: ${oneLine(command, 80)}`);
    const own = await checks.atLanding(task, request, onStart, signal);
    if (own) return failedCheck(task.spec.check?.command ?? '', own);
    if (!request.breaks) return undefined;
    if (request.breaks.failure) return failedInBatch(request.breaks.command, request.breaks.failure);
    onStart(request.breaks.command);
    const other = await checks.runToLand(task, request.breaks, `landing:${request.order}:other`, signal);
    return other.ok ? undefined : failedCheck(request.breaks.command, other, false);
  }

  /** Says whether every base was still where the check had it. */
  async #moveBases(changing: readonly { target: Target; tree: string }[]): Promise<boolean> {
    const { landing } = this;
    const moves: Record<string, string> = {};
    for (const { target, tree } of changing) {
      const { git, repo, branch, tip } = target;
      if ((await baseTip(git, target)) !== tip) return false;
      await git.assertMovable(branch, tip, tree);
      moves[repo.path] = await resultOf(target, tree, landing.request);
    }
    this.signal.throwIfAborted();
    await landing.amend({ moves, step: 'Moving its base' });
    for (const { target } of changing) {
      const { repo, branch, tip } = target;
      const commit = moves[repo.path] ?? tip;
      // With no signal: stopping git halfway through the user's checkout would be worse than landing.
      if (commit !== tip && !(await landing.at(repo.path).moveBranch(branch, tip, commit))) {
        await landing.amend({ moves: undefined });
        return false;
      }
      await landing.markLanded(repo.path, commit);
    }
    return true;
  }

  #push(): Promise<DroverError | undefined> {
    const { landing } = this;
    const { lastMoves } = landing.task.review.landing ?? {};
    // Of several tasks' commits, only the last was checked.
    const bases = taskReposOf(landing.task.workspace).flatMap(({ repo: { path, baseBranch: branch }, row }) =>
      row.landed === undefined || branch === undefined ? [] : { path, branch, commit: lastMoves?.[path] ?? row.landed },
    );
    landing.say('Pushing');
    return pushBases(landing.at, bases, this.signal);
  }
}

/** Whether `setup` has to run again in a worktree that has gone from one commit to another. */
export async function bringsPackages(git: Checkout, { settings }: Repo, from: string, to: string): Promise<boolean> {
  if (settings.setup === undefined) return false;
  const paths = pathsOf(await git.changes(from, to));
  const inputs = settings.setupEntries?.flatMap((entry) => entry.inputs ?? []) ?? [];
  const named = new Set(paths.length > 0 ? await git.filesMatching(inputs) : []);
  return paths.some((path) => namesPackages(path) || named.has(path));
}
