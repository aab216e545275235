import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { activeStates, isActive, type Attempt, type Task } from '../../core/task/task';
import type { Store, TaskQuery, Writes } from '../ports/store';

export const SCRATCH_BATCH = 'drover/scratch';

/** Reads tasks. The active ones are kept in memory, since nearly every decision looks at them. */
export class Tasks {
  readonly #active = new Map<string, Task>();

  constructor(private readonly store: Pick<Store, 'task' | 'tasks' | 'attempts'>) {
    this.updateCache({ tasks: store.tasks({ states: activeStates }) });
  }

  /** The queued, running and waiting tasks. */
  active(): Task[] {
    return [...this.#active.values()];
  }

  readonly find = (id: string): Task | undefined => this.#active.get(id) ?? this.store.task(id);

  /** The task with this id, or the only one whose id starts so. */
  get(id: string): Task {
    const exact = this.find(id);
    if (exact) return exact;
    const [only, other] = this.store.tasks({ idPrefix: id, limit: 2 });
    if (!only) throw new DroverError('task_unknown', `There is no task "${oneLine(id)}".`);
    if (other) throw new DroverError('task_ambiguous', `Several tasks start with "${id}". Give more of the id.`);
    return only;
  }

  query(query: TaskQuery): readonly Task[] {
    return this.store.tasks(query).filter(({ scratch }) => !scratch);
  }

  scratch(): Task[] {
    return this.store.tasks({ batch: SCRATCH_BATCH }).filter(({ scratch }) => scratch);
  }

  attemptsOf(id: string): readonly Attempt[] {
    return this.store.attempts(id);
  }

  /** Only the ledger calls this, with what it has just written. */
  updateCache({ tasks = [], forget = [] }: Writes): void {
    for (const task of tasks) {
      if (isActive(task)) this.#active.set(task.id, task);
      else this.#active.delete(task.id);
    }
    for (const id of forget) this.#active.delete(id);
  }
}
