import { DroverError, messageOf } from '../../base/errors';
import { shared } from '../../base/lanes';
import { oneLine } from '../../base/text';
import { pullRequestsOf } from '../../core/forge/concerns';
import { awaitsChoice, candidatesOf, pickedAmong } from '../../core/opinions/family';
import { automaticPick } from '../../core/opinions/ranking';
import { isLanding, refusal } from '../../core/task/lifecycle';
import type { Task } from '../../core/task/task';
import type { Change } from '../state/change';
import type { State } from '../state/state';
import type { Closing } from './closing';

type Choice = NonNullable<Task['candidate']>['choice'];

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'background'> {
  readonly closing: Closing;
}

/** Choosing among candidates. Only the pick is stored at once: the others are discarded because of it, by any engine. */
export class Candidates {
  readonly #dropping = new Map<string, Promise<void>>();

  constructor(private readonly parts: Parts) {}

  /** Makes the pick that `land: auto` or `pr` now can, and discards those that a pick has left over. */
  update(task: Task): void {
    const { tasks, background } = this.parts;
    if (!task.candidate) return;
    const isOpen = awaitsChoice(task) && !pickedAmong(task, tasks.find);
    const best = isOpen ? automaticPick(candidatesOf(task, tasks.find)) : undefined;
    const why = best?.task.spec.pr ? '"pr"' : '"land: auto"';
    if (best)
      background.run(
        this.#choose(best.task, `Picked it, since it has ${why} and is the best that passed. ${best.reason}`),
      );
    background.run(this.#dropOthers(task));
  }

  /** Resolves once the others have been discarded. */
  async pick(id: string, key: string | undefined): Promise<void> {
    const { tasks } = this.parts;
    const task = tasks.get(id);
    if (!task.candidate) throw refusal('pick', task, 'It is not one of several candidates.');
    const earlier = pickedAmong(task, tasks.find);
    if (earlier?.id !== id) {
      if (earlier) this.#assertReplaceable(earlier);
      if (earlier && (task.shelf === 'removed' || task.candidate.choice !== 'dropped'))
        throw new DroverError(
          'wrong_state',
          `${earlier.id} has been picked already. To pick ${id} instead, restore it first.`,
        );
      if (task.shelf === 'removed') throw refusal('pick', task, 'Restore it first.');
      if (task.status.state !== 'review' && task.status.state !== 'done')
        throw refusal('pick', task, 'Only a candidate that has reached review can be picked.');
      const replaced = earlier && this.#mark(earlier, 'dropping');
      await Promise.all([replaced, this.#choose(task, 'You picked it', key)]);
    }
    await this.#dropOthers(task);
  }

  #assertReplaceable(picked: Task): void {
    const follower = this.parts.tasks
      .query({})
      .find(
        ({ after, shelf, workspace }) =>
          after.includes(picked.id) && shelf !== 'removed' && workspace.inventory.length > 0,
      );
    const reasons = [
      (picked.review.landed ?? isLanding(picked.status)) && 'has gone on to land',
      pullRequestsOf(picked).length > 0 && 'has a pull request',
      follower && `"${oneLine(follower.spec.title)}" has started from it`,
    ];
    const why = reasons.find((each) => typeof each === 'string');
    if (why)
      throw new DroverError('wrong_state', `${picked.id} has been picked already, and ${why}, so that choice stands.`);
  }

  /** Followers are pointed at it first. If a crash comes between, they only go on waiting. */
  async #choose(task: Task, text: string, key?: string): Promise<void> {
    const { tasks, ledger } = this.parts;
    const isCandidate = (id: string) => !!task.candidate?.of.includes(id);
    const followers = tasks
      .query({ states: ['draft', 'queued', 'failed', 'cancelled'] })
      .filter(({ after, workspace }) => after.some(isCandidate) && workspace.inventory.length === 0);
    const pointing = followers.map(({ id, after }) =>
      ledger.commit(id, { task: { after: [...new Set(after.map((each) => (isCandidate(each) ? task.id : each)))] } }),
    );
    await Promise.all([...pointing, this.#mark(task, 'picked', { key, notes: [{ kind: 'decision', text }] })]);
  }

  async #dropOthers(task: Task): Promise<void> {
    const { tasks, background } = this.parts;
    const picked = pickedAmong(task, tasks.find);
    const left = candidatesOf(task, tasks.find).filter(
      (each) => (picked && awaitsChoice(each)) || each.candidate?.choice === 'dropping',
    );
    await Promise.all(left.map(({ id }) => shared(this.#dropping, id, () => background.beforeClosing(this.#drop(id)))));
  }

  async #drop(id: string): Promise<void> {
    const { tasks, closing } = this.parts;
    await this.#mark(tasks.get(id), 'dropping');
    // One that the user has marked done was meant to be kept.
    const removal = tasks.get(id).status.state === 'done' ? Promise.resolve() : closing.remove(id, true, undefined);
    const warning = await removal.then(() => undefined, messageOf);
    const notes = [
      { kind: warning ? 'warning' : 'decision', text: warning ?? 'Another candidate was picked' },
    ] as const;
    await this.#mark(tasks.get(id), 'dropped', { task: { warning }, notes });
  }

  #mark({ id, candidate }: Task, choice: Choice, also: Change = {}): Promise<Task> {
    return this.parts.ledger.commit(id, {
      ...also,
      task: { ...also.task, candidate: candidate && { ...candidate, choice } },
    });
  }
}
