import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import { hasUnlandedWork, isStale, unlandedPredecessors } from '../../core/review/lineage';
import { pathsOf, type Conflict } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import { taskReposOf, type Repo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import { Alarm } from '../state/alarm';
import { derivedId } from '../state/ids';
import type { State } from '../state/state';
import type { Inventory } from '../workspace/inventory';
import { baseTip, type GitFor } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';
import { findingsOf, questionsOf, tasksOf, type BaseWork, type Question } from './forecast';
import { MergeCache, SavedAnswers, type Work } from './merge-cache';

/** A command may be the host for only a few seconds, and the next goes on from what it saved. */
const SAVE_EVERY_MS = 1000;
/** A pass reads and may rewrite every pair's conflict, so after a large one the next waits, unless a client asks for it. */
const REST_PER_QUESTION_MS = 5;
const QUESTIONS_WITH_NO_REST = 200;
/** Each keeps a core busy. */
const MERGES_AT_ONCE = 2;

/** A base branch as it stands in this pass, and the tasks that are to land on it. */
type Base = Omit<BaseWork, 'works'> & { readonly repo: string; readonly tasks: Task[] };

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'ledger' | 'background' | 'logger'> {
  readonly gitFor: GitFor;
  readonly inventory: Inventory;
  readonly workspaces: Workspaces;
}

/** Keeps what is said of unlanded work true: its conflicts, whether it is stale, and whether it was merged elsewhere. */
export class UnlandedWork {
  readonly #cache = new MergeCache();
  readonly #answers: SavedAnswers;
  readonly #afterRest: Alarm;
  #restsUntilMs = 0;
  /** What the latest pass asks, and by task the fingerprint that it asks about. */
  #asked: { questions: readonly Question[]; trees: ReadonlyMap<string, string | undefined> } | undefined;
  /** By task: its files and whether it was in review, when it last caused a pass. */
  readonly #seen = new Map<string, string>();

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {
    this.#answers = new SavedAnswers(parts);
    this.#afterRest = new Alarm(parts.clock, () => parts.background.run(this.refresh()), signal);
  }

  refreshIfChanged(task: Task): void {
    const counts = this.parts.inventory.has(task.id) && isStillToLand(task);
    const now = counts ? `${task.review.tree ?? ''} ${String(task.status.state === 'review')}` : undefined;
    if (now === this.#seen.get(task.id)) return;
    if (now === undefined) {
      this.#seen.delete(task.id);
      this.parts.background.run(this.#answers.drop(task.id));
    } else this.#seen.set(task.id, now);
    if (this.parts.clock.now() < this.#restsUntilMs) this.#afterRest.set(this.#restsUntilMs);
    else this.parts.background.run(this.refresh());
  }

  /** Resolves after a pass that began after this call. Calls that come while one runs share the next. */
  readonly refresh = coalesce(() => this.#pass());

  /** Says what a pass that is still under way has found so far, and which tasks it has yet to finish. */
  async publishSoFar(): Promise<void> {
    if (!this.#asked) return;
    const { questions, trees } = this.#asked;
    const { conflicts, pending } = findingsOf(questions, (question) => this.#answerTo(question));
    const publishing = this.parts.inventory
      .tasks()
      .map((task) =>
        this.#publish(task, conflicts.get(task.id) ?? [], pending.has(task.id) ? undefined : trees.get(task.id)),
      );
    await Promise.all([...publishing, this.#answers.save()]);
  }

  async #pass(): Promise<void> {
    const { tasks, inventory } = this.parts;
    const cache = this.#cache;
    cache.nextPass();
    const unlanded = inventory.tasks().filter(isStillToLand);
    const trees = new Map(unlanded.map(({ id, review }) => [id, review.tree]));
    const bases = await this.#bases(unlanded, ({ id }) => trees.delete(id));
    const asking: Question[][] = [];
    for (const base of bases) {
      const isRead = await this.#loggingFaults(async () => {
        const all = await Promise.all(base.tasks.map((task) => cache.work(base.git, task, base.repo, base.tip)));
        const works = all.flatMap((work) => (work?.files.length ? [work] : []));
        asking.push(questionsOf(cache, { ...base, works }, tasks.find));
      });
      if (!isRead) for (const { id } of base.tasks) trees.delete(id);
    }
    const questions = asking.flat();
    this.#asked = { questions, trees };
    this.#restsUntilMs =
      this.parts.clock.now() + Math.max(0, questions.length - QUESTIONS_WITH_NO_REST) * REST_PER_QUESTION_MS;
    try {
      for (const some of asking) await this.#answer(some);
      await this.publishSoFar();
    } finally {
      this.#asked = undefined;
    }

    const used = new Set(questions.map(({ key }) => key));
    for (const task of inventory.tasks().filter((each) => each.status.state === 'review' && hasUnlandedWork(each)))
      await this.#loggingFaults(() => this.#finishIfMerged(task, bases, used));
    this.#answers.keepOnly(used);
    await this.#answers.save();
  }

  #answerTo(question: Question): readonly string[] | undefined {
    return this.#answers.get(question.key, tasksOf(question));
  }

  /** Publishing rewrites every row that has changed, so a long pass does it ever more rarely. */
  async #answer(questions: readonly Question[]): Promise<void> {
    const { clock } = this.parts;
    const open = questions.filter((question) => !this.#answerTo(question)).reverse();
    let [savedAtMs, saves] = [clock.now(), 0];
    const askSome = async () => {
      for (let question; (question = open.pop());) {
        // With the task that has changed, so that one task's change rewrites one task's answers.
        const owner = tasksOf(question).find(({ review }) => review.forecastOf !== review.tree) ?? question.task;
        const answer = await question.ask();
        if (this.#seen.has(owner.id)) this.#answers.set(question.key, owner, answer);
        if (clock.now() < savedAtMs + SAVE_EVERY_MS) continue;
        savedAtMs = clock.now();
        await (Number.isInteger(Math.log2(++saves)) ? this.publishSoFar() : this.#answers.save());
      }
    };
    await Promise.all(Array.from({ length: MERGES_AT_ONCE }, () => this.#loggingFaults(askSome)));
  }

  /** A repository that cannot be read, or has gone, must not stop the others from being looked at. */
  async #loggingFaults(job: () => Promise<void>): Promise<boolean> {
    try {
      await job();
      return true;
    } catch (error) {
      this.signal.throwIfAborted();
      this.parts.logger.warn(`Could not look at unlanded work: ${messageOf(error)}`);
      return false;
    }
  }

  async #bases(tasks: readonly Task[], onFault: (task: Task) => void): Promise<Base[]> {
    const bases: Base[] = [];
    for (const task of tasks) {
      for (const { repo } of taskReposOf(task.workspace)) {
        const { path, baseBranch: branch } = repo;
        const known = bases.find((base) => isBaseOf(base, repo));
        if (known) known.tasks.push(task);
        if (known || branch === undefined) continue;
        const isRead = await this.#loggingFaults(async () => {
          const git = (await this.parts.gitFor(task.id))(path);
          const tip = await baseTip(git, { repo });
          if (tip !== undefined) bases.push({ git, repo: path, branch, tip, tasks: [task] });
        });
        if (!isRead) onFault(task);
      }
    }
    return bases;
  }

  /** `tree` is the fingerprint for which these are all of its conflicts, if they are. */
  async #publish(task: Task, conflicts: readonly Conflict[], tree: string | undefined): Promise<void> {
    const { tasks, ledger } = this.parts;
    const { status, review } = task;
    const stale = status.state !== 'done' && isStale(task, tasks.find);
    // Only a task in review is shown as waiting for the forecast, which spares each turn of the others a save.
    const forecastOf = status.state === 'review' ? tree : review.forecastOf;
    const known = [review.stale ?? false, review.forecastOf, review.conflicts ?? []];
    if (!isDeepStrictEqual([stale, forecastOf, conflicts], known))
      await ledger.commit(task.id, { review: { conflicts, forecastOf, stale } });
  }

  async #finishIfMerged(task: Task, bases: readonly Base[], used: Set<string>): Promise<void> {
    const { tasks, ledger, workspaces } = this.parts;
    const rows: Record<string, { landed: string }> = {};
    for (const { repo, row } of taskReposOf(task.workspace)) {
      if (row.landed !== undefined || (row.saved?.files ?? row.start) === row.start) continue;
      const base = bases.find((each) => isBaseOf(each, repo));
      const landed = base && (await this.#commitHolding(task, base, used));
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

  /** A follower that undoes part of the work before it would otherwise seem to be on a base that has neither. */
  async #withWhatItFollows(git: Checkout, work: Work | undefined, tip: string): Promise<Work | undefined> {
    const [first] = work ? unlandedPredecessors(work.task, this.parts.tasks.find) : [];
    const { from } = (work && first && (await this.#cache.work(git, first, work.taskRepo.repo.path, tip))) ?? {};
    if (!work || from === undefined) return work;
    const files = await this.#cache.remember(['changes', from, work.to], () => git.changes(from, work.to));
    return files.length > 0 ? { ...work, from, files, paths: pathsOf(files) } : undefined;
  }

  async #commitHolding(task: Task, { git, repo, branch, tip }: Base, used: Set<string>): Promise<string | undefined> {
    const work = await this.#withWhatItFollows(git, await this.#cache.work(git, task, repo, tip), tip);
    if (!work) return undefined;
    const findIn = async (commit: string | undefined) => {
      if (commit === undefined || commit === work.taskRepo.row.start) return undefined;
      const key = derivedId(['merged', work.from, work.to, commit], 16);
      used.add(key);
      const known = this.#answers.get(key, [task]);
      const answer = known ?? (await findMerged(this.#cache, git, work, commit));
      if (!known && this.#seen.has(task.id)) this.#answers.set(key, task, answer);
      return answer[0];
    };
    const fetched = () => this.#cache.forThisPass(['fetched', repo, branch], () => fetchedTip(git, branch));
    return (await findIn(tip)) ?? findIn(await fetched());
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

/** The commit of `tip`'s history, if there is one, that holds all of the work: merged, rebased or squashed. */
async function findMerged(cache: MergeCache, git: Checkout, work: Work, tip: string): Promise<string[]> {
  const holds = async (commit: string) => {
    const { tree, conflicts } = await cache.apply(git, work, commit);
    if (conflicts.length > 0) return 'conflict';
    const [result, own] = await Promise.all([git.treeOf(tree), git.treeOf(commit)]);
    return result === own;
  };
  const now = await holds(tip);
  if (now !== 'conflict') return now ? [tip] : [];
  for (const commit of await git.commitsTouching(work.taskRepo.row.start, tip, work.paths, MAX_COMMITS_SEARCHED))
    if ((await holds(commit)) === true) return [commit];
  return [];
}
