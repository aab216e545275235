import { pathsOf, type FileChange } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import { taskReposOf, type TaskRepo } from '../../core/workspace/workspace';
import type { Checkout, Merge } from '../ports/git';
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
