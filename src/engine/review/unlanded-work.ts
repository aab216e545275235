import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import { hasUnlandedWork, isStale } from '../../core/review/lineage';
import type { Conflict } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import { taskReposOf, type Repo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import type { State } from '../state/state';
import type { Inventory } from '../workspace/inventory';
import { baseTip, type GitFor } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';
import { forecast, type BaseWork } from './forecast';
import { MergeCache, type Work } from './merge-cache';

/** A base branch as it stands in this pass, and the tasks that are to land on it. */
type Base = Omit<BaseWork, 'works'> & { readonly repo: string; readonly tasks: Task[] };

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'background' | 'logger'> {
  readonly gitFor: GitFor;
  readonly inventory: Inventory;
  readonly workspaces: Workspaces;
}

/** Keeps what is said of unlanded work true: its conflicts, whether it is stale, and whether it was merged elsewhere. */
export class UnlandedWork {
  readonly #cache = new MergeCache();
  /** By task: its files and whether it was in review, when it last caused a pass. */
  readonly #seen = new Map<string, string>();

  constructor(private readonly parts: Parts) {}

  refreshIfChanged(task: Task): void {
    const counts = this.parts.inventory.has(task.id) && isStillToLand(task);
    const now = counts ? `${task.review.tree ?? ''} ${String(task.status.state === 'review')}` : undefined;
    if (now === this.#seen.get(task.id)) return;
    if (now === undefined) this.#seen.delete(task.id);
    else this.#seen.set(task.id, now);
    this.parts.background.run(this.refresh());
  }

  /** Resolves after a pass that began after this call. Calls that come while one runs share the next. */
  readonly refresh = coalesce(() => this.#pass());

  async #pass(): Promise<void> {
    const { tasks, inventory } = this.parts;
    const cache = this.#cache;
    cache.nextPass();
    const bases = await this.#bases(inventory.tasks().filter(isStillToLand));
    const conflicts = new Map<string, Conflict[]>();
    for (const base of bases) {
      await this.#loggingFaults(async () => {
        const all = await Promise.all(base.tasks.map((task) => cache.work(base.git, task, base.repo, base.tip)));
        const works = all.flatMap((work) => (work?.files.length ? [work] : []));
        for (const [id, found] of await forecast(cache, { ...base, works }, tasks.find))
          conflicts.set(id, [...(conflicts.get(id) ?? []), ...found]);
      });
    }
    await Promise.all(inventory.tasks().map((task) => this.#publish(task, conflicts.get(task.id) ?? [])));

    for (const task of inventory.tasks().filter((each) => each.status.state === 'review' && hasUnlandedWork(each)))
      await this.#loggingFaults(() => this.#finishIfMerged(task, bases));
  }

  /** A repository that cannot be read, or has gone, must not stop the others from being looked at. */
  async #loggingFaults(job: () => Promise<void>): Promise<void> {
    const { logger } = this.parts;
    await job().catch((error: unknown) => logger.warn(`Could not look at unlanded work: ${messageOf(error)}`));
  }

  async #bases(tasks: readonly Task[]): Promise<Base[]> {
    const bases: Base[] = [];
    for (const task of tasks) {
      for (const { repo } of taskReposOf(task.workspace)) {
        const { path, baseBranch: branch } = repo;
        const known = bases.find((base) => isBaseOf(base, repo));
        if (known) known.tasks.push(task);
        if (known || branch === undefined) continue;
        await this.#loggingFaults(async () => {
          const git = (await this.parts.gitFor(task.id))(path);
          const tip = await baseTip(git, { repo });
          if (tip !== undefined) bases.push({ git, repo: path, branch, tip, tasks: [task] });
        });
      }
    }
    return bases;
  }

  async #publish(task: Task, conflicts: readonly Conflict[]): Promise<void> {
    const { tasks, ledger } = this.parts;
    const stale = task.status.state !== 'done' && isStale(task, tasks.find);
    if (stale === (task.review.stale ?? false) && isDeepStrictEqual(conflicts, task.review.conflicts ?? [])) return;
    await ledger.commit(task.id, { review: { conflicts, stale } });
  }

  async #finishIfMerged(task: Task, bases: readonly Base[]): Promise<void> {
    const { tasks, ledger, workspaces } = this.parts;
    const rows: Record<string, { landed: string }> = {};
    for (const { repo, row } of taskReposOf(task.workspace)) {
      if (row.landed !== undefined || (row.saved?.files ?? row.start) === row.start) continue;
      const base = bases.find((each) => isBaseOf(each, repo));
      const landed = base && (await this.#commitHolding(task, base));
      if (landed === undefined) return;
      rows[repo.path] = { landed };
    }
    // The user may have gone on editing since the checkpoint that was found merged.
    await workspaces.saveEdits(task.id);
    const now = tasks.get(task.id);
    if (now.review.tree !== task.review.tree || now.status.state !== 'review') return;
    await ledger.commit(task.id, {
      status: { state: 'done' },
      task: { warning: undefined },
      rows,
      review: { landed: true, conflicts: [] },
      notes: [{ kind: 'decision', text: 'All of its changes were found on its base branch, so it is done.' }],
    });
  }

  async #commitHolding(task: Task, { git, repo, branch, tip }: Base): Promise<string | undefined> {
    const work = await this.#cache.work(git, task, repo, tip);
    if (!work) return undefined;
    const here = await findMerged(this.#cache, git, work, tip);
    if (here !== undefined) return here;
    const fetched = await this.#cache.forThisPass(['fetched', repo, branch], () => fetchedTip(git, branch));
    return fetched === undefined ? undefined : findMerged(this.#cache, git, work, fetched);
  }
}

const isStillToLand = (task: Task): boolean =>
  hasUnlandedWork(task) && !['done', 'cancelled'].includes(task.status.state);

const isBaseOf = (base: Base, repo: Repo): boolean => base.repo === repo.path && base.branch === repo.baseBranch;

/** Where the remote's branch was when the user last fetched. Drover does not fetch to find out. */
async function fetchedTip(git: Checkout, branch: string): Promise<string | undefined> {
  const upstream = await git.upstream(branch);
  return upstream && git.resolve(`refs/remotes/${upstream.remote}/${upstream.branch}`);
}

/** How far back to look for a squashed copy whose lines have been changed again since. */
const MAX_COMMITS_SEARCHED = 20;

/** The commit of `tip`'s history that holds all of the work, whether it was merged, rebased or squashed. */
function findMerged(cache: MergeCache, git: Checkout, work: Work, tip: string): Promise<string | undefined> {
  const holds = async (commit: string) => {
    const { tree, conflicts } = await cache.apply(git, work, commit);
    if (conflicts.length > 0) return 'conflict';
    const [result, own] = await Promise.all([git.treeOf(tree), git.treeOf(commit)]);
    return result === own;
  };
  if (tip === work.taskRepo.row.start) return Promise.resolve(undefined);

  return cache.remember(['merged', work.from, work.to, tip], async () => {
    const now = await holds(tip);
    if (now !== 'conflict') return now ? tip : undefined;
    for (const commit of await git.commitsTouching(work.taskRepo.row.start, tip, work.paths, MAX_COMMITS_SEARCHED))
      if ((await holds(commit)) === true) return commit;
    return undefined;
  });
}
