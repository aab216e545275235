import type { Environment } from '../../base/environment';
import { shared } from '../../base/lanes';
import { DroverError, evenIfDiskFull } from '../../base/errors';
import { isBudgetSpent, type LookUp } from '../../core/opinions/family';
import { isLanding, refusal } from '../../core/task/lifecycle';
import { afterFailure, settled, type Progress } from '../../core/task/progress';
import type { Reviewer } from '../../core/task/spec';
import { isActive, owedFollowUps, type Task } from '../../core/task/task';
import { DEFAULT_REPAIRS } from '../../core/task-file/build-spec';
import { mainWorktreeOf } from '../../core/workspace/workspace';
import type { Places } from '../sessions/places';
import type { Questions } from '../questions/questions';
import { merged, type Change } from '../state/change';
import type { State } from '../state/state';
import type { Workspaces } from '../workspace/workspaces';
import type { Runs } from './runs';

/** More than a person writes while one turn runs. It bounds what a program can pile up. */
const MAX_FOLLOW_UPS = 50;
/** Time for the wish to be saved, and for an executor that is back to be found so. */
const CANCEL_GRACE_MS = 1000;

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'notifier' | 'environments'> {
  readonly questions: Questions;
  readonly places: Places;
  readonly workspaces: Workspaces;
  readonly runs: Runs;
}

/** Stopping a task, and sending it back to work. */
export class Control {
  readonly #cancelling = new Map<string, Promise<void>>();

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  /**
   * Takes effect on a full disk too: the processes are ended now, and the state is saved when there is room. If its
   * executor is out of reach, the wish is stored, and carried out when that answers.
   */
  async cancel(id: string, key?: string): Promise<void> {
    const { tasks, places } = this.parts;
    if (!tasks.get(id).placement) return this.#cancel(id, key);
    const cancelled = shared(this.#cancelling, id, async () => {
      // Stored once the map has this, or the change would start a second one.
      await Promise.resolve();
      await evenIfDiskFull(places.amend(id, { cancelling: true }));
      await this.#cancel(id, key).finally(
        () => this.signal.aborted || evenIfDiskFull(places.amend(id, { cancelling: undefined })),
      );
    });
    await places.unlessOutOfReach(id, cancelled, CANCEL_GRACE_MS);
  }

  isCancelling(id: string): boolean {
    return this.#cancelling.has(id);
  }

  async #cancel(id: string, key?: string): Promise<void> {
    const { tasks, ledger, runs } = this.parts;
    const cancelled: Change = { key, status: { state: 'cancelled' } };
    const { checkOnly, reviewing } = tasks.get(id).progress ?? {};
    if (checkOnly ?? (reviewing && tasks.get(id).followUps.length === 0)) {
      // Findings may have set its agent to work by the time that the run has stopped.
      const outcome = (task: Task) =>
        withoutItsCheck(task) ?? (isActive(task) && !isLanding(task.status) ? cancelled : {});
      await evenIfDiskFull(runs.stop(id, (task) => ({ ...outcome(task), key })));
      return;
    }
    if (isLanding(tasks.get(id).status)) {
      // Stored at once, since the landing would go on to move the base while its check was being ended.
      await this.whenBaseIsStill(id, async ({ status }) => {
        if (isLanding(status)) await evenIfDiskFull(ledger.commit(id, cancelled));
      });
      if (tasks.get(id).status.state === 'done') return;
    }
    await evenIfDiskFull(runs.stop(id, ({ status }) => (status.state === 'done' ? {} : cancelled)));
  }

  /** A landing that has begun to move its base cannot be called off, so `act` is given the task as that leaves it. */
  async whenBaseIsStill<Result>(id: string, act: (task: Task) => Result | Promise<Result>): Promise<Result> {
    const { tasks, notifier } = this.parts;
    while (isMovingBase(tasks.get(id))) await notifier.next(id, this.signal);
    return act(tasks.get(id));
  }

  /** Ends the task's run and all its sessions, and withdraws its questions. One that was at work is cancelled. */
  stop(id: string): Promise<void> {
    const task = this.parts.tasks.get(id);
    return isActive(task) && !isLanding(task.status) ? this.cancel(id) : this.parts.runs.stop(id, () => ({}));
  }

  async retry(id: string, environment: Environment, key?: string, notBeforeMs?: number): Promise<void> {
    const { tasks, ledger, environments, workspaces } = this.parts;
    const { status } = tasks.get(id);
    if (!hasStopped(tasks.get(id)))
      throw refusal('retry', tasks.get(id), 'Only a failed or cancelled task can be retried.');
    await environments.revive(id, environment);
    // Refusing here, rather than failing the attempt, lets the caller offer the repair.
    if (mainWorktreeOf(tasks.get(id).workspace).worktree) await workspaces.attach(id);
    if (tasks.get(id).status.state !== status.state) return;
    const notBefore = notBeforeMs === undefined ? undefined : ({ atMs: notBeforeMs, reason: 'time' } as const);
    await ledger.commit(id, { ...nextAttempt(tasks.get(id), tasks.find), status: { state: 'queued', notBefore }, key });
  }

  /** Commits what is in a stopped task's worktree and checks it, with no turn of its agent. It waits for no slot. */
  async check(id: string, command: string | undefined, environment: Environment, key?: string): Promise<void> {
    const { tasks, ledger, environments, workspaces } = this.parts;
    checkable(tasks.get(id), command);
    await environments.revive(id, environment);
    await workspaces.attach(id);
    await workspaces.saveEdits(id);
    const task = tasks.get(id);
    const { check, progress } = checkable(task, command);
    if (!task.review.diff?.files)
      throw refusal('check', task, 'It has changed nothing. Send a follow-up, or retry it.');
    const changed = check.command !== task.spec.check?.command;
    // Why it could not land may have been mended since, and the next landing says so if not.
    const warning = task.warning === task.review.lastLanding?.detail ? undefined : task.warning;
    await ledger.commit(id, {
      key,
      status: { state: 'running', phase: 'checking' },
      task: { spec: { ...task.spec, check }, progress, shelf: undefined, respawn: undefined, warning },
      review: { check: undefined },
      notes: changed ? [{ kind: 'decision', text: `You changed its check to: ${check.command}` }] : [],
    });
  }

  /** Like `check`, and then has `reviewer` review the work. That is the task's reviewer from now on. */
  async review(id: string, reviewer: Reviewer, environment: Environment, key?: string): Promise<void> {
    const { tasks, ledger, environments, workspaces } = this.parts;
    const reviewable = () => {
      const task = tasks.get(id);
      if (task.status.state !== 'review' || !task.progress)
        throw refusal('review', task, 'Only a task that is in review can be given to a reviewer.');
      if (isBudgetSpent(task, tasks.find))
        throw new DroverError('budget_spent', `Cannot review "${task.spec.title}": its budget is spent.`);
      return { task, progress: task.progress };
    };
    reviewable();
    await environments.revive(id, environment);
    await workspaces.attach(id);
    await workspaces.saveEdits(id);
    const { task, progress } = reviewable();
    const { diff, opinion } = task.review;
    if (!diff?.files) throw refusal('review', task, 'It has changed nothing.');
    await ledger.commit(id, {
      key,
      status: { state: 'running', phase: 'checking' },
      task: {
        spec: { ...task.spec, reviewer },
        progress: { ...idle(progress), checkOnly: 'review', reviewAsked: true },
        ...{ shelf: undefined, respawn: undefined },
      },
      review: { opinion: opinion && { ...opinion, work: '' }, reviewRounds: undefined },
    });
  }

  /** Gives the agent a message: now if the task has stopped or is asking, and otherwise when its turn is over. */
  async sendBack(id: string, text: string, also: Omit<Change, 'status'> = {}): Promise<Task> {
    const { tasks, ledger, questions } = this.parts;
    const task = tasks.get(id);
    if (task.status.state === 'done') throw refusal('send to', task, 'Queue a new task instead.');
    if (task.shelf === 'removed') throw refusal('send to', task, 'Restore it first.');
    if (task.progress?.checkOnly)
      throw refusal('send to', task, `Wait for its ${task.progress.reviewAsked ? 'review' : 'check'}, or cancel it.`);
    if (isMovingBase(task)) throw refusal('send to', task, 'Its base is being moved.');
    if (task.followUps.length >= MAX_FOLLOW_UPS)
      throw refusal('send to', task, `${MAX_FOLLOW_UPS} follow-ups are waiting already.`);

    // The agent ended its turn on a question, so the next thing said to it is the answer.
    const asking = questions.openFor(id).find(({ lapses, parts }) => lapses && parts[0]?.freeText);
    if (asking) {
      await questions.answer(asking, { by: 'user', choices: [{ labels: [], text }] }, also);
      return tasks.get(id);
    }
    const back = backToWork(task, tasks.find);
    return ledger.commit(
      id,
      merged(also, back, {
        task: { followUps: [...(back.task?.followUps ?? task.followUps), text], shelf: undefined },
      }),
    );
  }
}

/** A stopped task's progress, for a run with no turn. That has the whole of the task's timeout. */
const idle = (progress: Progress): Progress => ({
  ...progress,
  step: undefined,
  turn: undefined,
  checking: undefined,
  refusedMessage: undefined,
  reviewAsked: undefined,
  earlierMs: (progress.earlierMs ?? 0) + progress.clock.spentMs,
  clock: { spentMs: 0 },
});

function checkable(task: Task, command = task.spec.check?.command) {
  const { status, shelf, spec, progress } = task;
  if (shelf === 'removed') throw refusal('check', task, 'Restore it first.');
  if ((status.state !== 'review' && status.state !== 'failed') || !progress)
    throw refusal('check', task, 'Only a task that is in review or has failed can be checked again.');
  if (command === undefined) throw refusal('check', task, 'It has no check, so give a command.');
  const check = { command, repairs: spec.check?.repairs ?? DEFAULT_REPAIRS };
  return { check, progress: { ...idle(progress), checkOnly: status.state } };
}

/** Cancelling a review, or a check that the user asked for, leaves the task to the user, since its work is no less finished. */
function withoutItsCheck({ progress, spec, review }: Task): Change | undefined {
  if (!progress?.checkOnly && !progress?.reviewing) return undefined;
  const failed = { state: 'failed', reason: 'check', detail: 'Its check was cancelled.' } as const;
  const status = progress.checkOnly === 'failed' ? failed : ({ state: 'review' } as const);
  const agent = (progress.reviewing ?? progress.reviewAsked) && spec.reviewer?.agent;
  const unreviewed = {
    serious: 0,
    minor: 0,
    ...review.opinion,
    work: '',
    summary: undefined,
    failure: 'you cancelled the review',
  };
  return {
    status,
    task: { progress: { ...progress, ...settled(progress), checking: undefined } },
    review: agent ? { opinion: { ...unreviewed, agent }, reviewRounds: undefined } : undefined,
    notes: agent ? [{ kind: 'warning', text: 'Not reviewed: you cancelled the review' }] : [],
  };
}

const isMovingBase = ({ status, review }: Task): boolean => isLanding(status) && review.landing?.moves !== undefined;

const hasStopped = ({ status }: Task): boolean => status.state === 'failed' || status.state === 'cancelled';

/** What a follow-up does to a task that is not at work. The user has now seen its caveats, and said what to do. */
function backToWork(task: Task, lookUp: LookUp): Change {
  const { status, progress } = task;
  if (isLanding(status)) return { status: { state: 'queued' } };
  if (status.state === 'review') return { status: { state: 'queued' }, task: { caveats: undefined } };
  if (status.state !== 'failed') return hasStopped(task) ? nextAttempt(task, lookUp) : {};
  const nextProgress = progress && afterFailure(progress);
  return merged(nextAttempt(task, lookUp), { task: { nextProgress } });
}

function nextAttempt(task: Task, lookUp: LookUp): Change {
  const { spec, progress } = task;
  if (task.shelf === 'removed') throw refusal('retry', task, 'Restore it first.');
  if (isBudgetSpent(task, lookUp)) {
    const advice = 'Queue a new task that has its branch as the base.';
    throw new DroverError('budget_spent', `Cannot retry "${spec.title}": its budget is spent. ${advice}`);
  }
  const fresh = {
    progress: undefined,
    respawn: undefined,
    shelf: undefined,
    caveats: undefined,
    followUps: owedFollowUps(task),
  };
  return { status: { state: 'queued' }, task: { ...fresh, agent: progress?.step?.ownAgent ?? task.agent } };
}
