import { pathsOf, type FileChange } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import { taskReposOf, type TaskRepo } from '../../core/workspace/workspace';
import type { Checkout, Merge } from '../ports/git';
import type { State } from '../state/state';
import { stored } from '../state/values';
import { originOf } from '../workspace/own-work';

/** A task's own changes in one repository, as of its latest checkpoint. */
export interface Work {
  readonly task: Task;
  readonly taskRepo: TaskRepo;
  readonly from: string;
  readonly to: string;
  readonly files: readonly FileChange[];
  readonly paths: readonly string[];
}

/**
 * Remembers answers from git that depend on object ids alone, so that a pass works out only what has changed. What a
 * whole pass has not asked for is forgotten.
 */
export class MergeCache {
  #earlier = new Map<string, Promise<unknown>>();
  #current = new Map<string, Promise<unknown>>();

  nextPass(): void {
    this.#earlier = this.#current;
    this.#current = new Map();
  }

  remember<Answer>(question: readonly unknown[], ask: () => Promise<Answer>): Promise<Answer> {
    const key = JSON.stringify(question);
    const answer = (this.#current.get(key) ?? this.#earlier.get(key) ?? ask()) as Promise<Answer>;
    this.#current.set(key, answer);
    answer.catch(() => this.#current.delete(key));
    return answer;
  }

  /** For an answer that holds for one pass only. */
  forThisPass<Answer>(question: readonly unknown[], ask: () => Promise<Answer>): Promise<Answer> {
    this.#earlier.delete(JSON.stringify(question));
    return this.remember(question, ask);
  }

  async work(git: Checkout, task: Task, repo: string, baseTip: string | undefined): Promise<Work | undefined> {
    const taskRepo = taskReposOf(task.workspace).find((each) => each.repo.path === repo);
    const to = taskRepo?.row.saved?.files;
    if (!taskRepo || to === undefined || taskRepo.row.landed !== undefined) return undefined;
    const { start, updates } = taskRepo.row;
    const from = await this.remember(['origin', to, start, updates, baseTip], () => originOf(git, taskRepo, to));
    const files = await this.remember(['changes', from, to], () => git.changes(from, to));
    return { task, taskRepo, from, to, files, paths: pathsOf(files) };
  }

  /** What `target` would become with the work on it. */
  apply(git: Checkout, { from, to }: Pick<Work, 'from' | 'to'>, target: string): Promise<Merge> {
    if (from === target) return Promise.resolve({ tree: to, conflicts: [] });
    return this.remember(['merge', from, to, target], () => git.merge(target, to, from));
  }
}

/** The answers of trial merges, stored with the tasks that they are about, so that no later engine asks again. */
export class SavedAnswers {
  readonly #byTask = new Map<string, Map<string, readonly string[]>>();
  readonly #unsaved = new Set<string>();

  constructor(private readonly parts: Pick<State, 'values' | 'ledger'>) {}

  /** An answer may be with any of the tasks that it is about. */
  get(key: string, tasks: readonly Task[]): readonly string[] | undefined {
    return tasks.map(({ id }) => this.#of(id).get(key)).find(Boolean);
  }

  set(key: string, { id }: Task, answer: readonly string[]): void {
    this.#of(id).set(key, answer);
    this.#unsaved.add(id);
  }

  /** Forgets every other answer. A stored one goes when its task's answers are next written. */
  keepOnly(keys: ReadonlySet<string>): void {
    for (const answers of this.#byTask.values())
      for (const key of answers.keys()) if (!keys.has(key)) answers.delete(key);
  }

  async save(): Promise<void> {
    const tasks = [...this.#unsaved];
    this.#unsaved.clear();
    const { ledger } = this.parts;
    await Promise.all(
      tasks.map((id) => ledger.commit(id, { values: stored.forecast(id).set(Object.fromEntries(this.#of(id))) })),
    );
  }

  async drop(id: string): Promise<void> {
    this.#byTask.delete(id);
    this.#unsaved.delete(id);
    const { values, ledger } = this.parts;
    if (values.get(stored.forecast(id))) await ledger.commit(id, { values: stored.forecast(id).set(undefined) });
  }

  #of(id: string): Map<string, readonly string[]> {
    const answers = this.#byTask.get(id) ?? new Map(Object.entries(this.parts.values.get(stored.forecast(id)) ?? {}));
    this.#byTask.set(id, answers);
    return answers;
  }
}
