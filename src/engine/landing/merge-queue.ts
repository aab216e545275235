import { DroverError, messageOf } from '../../base/errors';
import { Scope } from '../../base/scope';
import { nameFiles } from '../../base/text';
import { pathsOf, type LandingResult } from '../../core/review/review';
import { usesAgent } from '../../core/scheduling/occupancy';
import { isLanding } from '../../core/task/lifecycle';
import { isInteractive, type Task } from '../../core/task/task';
import { mainWorktreeOf, taskReposOf } from '../../core/workspace/workspace';
import type { Closing } from '../review/closing';
import type { Control } from '../run/control';
import { derivedId } from '../state/ids';
import type { State } from '../state/state';
import { Batch, batchKey, type BatchParts, type Ending } from './batch';
import { Landing, type LandingParts } from './landing';
import { LandingTask, type Landed } from './landing-task';
import { statusBeforeLanding, type Setback } from './setback';

/** Past this, `land: auto` and an agent that cannot mend the fault would pass the task back and forth all night. */
const MAX_AUTO_RETURNS = 3;

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'background'> {
  readonly control: Control;
  readonly closing: Closing;
  readonly landing: LandingParts & BatchParts;
}

const orderOf = ({ review }: Task): number => review.landing?.order ?? 0;

/** For each repository, lands the task that has waited longest, together with all that can share its check. */
export class MergeQueue {
  readonly #underWay = new Map<string, { order: number; repos: readonly string[]; scope: Scope }>();

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  /** Starts the landing of a task that has joined the queue, and stops that of one that has left it. */
  update(task: Task): void {
    const current = this.#underWay.get(task.id);
    if (current) {
      if (!isLanding(task.status) || orderOf(task) !== current.order) current.scope.end();
    } else if (isLanding(task.status)) this.#advance();
    else if (task.review.landing) this.parts.background.run(this.#settleWithdrawn(task));
  }

  /** A checkout that the last engine could not put back gets another try. A landing under way sees to its own. */
  settleMoves(tasks: readonly Task[]): void {
    const { background, landing } = this.parts;
    for (const { id, workspace, review } of tasks) {
      if (review.landing || review.lastLanding?.code !== 'checkout_busy') continue;
      const settling = landing
        .gitFor(id)
        .then((at) => Promise.all(workspace.repos.map(({ path }) => at(path).settleMove())));
      // If it fails again, the next landing says why.
      void background.beforeClosing(settling).catch(() => undefined);
    }
  }

  #advance(): void {
    const { background } = this.parts;
    const claimed = new Set([...this.#underWay.values()].flatMap(({ repos }) => repos));
    for (const task of this.#waiting()) {
      const repos = task.workspace.repos.map(({ path }) => path);
      if (!repos.some((repo) => claimed.has(repo))) background.run(this.#run(task, repos));
      for (const repo of repos) claimed.add(repo);
    }
  }

  #waiting(): Task[] {
    const waiting = this.parts.tasks.active().filter(({ id, status }) => isLanding(status) && !this.#underWay.has(id));
    return waiting.sort((one, other) => orderOf(one) - orderOf(other));
  }

  async #run(first: Task, repos: readonly string[]): Promise<void> {
    const { tasks } = this.parts;
    const scope = new Scope(this.signal);
    const taken = new Map<string, number>();
    const take = (task: Task) => {
      taken.set(task.id, orderOf(task));
      this.#underWay.set(task.id, { order: orderOf(task), repos, scope });
    };
    try {
      take(first);
      const endings = await this.#land(first, take, scope.signal).catch(
        (error: unknown) => new Map<string, Ending>(scope.signal.aborted ? [] : [[first.id, { error }]]),
      );
      for (const [id, ending] of endings) {
        const isWithdrawn = !isLanding(tasks.get(id).status) || orderOf(tasks.get(id)) !== taken.get(id);
        if ('landed' in ending || !(isWithdrawn || this.signal.aborted)) await this.#end(id, ending);
      }
    } finally {
      scope.end();
      for (const id of taken.keys()) this.#underWay.delete(id);
      if (!this.signal.aborted) {
        for (const id of taken.keys()) this.update(tasks.get(id));
        this.#advance();
      }
    }
  }

  async #land(first: Task, take: (task: Task) => void, signal: AbortSignal): Promise<ReadonlyMap<string, Ending>> {
    const { tasks, landing: parts } = this.parts;
    const waiting = this.#waiting();
    const keys = await Promise.all([first, ...waiting].map((task) => batchKey(task, parts.environments)));
    const others = waiting
      .filter((_, index) => keys[0] !== undefined && keys[index + 1] === keys[0])
      .filter((task) => isLanding(tasks.get(task.id).status) && orderOf(tasks.get(task.id)) === orderOf(task));
    others.forEach(take);
    const open = ({ id }: Task) => LandingTask.open(parts, id, signal);
    if (others.length > 0) return new Batch(parts, await Promise.all([first, ...others].map(open)), signal).run();
    return new Map([[first.id, await new Landing(parts, await open(first), signal).run()]]);
  }

  async #end(id: string, ending: Ending): Promise<void> {
    if ('error' in ending) return this.#refuse(id, ending.error);
    try {
      await ('landed' in ending
        ? this.parts.background.beforeClosing(this.#finish(id, ending))
        : this.#giveBack(id, ending));
    } catch (error) {
      if (!this.signal.aborted) await this.#refuse(id, error);
    }
  }

  async #finish(id: string, { reading, pushFault }: Landed): Promise<void> {
    const { tasks, ledger, closing } = this.parts;
    // Before it is done, so that whoever waits for that, and then exits, leaves no worktree behind.
    await closing.releaseUnlessUsed(id);
    const task = tasks.get(id);
    const commits = taskReposOf(task.workspace).flatMap(({ repo, row }) =>
      row.landed === undefined ? [] : [{ repo: repo.path, branch: repo.baseBranch ?? '', commit: row.landed }],
    );
    const where = commits.map(({ branch, commit }) => `${branch} as ${commit.slice(0, 8)}`).join(' and on ');
    const pushed = pushFault ? `, but ${pushFault.message}` : task.review.landing?.push ? ', and pushed it.' : '.';
    const { unchecked } = task.review.landing ?? {};
    const how = unchecked ? ' without its check' : '';
    const detail = `Landed "${task.spec.title}"${how} on ${where}${pushed}${await this.#leftOut(task, reading?.tree)}`;
    await ledger.commit(id, {
      status: { state: 'done' },
      task: pushFault && { warning: detail },
      review: {
        ...settled(task, { outcome: 'landed', detail, code: pushFault?.code }),
        ...reading,
        landed: true,
        landedUnchecked: unchecked,
        conflicts: [],
        stale: false,
      },
      events: [{ type: 'task.landed', commits, unchecked }],
      notes: [{ kind: pushFault ? 'warning' : 'decision', text: detail }],
    });
  }

  /** Files written during a landing are the check's litter or the user's work, and only the user can say which. */
  async #leftOut(task: Task, landed: string | undefined): Promise<string> {
    const { checkpoints } = this.parts.landing;
    const changes = await checkpoints.changesBetween(task, landed ?? '', task.review.tree ?? '').catch(() => []);
    if (landed === undefined || changes.length === 0) return '';
    return ` Written meanwhile, and not landed: ${nameFiles(pathsOf(changes))}. Restoring the task brings that back.`;
  }

  async #giveBack(id: string, { code, cause, advice, instructions, conflicted }: Setback): Promise<void> {
    const { tasks, ledger, control } = this.parts;
    const task = tasks.get(id);
    const { landing, returns = 0, checkpoints } = task.review;
    const hasAgent = usesAgent(task) || isInteractive(task);
    if (!hasAgent || instructions === undefined || (landing?.auto && returns >= MAX_AUTO_RETURNS)) {
      await ledger.commit(id, { review: { conflicted } });
      const { worktree = '' } = mainWorktreeOf(task.workspace);
      const output =
        code === 'check_failed' && !landing?.breaks?.failure ? ` \`drover logs ${id}\` has the check's output.` : '';
      throw new DroverError(code, `${cause}. ${advice} The worktree is ${worktree}.${output}`);
    }
    const detail = `"${task.spec.title}" went back to its agent: ${cause}.${partlyLanded(task)}`;
    await control.sendBack(id, instructions, {
      review: {
        ...settled(task, { outcome: 'returned', detail, code }),
        returns: returns + 1,
        returnedWith: derivedId([instructions]),
        reviewed: checkpoints,
        conflicted,
      },
      notes: [{ kind: 'decision', text: detail }],
    });
  }

  async #refuse(id: string, error: unknown): Promise<void> {
    const { tasks, ledger } = this.parts;
    const task = tasks.get(id);
    if (!isLanding(task.status)) return;
    const detail = `Cannot land "${task.spec.title}": ${messageOf(error)}${partlyLanded(task)}`;
    const code = error instanceof DroverError ? error.code : 'landing_failed';
    await ledger.commit(id, {
      status: statusBeforeLanding(task.review),
      task: { warning: detail },
      review: { ...settled(task, { outcome: 'refused', detail, code }), noAutoLandFor: task.review.work },
      notes: [{ kind: 'warning', text: detail, detail }],
    });
  }

  async #settleWithdrawn(task: Task): Promise<void> {
    const detail = `"${task.spec.title}" was taken out of the merge queue.${partlyLanded(task)}`;
    await this.parts.ledger.commit(task.id, {
      task: partlyLanded(task) ? { warning: detail } : undefined,
      review: { ...settled(task, { outcome: 'refused', detail, code: 'withdrawn' }), noAutoLandFor: task.review.work },
    });
  }
}

/** The bases of several repositories cannot move as one. */
function partlyLanded({ workspace }: Task): string {
  const paths = taskReposOf(workspace).flatMap(({ repo, row }) => (row.landed === undefined ? [] : [repo.path]));
  return paths.length === 0 ? '' : ` Its work in ${paths.join(' and ')} has already landed.`;
}

const settled = ({ id, spec }: Task, result: Omit<LandingResult, 'task' | 'title'>) => ({
  landing: undefined,
  lastLanding: { task: id, title: spec.title, ...result },
});
