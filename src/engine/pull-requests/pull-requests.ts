import type { Environment } from '../../base/environment';
import { DroverError, messageOf } from '../../base/errors';
import { coalesce, Lanes } from '../../base/lanes';
import { oneLine } from '../../base/text';
import { HOUR_MS } from '../../base/time';
import { isMerged, isOpen, pullRequestsOf, type OwnPullRequest } from '../../core/forge/concerns';
import { headsOf, nextStep, unmergedPredecessors, type NextStep } from '../../core/forge/decisions';
import { isBudgetSpent, mayGoOnAlone, pickItFirst } from '../../core/opinions/family';
import { isWatched } from '../../core/forge/views';
import { hasUnlandedWork } from '../../core/review/lineage';
import { refusal, UNTIL_IT_ENDS } from '../../core/task/lifecycle';
import { descriptionOf, isActive, type Task } from '../../core/task/task';
import { Alarm } from '../state/alarm';
import { merged } from '../state/change';
import type { State } from '../state/state';
import type { Workspaces } from '../workspace/workspaces';
import { troubleIn, type Caller } from './access';
import { notice, openConcerns, withPublishing } from './changes';
import type { Finishing } from './finishing';
import type { Merges } from './merges';
import type { Choices, Publisher } from './publisher';
import type { Rounds } from './rounds';
import type { Watcher } from './watcher';

interface Parts extends Pick<
  State,
  'clock' | 'tasks' | 'values' | 'ledger' | 'background' | 'environments' | 'settings'
> {
  readonly workspaces: Workspaces;
  readonly watcher: Watcher;
  readonly merges: Merges;
  readonly publisher: Publisher;
  readonly rounds: Rounds;
  readonly finishing: Finishing;
  readonly isDispatching: () => boolean;
}

interface Request extends Choices {
  readonly wait: boolean;
  readonly environment: Environment;
}

/** What this engine knows of a task that has a pull request, or is to have one. */
interface Tended {
  readonly run: () => Promise<void>;
  readonly alarm: Alarm;
  /** The heads on the forge that git has been asked about, each with what had been pushed by then. */
  readonly fetched: Set<string>;
  /** The step that failed last, and when it is tried again. */
  retry?: { readonly step: string; readonly failures: number; readonly atMs: number };
}

const fetchKey = ({ pr, row }: OwnPullRequest) => `${pr.status?.head ?? ''} ${row.published?.last?.commit ?? ''}`;

/** Takes tasks to and through their pull requests, one step at a time for each. No fault here fails a task. */
export class PullRequests {
  readonly #tended = new Map<string, Tended>();
  readonly #lanes = new Lanes();

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  update(task: Task): void {
    const { ledger, background, watcher, rounds } = this.parts;
    const { id, spec, status, review } = task;
    const own = pullRequestsOf(task);
    const isConcerned = own.length > 0 || (spec.pr ?? review.publishing) !== undefined;
    // A follower may have been waiting for this.
    if (review.landed || task.shelf === 'removed' || own.some(isMerged)) this.#considerAll();
    if (!isConcerned) return;
    watcher.update(task);
    const change = status.state === 'review' ? undefined : (rounds.withdrawal(id) ?? rounds.accountChange(task));
    if (change) background.run(ledger.commit(id, change));
    if (isWatched(task)) return this.#consider(id);
    this.#tended.get(id)?.alarm.set(undefined);
    this.#tended.delete(id);
  }

  /** After a change to the settings, or to who dispatches. */
  updateAll(): void {
    this.parts.watcher.plan();
    this.#considerAll();
  }

  /** Opens one for each repository that the task changed, or pushes to those that are open. */
  create({ id }: Task, { wait, environment, ...choices }: Request, signal: AbortSignal) {
    const { tasks, ledger, workspaces, merges, publisher } = this.parts;
    const caller = { environment, signal };
    const assertStopped = () => {
      if (isActive(tasks.get(id))) throw refusal('make a pull request of', tasks.get(id), UNTIL_IT_ENDS);
      if (!mayGoOnAlone(tasks.get(id)))
        throw refusal('make a pull request of', tasks.get(id), pickItFirst(tasks.get(id)));
    };
    assertStopped();
    return this.#lanes.run(id, async () => {
      await this.#catchUp(id, caller).catch(() => signal.throwIfAborted());
      const all = pullRequestsOf(tasks.get(id));
      if (tasks.get(id).review.landed && all.length > 0)
        return all.map(({ repo, pr }) => ({ repo: repo.path, url: pr.url }));
      if (tasks.get(id).review.publishing?.merge) await merges.resume(id, caller);
      assertStopped();
      await workspaces.saveEdits(id);
      const { spec, workspace } = tasks.get(id);
      const { title = descriptionOf(tasks.get(id))?.subject ?? spec.title } = choices;
      if (workspace.inventory.some(({ status }) => status === 'ready'))
        await workspaces.commit(id, title, signal, { withBulky: true });
      const task = tasks.get(id);
      if (!hasUnlandedWork(task) && !all.some(isOpen))
        throw new DroverError('nothing_to_land', `"${spec.title}" has no commits to make a pull request of.`);

      const isOnItsWay = (earlier: Task) =>
        isWatched(earlier) &&
        (pullRequestsOf(earlier).some(isOpen) || !!(earlier.spec.pr ?? earlier.review.publishing?.wish));
      const mayWait = wait && task.status.state === 'review' && !all.some(isOpen);
      const earlier = mayWait ? unmergedPredecessors(task, tasks.find).findLast(isOnItsWay) : undefined;
      if (!earlier) return publisher.publish(id, choices, caller);
      const text = `Its pull request will open when that of "${oneLine(earlier.spec.title)}" has merged`;
      const wishing = withPublishing(task, { wish: { ...choices, heads: headsOf(task) } });
      await ledger.commit(id, { ...wishing, notes: [{ kind: 'decision', text }] });
      return [];
    });
  }

  /** Begins a round because the user asks, whatever the limit on rounds. */
  address({ id }: Task, caller: Required<Caller>, key: string | undefined): Promise<void> {
    const { tasks, workspaces, rounds } = this.parts;
    return this.#lanes.run(id, async () => {
      await this.#catchUp(id, caller);
      await workspaces.saveEdits(id);
      const task = tasks.get(id);
      if (!['review', 'failed'].includes(task.status.state) || task.shelf === 'removed')
        throw refusal('send feedback to', task, 'Only a task that is in review or has failed takes it.');
      if (openConcerns(this.parts, task).length === 0)
        throw new DroverError('nothing_to_request', `"${task.spec.title}" has no feedback that its agent lacks.`);
      if (isBudgetSpent(task, tasks.find))
        throw new DroverError('budget_spent', `Cannot send feedback to "${task.spec.title}": its budget is spent.`);
      await rounds.begin(id, caller, key);
    });
  }

  /** Before acting for the user. Their login is the one that works now, so it is kept for later. */
  async #catchUp(id: string, caller: Required<Caller>): Promise<void> {
    const { tasks, environments, watcher, finishing } = this.parts;
    await environments.keepForForge(id, caller.environment);
    const tended = this.#tended.get(id);
    if (tended) tended.retry = undefined;
    await watcher.lookAt(tasks.get(id), caller);
    const task = tasks.get(id);
    const isUnsettled = pullRequestsOf(task).some((own) => isMerged(own) && !own.pr.settled);
    if (isUnsettled && isWatched(task) && !isActive(task)) await finishing.settle(id, caller);
  }

  #considerAll(): void {
    for (const id of this.#tended.keys()) this.#consider(id);
  }

  #consider(id: string): void {
    const { clock, background, isDispatching } = this.parts;
    const tended: Tended = this.#tended.get(id) ?? {
      run: coalesce(() => this.#lanes.run(id, () => this.#tend(id, tended))),
      alarm: new Alarm(clock, () => this.#consider(id), this.signal),
      fetched: new Set(),
    };
    this.#tended.set(id, tended);
    if (isDispatching()) background.run(tended.run());
  }

  /** Takes one step. That is a change to the task, after which it is considered again. */
  async #tend(id: string, tended: Tended): Promise<void> {
    const { clock, tasks, ledger, workspaces, isDispatching } = this.parts;
    if (this.signal.aborted || !isDispatching() || ledger.saveFault) return;
    const nameOf = ({ kind }: NextStep) => `${kind} ${headsOf(tasks.get(id))}`;
    let step = this.#next(id, tended);
    if (step && tended.retry?.step === nameOf(step) && clock.now() < tended.retry.atMs) return;
    try {
      // The user may have edited the files since they were last read. In the middle of a merge they are git's.
      if (step && !tasks.get(id).review.publishing?.merge) await workspaces.rescan(id);
      step &&= this.#next(id, tended);
      if (step) await this.#take(id, step, tended);
    } catch (error) {
      this.signal.throwIfAborted();
      return this.#failed(id, tended, step ? nameOf(step) : '', error);
    }
    tended.retry = undefined;
    if (tasks.get(id).review.publishing?.problem !== undefined)
      await ledger.commit(id, withPublishing(tasks.get(id), { problem: undefined }));
    if (step) this.#consider(id);
  }

  #next(id: string, { fetched }: Tended): NextStep | undefined {
    const { tasks, watcher, rounds } = this.parts;
    const task = tasks.get(id);
    const isInReview = task.status.state === 'review';
    return nextStep({
      task,
      lookUp: tasks.find,
      concerns: isInReview ? openConcerns(this.parts, task) : [],
      asked: isInReview ? rounds.askedOf(task) : 'no',
      isFresh: watcher.isFresh,
      wasFetched: (own) => fetched.has(fetchKey(own)),
      mayPost: rounds.mayPost,
    });
  }

  async #take(id: string, step: NextStep, { fetched }: Tended): Promise<unknown> {
    const { tasks, ledger, background, merges, publisher, rounds, finishing } = this.parts;
    const caller = { signal: this.signal };
    switch (step.kind) {
      case 'settle':
        return finishing.settle(id, caller);
      case 'resumeMerge':
        return merges.resume(id, caller);
      case 'takeIn':
        return (await merges.takeIn(id, step.own.repo.path, caller)) === 'nothing' && fetched.add(fetchKey(step.own));
      case 'catchUp':
        return merges.catchUp(id, step.repo, caller);
      case 'publish':
        return background.beforeClosing(publisher.publish(id, tasks.get(id).review.publishing?.wish, caller));
      case 'endRound':
        return rounds.end(id);
      case 'reply':
        return background.beforeClosing(rounds.post(id, step.own, step.reply, caller));
      case 'autoMerge':
        return finishing.autoMerge(id, step.own, caller);
      case 'round':
        return rounds.begin(id, caller);
      case 'ask':
        return rounds.ask(id);
      case 'withdraw':
        return ledger.commit(id, rounds.withdrawal(id) ?? {});
    }
  }

  async #failed(id: string, tended: Tended, step: string, error: unknown): Promise<void> {
    const { clock, tasks, ledger, background, environments, settings } = this.parts;
    if (!(error instanceof DroverError)) background.logFault(error);
    const { trouble, untilMs } = troubleIn(error);
    const failures = tended.retry?.step === step ? tended.retry.failures + 1 : 0;
    const atMs = untilMs ?? clock.now() + Math.min(HOUR_MS, settings().pullRequestSeconds * 1000 * 2 ** failures);
    tended.retry = { step, failures, atMs };
    tended.alarm.set(atMs);

    const task = tasks.get(id);
    const problem = environments.mask(id, messageOf(error));
    const before = task.review.publishing?.problem;
    if (problem === before) return;
    const tells = before === undefined && trouble !== 'limit' && trouble !== 'offline';
    const told = tells ? notice(problem) : { notes: [{ kind: 'warning', text: problem, detail: problem } as const] };
    await ledger.commit(id, merged(withPublishing(task, { problem }), told));
  }
}
