import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import { hasUnlandedWork, isStale } from '../../core/review/lineage';
import type { Conflict } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import { taskReposOf, type Repo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import type { Workspaces } from '../workspace/contract';
import type { Records } from '../workspace/inventory';
import { baseTip } from '../workspace/own-work';
import { forecast, type Field } from './forecast';
import { Trials } from './merge-cache';
import { findMerged } from './merged-elsewhere';

/** Git and the commit of a base, looked up once a pass. */
type Base = Omit<Field, 'works'> & { readonly repo: string; readonly tasks: Task[] };

/** Keeps what is said of unlanded work true: its conflicts, whether it is stale, and whether it was merged elsewhere. */
export class Lookout {
  readonly #trials = new Trials();
  /** By task: what the latest pass was asked for on account of. */
  readonly #seen = new Map<string, string>();

  constructor(
    private readonly records: Records,
    private readonly workspaces: Workspaces,
    private readonly logger: Logger,
  ) {}

  /** Looks again if the task's files, or whether they are still to land, have changed. */
  notice(task: Task): void {
    const contends = this.records.isLive(task.id) && isContender(task);
    const now = contends ? `${task.review.tree ?? ''} ${String(task.status.state === 'review')}` : undefined;
    if (now === this.#seen.get(task.id)) return;
    if (now === undefined) this.#seen.delete(task.id);
    else this.#seen.set(task.id, now);
    this.records.ledger.background(this.look());
  }

  /** Resolves after a pass that began after this call. Calls that come while one runs share the next. */
  readonly look = coalesce(() => this.#pass());

  async #pass(): Promise<void> {
    const [records, trials] = [this.records, this.#trials];
    trials.nextPass();
    const bases = await this.#bases(records.live().filter(isContender));
    const conflicts = new Map<string, Conflict[]>();
    for (const base of bases) {
      await this.#sparing(async () => {
        const works = await Promise.all(base.tasks.map((task) => trials.work(base.git, task, base.repo, base.tip)));
        const field = { ...base, works: works.flatMap((work) => (work?.files.length ? [work] : [])) };
        for (const [id, found] of await forecast(trials, field, records.lookUp))
          conflicts.set(id, [...(conflicts.get(id) ?? []), ...found]);
      });
    }
    await Promise.all(records.live().map((task) => this.#publish(task, conflicts.get(task.id) ?? [])));

    for (const task of records.live().filter((each) => each.status.state === 'review' && hasUnlandedWork(each)))
      await this.#sparing(() => this.#settleIfMerged(task, bases));
  }

  /** A repository that cannot be read, or has gone, must not stop the others from being looked at. */
  async #sparing(job: () => Promise<void>): Promise<void> {
    await job().catch((error: unknown) => this.logger.warn(`Could not look at unlanded work: ${messageOf(error)}`));
  }

  async #bases(tasks: readonly Task[]): Promise<Base[]> {
    const bases: Base[] = [];
    for (const task of tasks) {
      for (const taskRepo of taskReposOf(task.workspace)) {
        const { path: repo, baseBranch: branch } = taskRepo.repo;
        const known = bases.find((base) => isBaseOf(base, taskRepo.repo));
        if (known) known.tasks.push(task);
        if (known || branch === undefined) continue;
        await this.#sparing(async () => {
          const git = (await this.records.gitFor(task.id))(repo);
          const tip = await baseTip(git, taskRepo);
          if (tip !== undefined) bases.push({ git, repo, branch, tip, tasks: [task] });
        });
      }
    }
    return bases;
  }

  async #publish(task: Task, conflicts: readonly Conflict[]): Promise<void> {
    const stale = task.status.state !== 'done' && isStale(task, this.records.lookUp);
    if (stale === (task.review.stale ?? false) && isDeepStrictEqual(conflicts, task.review.conflicts ?? [])) return;
    await this.records.amend(task.id, { review: { conflicts, stale } });
  }

  async #settleIfMerged(task: Task, bases: readonly Base[]): Promise<void> {
    const rows: Record<string, { landed: string }> = {};
    for (const { repo, row } of taskReposOf(task.workspace)) {
      if (row.landed !== undefined || (row.saved?.files ?? row.start) === row.start) continue;
      const base = bases.find((each) => isBaseOf(each, repo));
      const landed = base && (await this.#holderOf(task, base));
      if (landed === undefined) return;
      rows[repo.path] = { landed };
    }
    // The user may have gone on editing since the checkpoint that was found merged.
    const tree = await this.workspaces.checkpoint(task.id, 'Your edits');
    if (tree !== task.review.tree || this.records.ledger.task(task.id).status.state !== 'review') return;
    await this.records.amend(task.id, {
      status: { state: 'done' },
      task: { warning: undefined },
      rows,
      review: { landed: true, conflicts: [] },
      notes: [{ kind: 'decision', text: 'All of its changes were found on its base branch, so it is done.' }],
    });
  }

  async #holderOf(task: Task, { git, repo, branch, tip }: Base): Promise<string | undefined> {
    const work = await this.#trials.work(git, task, repo, tip);
    if (!work) return undefined;
    const here = await findMerged(this.#trials, git, work, tip);
    if (here !== undefined) return here;
    const fetched = await this.#trials.fresh(['fetched', repo, branch], () => fetchedTip(git, branch));
    return fetched === undefined ? undefined : findMerged(this.#trials, git, work, fetched);
  }
}

const isContender = (task: Task): boolean =>
  hasUnlandedWork(task) && !['done', 'cancelled'].includes(task.status.state);

const isBaseOf = (base: Base, repo: Repo): boolean => base.repo === repo.path && base.branch === repo.baseBranch;

/** Where the remote's branch was when the user last fetched. Drover does not fetch to find out. */
async function fetchedTip(git: Checkout, branch: string): Promise<string | undefined> {
  const upstream = await git.upstream(branch);
  return upstream && git.resolve(`refs/remotes/${upstream.remote}/${upstream.branch}`);
}
