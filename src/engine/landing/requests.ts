import type * as z from 'zod';
import type { reviewMethods } from '../../api/methods/review';
import { DroverError, evenIfDiskFull, wasCancelled } from '../../base/errors';
import { plainText } from '../../base/text';
import { mayGoOnAlone, pickItFirst } from '../../core/opinions/family';
import { reviewersHold } from '../../core/opinions/reviewer';
import { hasUnlandedWork, unlandedPredecessors } from '../../core/review/lineage';
import {
  commitMessage,
  isAsCheckLeftIt,
  type LandingPreview,
  type LandingRequest,
  type LandingResult,
} from '../../core/review/review';
import { isLanding, refusal } from '../../core/task/lifecycle';
import { descriptionOf, type Task } from '../../core/task/task';
import {
  bulkyCaveat,
  markersOf,
  pointingBackCaveat,
  runsElsewhereOf,
  taskReposOf,
} from '../../core/workspace/workspace';
import type { Closing } from '../review/closing';
import type { Control } from '../run/control';
import type { TaskSessions } from '../sessions/task-sessions';
import type { State } from '../state/state';
import type { Inventory } from '../workspace/inventory';
import type { Workspaces } from '../workspace/workspaces';
import { statusBeforeLanding } from './setback';

type LandCall = z.output<(typeof reviewMethods)['land']['params']>;
type Choices = Partial<Pick<LandingRequest, 'strategy' | 'message' | 'push' | 'allowMarkers' | 'unchecked'>>;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'notifier' | 'background' | 'settings'> {
  readonly sessions: TaskSessions;
  readonly inventory: Inventory;
  readonly workspaces: Workspaces;
  readonly control: Control;
  readonly closing: Closing;
}

/** Puts tasks in the merge queue, for the user or by `land: auto`. */
export class LandingRequests {
  #lastOrder = 0;

  constructor(private readonly parts: Parts) {}

  preview(task: Task): LandingPreview {
    const { tasks, settings } = this.parts;
    const { title, land } = task.spec;
    const { subject = title, body } = descriptionOf(task) ?? {};
    return {
      message: commitMessage(plainText(subject), body),
      strategy: land.strategy ?? settings().landStrategy,
      push: runsElsewhereOf(task.workspace).length === 0 && (land.push ?? settings().pushAfterLanding),
      targets: task.workspace.repos.flatMap(({ path, baseBranch: branch }) => (branch ? [{ repo: path, branch }] : [])),
      predecessors: unlandedPredecessors(task, tasks.find).map(({ id, spec }) => ({ id, title: spec.title })),
      conflicts: task.review.conflicts ?? [],
      markers: markersOf(task.workspace),
    };
  }

  /** Lands what `land: auto` now lets land: this task, or those that were waiting for it to. */
  landIfAutomatic(changed: Task): void {
    const { ledger, background, inventory } = this.parts;
    for (const task of changed.review.landed ? inventory.tasks() : [changed]) {
      if (!this.#landsItself(task)) continue;
      const why = task.spec.check ? 'its check passed' : 'it has no check';
      background.run(this.#enqueue(task, {}, true));
      ledger.note(task.id, { kind: 'decision', text: `Landing it, since it has "land: auto" and ${why}.` });
    }
  }

  async land(call: LandCall, signal: AbortSignal): Promise<LandingResult[]> {
    const { tasks, workspaces, closing } = this.parts;
    const { key, environment, strategy, push, allowMarkers } = call;
    const named = [...new Set(call.tasks.map((id) => tasks.get(id).id))];
    if (call.message !== undefined && named.length > 1)
      throw new DroverError('invalid_params', 'A message is for one task. Land them one at a time, or leave it out.');

    const ids = this.#inOrder(named, call.withPredecessors);
    const isRepeat = ({ requestKeys }: Task) => key !== undefined && requestKeys.includes(key);
    const isNew = (task: Task) => !task.review.landed && !isLanding(task.status) && !isRepeat(task);
    const landedBefore = new Set(ids.filter((id) => tasks.get(id).review.landed && !isRepeat(tasks.get(id))));
    const isUnchecked = ({ id }: Task) => !call.check && named.includes(id);
    const fresh = () => ids.map((id) => tasks.get(id)).filter(isNew);
    for (const task of fresh()) assertLandable(task, isUnchecked(task));
    for (const { id, status } of fresh())
      if (status.state === 'done') await closing.restore(id, environment, undefined, signal);

    // The message describes the files as they are now.
    await Promise.all(fresh().map(({ id }) => workspaces.rescan(id).catch(() => undefined)));
    const joining = fresh();
    for (const task of joining) assertLandable(task, isUnchecked(task));
    const choicesFor = (task: Task): Choices => ({
      ...{ strategy, push, allowMarkers },
      message: named.includes(task.id) ? call.message : undefined,
      unchecked: (isUnchecked(task) && task.spec.check !== undefined) || undefined,
    });
    await Promise.all(joining.map((task) => evenIfDiskFull(this.#enqueue(task, choicesFor(task), false, key))));

    try {
      const results: LandingResult[] = [];
      for (const id of ids) results.push(await this.#resultOf(id, landedBefore.has(id), signal));
      return results;
    } catch (error) {
      // A window that reloads, or a command that is killed, has not changed its mind.
      if (wasCancelled(signal)) await Promise.all(joining.map(({ id }) => this.#withdraw(id)));
      throw error;
    }
  }

  #inOrder(named: readonly string[], withPredecessors: boolean): string[] {
    const { tasks } = this.parts;
    const all = named.flatMap((id) => [...unlandedPredecessors(tasks.get(id), tasks.find), tasks.get(id)]);
    const unasked = all.filter(({ id, status }) => !named.includes(id) && !isLanding(status));
    if (unasked.length > 0 && !withPredecessors) {
      const first = [...new Map(unasked.map(({ id, spec }) => [id, { id, title: spec.title }])).values()];
      const titles = first.map(({ id, title }) => `"${title}" (${id})`).join(', ');
      throw new DroverError('unlanded_predecessors', `This work builds on ${titles}, which must land first.`, {
        tasks: first,
      });
    }
    return [...new Set(all.map(({ id }) => id))];
  }

  #landsItself(task: Task): boolean {
    const { spec, status, review, shelf, workspace } = task;
    if (spec.land.when !== 'auto' || status.state !== 'review' || shelf || !hasUnlandedWork(task)) return false;
    if (runsElsewhereOf(workspace).length > 0 || pointingBackCaveat(workspace) || bulkyCaveat(workspace)) return false;
    if (reviewersHold(task) || !mayGoOnAlone(task)) return false;
    // After a refusal or a restore, only another turn of its agent or the user lands it.
    if (review.noAutoLandFor === review.work) return false;
    // Files that the user has edited since wait for the user.
    const committed = taskReposOf(workspace).every(({ row }) => row.saved?.files === row.saved?.head);
    if (spec.check ? !isAsCheckLeftIt(review) : !committed) return false;
    return unlandedPredecessors(task, this.parts.tasks.find).every((other) => isLanding(other.status));
  }

  #enqueue(task: Task, choices: Choices, auto: boolean, key?: string): Promise<Task> {
    const usual = this.preview(task);
    this.#lastOrder = Math.max(this.#lastOrder + 1, this.parts.clock.now());
    const landing: LandingRequest = {
      order: this.#lastOrder,
      strategy: choices.strategy ?? usual.strategy,
      message: choices.message ?? usual.message,
      usersMessage: (choices.message ?? usual.message).trim() !== usual.message.trim(),
      push: choices.push ?? usual.push,
      auto,
      allowMarkers: choices.allowMarkers,
      unchecked: choices.unchecked,
      failure: task.status.state === 'failed' ? task.status.detail : undefined,
    };
    return this.parts.ledger.commit(task.id, {
      key,
      status: { state: 'running', phase: 'landing' },
      task: { warning: undefined },
      review: { landing, ...(!auto && { returns: 0 }) },
    });
  }

  async #resultOf(id: string, landedBefore: boolean, signal: AbortSignal): Promise<LandingResult> {
    const { tasks, ledger, notifier, closing } = this.parts;
    while (tasks.get(id).review.landing) await notifier.next(id, signal);
    await evenIfDiskFull(ledger.save());
    const { review, spec } = tasks.get(id);
    if (review.landed) await evenIfDiskFull(closing.cleanUp(id));
    const told = review.lastLanding;
    const already = `"${spec.title}" is already on its base branch.`;
    if (landedBefore && told?.code === 'push_failed')
      return { ...told, detail: `${already} Its push failed then, and Drover does not try again: push it with git.` };
    if (told && (told.outcome === 'landed' || !review.landed)) return told;
    return { task: id, title: spec.title, outcome: 'landed', detail: already };
  }

  async #withdraw(id: string): Promise<void> {
    const { tasks, ledger, sessions, control } = this.parts;
    const { status, review } = tasks.get(id);
    if (!isLanding(status) || review.landing?.moves) return;
    await ledger.commit(id, { status: statusBeforeLanding(review) });
    if (sessions.of(id).some(({ kind, exit }) => kind === 'check' && !exit)) await control.stop(id);
  }
}

function assertLandable(task: Task, unchecked: boolean): void {
  const { spec, status, shelf } = task;
  if (shelf === 'removed')
    throw new DroverError('task_removed', `"${spec.title}" has been removed. Restore it, then land it.`);
  if (!mayGoOnAlone(task)) throw refusal('land', task, pickItFirst(task));
  if (spec.isolation === 'none')
    throw new DroverError(
      'in_place',
      `"${spec.title}" ran in your own folder, so there is nothing to land. Mark it done.`,
    );
  if (status.state === 'failed' && status.reason === 'check' && hasUnlandedWork(task)) {
    if (unchecked) return;
    throw refusal(
      'land',
      task,
      `Its check fails. Mend that, or land it without: \`drover land --no-check ${task.id}\`.`,
    );
  }
  if (status.state !== 'review' && !(status.state === 'done' && hasUnlandedWork(task)))
    throw refusal('land', task, 'Only a task in review, or one that was marked done with its work unlanded, can land.');
}
