import type * as vscode from 'vscode';
import { count } from '../../base/text';
import type { Commands } from '../commands/commands';
import { notify } from '../commands/dialogs';
import type { Board } from '../tree/board';
import type { Diffs } from './diffs';

const CURRENT = 'reviewRound';

/** Goes through the tasks in review, one diff after another: in the tree's order, but a task before its followers. */
export class ReviewRound {
  /** The tasks that this round has shown, or that the user has dealt with during it. */
  readonly #seen = new Set<string>();
  #isOpening = false;
  readonly #next: () => Promise<void>;

  constructor(
    commands: Commands,
    private readonly board: Board,
    private readonly diffs: Diffs,
    private readonly state: vscode.Memento,
  ) {
    if (this.#current !== undefined) this.#seen.add(this.#current);
    this.#next = commands.guarded('reviewNext', () => this.#advance());
    commands.add('reviewNext', async () => {
      // A second press before the diff shows would skip a task unseen.
      if (this.#isOpening && !this.#isUnderWay) return;
      if (!this.#isUnderWay) {
        // The user left the last round, so this is a new one.
        if (this.#current !== undefined) this.#seen.clear();
        this.#current = diffs.taskInFront;
        if (this.#current !== undefined) this.#seen.add(this.#current);
      }
      await this.#advance();
    });
  }

  /** The user has landed these or sent them back. If the round had one of them on show, the next diff opens. */
  async dealtWith(tasks: readonly string[]): Promise<void> {
    if (!this.#isUnderWay) return;
    for (const task of tasks) this.#seen.add(task);
    if (tasks.some((task) => task === this.#current)) await this.#next();
  }

  /** The round lasts while this task's diff is open, through a reload too. */
  get #current(): string | undefined {
    return this.state.get(CURRENT);
  }

  set #current(task: string | undefined) {
    void this.state.update(CURRENT, task);
  }

  get #isUnderWay(): boolean {
    return this.#current !== undefined && this.diffs.isOpen(this.#current);
  }

  async #advance(): Promise<void> {
    const previous = this.#current;
    const left = this.board.matching('review').filter(({ id }) => !this.#seen.has(id));
    const next = left.find(({ after }) => !left.some(({ id }) => after.includes(id)));
    this.#current = next?.id;
    if (next) {
      // First, so that the next press gets past a diff that cannot be opened.
      this.#seen.add(next.id);
      this.#isOpening = true;
      try {
        await this.diffs.show(next, { from: 'base', to: 'now' }, 'Changes');
      } catch (error) {
        this.#current = previous;
        throw error;
      } finally {
        this.#isOpening = false;
      }
    } else {
      void notify(
        'Information',
        `That was the last task in review. You went through ${count(this.#seen.size, 'task')}.`,
      );
      this.#seen.clear();
    }
    if (previous !== undefined) await this.diffs.close(previous);
  }
}
