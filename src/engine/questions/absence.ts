import type { Question } from '../../core/question/question';
import { isActive } from '../../core/task/task';
import type { Store } from '../ports/store';
import type { Change } from '../state/change';
import type { State } from '../state/state';
import { stored } from '../state/values';

/** While the user is away a permission waits a tenth of the usual time, and at most this: enough to answer if back. */
const AWAY_WAIT_MS = 30_000;

interface Parts extends Pick<State, 'tasks' | 'values' | 'ledger'> {
  readonly store: Pick<Store, 'questions'>;
}

/** Remembers which tasks have had a permission refused by a deadline since the user last did anything. */
export class Absence {
  constructor(private readonly parts: Parts) {}

  /** How long a question waits, where the task's own setting is `afterMs`. */
  waitMs({ task, kind }: Question, afterMs: number): number {
    const isAway = kind === 'permission' && this.#refused().includes(task);
    return isAway ? Math.min(Math.round(afterMs / 10), AWAY_WAIT_MS) : afterMs;
  }

  /** To store with a question that its deadline has ended. */
  afterDeadline({ task, kind }: Question): Change['values'] {
    if (kind !== 'permission') return {};
    const stillActive = this.#refused().filter((id) => {
      const other = this.parts.tasks.find(id);
      return id !== task && other && isActive(other);
    });
    return stored.refusedWhileAway.set([...stillActive, task]);
  }

  /** The user is back, so permissions wait the whole time again, those that are open too. */
  async end(): Promise<void> {
    const { store, tasks, ledger } = this.parts;
    const refused = this.#refused();
    if (refused.length === 0) return;
    const extended = store.questions('open').flatMap((question) => {
      const { task, kind, deadline, askedAtMs } = question;
      if (kind !== 'permission' || !deadline || !refused.includes(task)) return [];
      const atMs = askedAtMs + (tasks.get(task).spec.questions?.afterMs ?? 0);
      return ledger.commit(task, { questions: [{ ...question, deadline: { ...deadline, atMs } }] });
    });
    await Promise.all([ledger.setValues(stored.refusedWhileAway.set(undefined)), ...extended]);
  }

  #refused(): readonly string[] {
    return this.parts.values.get(stored.refusedWhileAway) ?? [];
  }
}
