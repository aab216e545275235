import { shared } from '../../base/lanes';
import type { Private, TaskSpec } from '../../core/task/spec';
import type { Task, TaskSeed } from '../../core/task/task';
import { privateRefs } from '../../core/workspace/refs';
import type { Repo } from '../../core/workspace/workspace';
import type { LiveAgents } from '../sessions/live-agents';
import type { TaskSessions } from '../sessions/task-sessions';
import { randomId, TASK_ID_LENGTH } from '../state/ids';
import type { State } from '../state/state';
import { SCRATCH_BATCH } from '../state/tasks';
import type { Inventory } from './inventory';
import type { GitFor } from './own-work';
import { dropRefs } from './removal';
import type { Workspaces } from './workspaces';

/** Longer than a task's, so that it is never the same as one. */
export const SCRATCH_ID_LENGTH = TASK_ID_LENGTH + 1;

/** What a scratch workspace is made like: a task, or one that could be queued. */
export interface ScratchModel {
  readonly seed: Pick<TaskSeed, 'spec' | 'agent' | 'placement'>;
  readonly repos: readonly Repo[];
  readonly secrets: Private;
}

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'background' | 'taskFiles'> {
  readonly sessions: TaskSessions;
  readonly live: LiveAgents;
  readonly gitFor: GitFor;
  readonly inventory: Inventory;
  readonly workspaces: Workspaces;
}

/**
 * Workspaces in which to try something. Each belongs to a hidden task, so it gets the setup, the sandbox, the ports and
 * the variables that a real one would. Nothing of it is left afterwards.
 */
export class Scratch {
  /** By the id of a reviewer's scratch task: the task that it reviews. */
  readonly #reviews = new Map<string, string>();
  readonly #dropping = new Map<string, Promise<void>>();

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  /** `work` gets the hidden task's id, and prepares its workspace when it wants it. */
  async use<Result>(title: string, model: ScratchModel, work: (id: string) => Promise<Result>) {
    const { background } = this.parts;
    const id = randomId(SCRATCH_ID_LENGTH);
    await this.#add(id, title, model);
    try {
      await this.parts.taskFiles.writePrivate(id, model.secrets);
      return await work(id);
    } finally {
      if (!this.signal.aborted) await background.beforeClosing(this.#delete(id)).catch(background.logFault);
    }
  }

  /** Makes the one that a task's `progress.reviewing` names, unless it is there. It outlasts the engine, as that does. */
  async openForReview(id: string, owner: Task, model: ScratchModel): Promise<void> {
    this.#reviews.set(id, owner.id);
    if (!this.parts.tasks.find(id)) await this.#add(id, `Review of ${owner.spec.title}`, model, owner.id);
    await this.parts.taskFiles.writePrivate(id, model.secrets);
  }

  /** Deletes those of reviews that are over, however they ended. It never rejects. */
  async dropEndedReviews(): Promise<void> {
    const { tasks, background } = this.parts;
    const ended = [...this.#reviews].filter(([id, owner]) => tasks.find(owner)?.progress?.reviewing?.helper !== id);
    const drop = async (id: string) => {
      if (tasks.find(id)) await background.beforeClosing(this.#delete(id)).catch(background.logFault);
      this.#reviews.delete(id);
    };
    await Promise.all(ended.map(([id]) => shared(this.#dropping, id, () => drop(id))));
  }

  /** Deletes those that an earlier engine left. */
  sweep(): void {
    const { tasks, background } = this.parts;
    for (const { id, reviews } of tasks.scratch())
      if (reviews === undefined) background.run(background.beforeClosing(this.#delete(id)));
      else this.#reviews.set(id, reviews);
    void this.dropEndedReviews();
  }

  async #add(id: string, title: string, { seed, repos }: ScratchModel, reviews?: string): Promise<void> {
    const spec: TaskSpec = { ...seed.spec, title, isolation: 'worktree', schedule: undefined, questions: undefined };
    const workspace = { repos: repos.map((repo) => ({ ...repo, branch: undefined })), inventory: [] };
    const fields = { status: { state: 'draft' }, batch: { key: SCRATCH_BATCH }, after: [], fallbacks: [] } as const;
    const placement = seed.placement && { executor: seed.placement.executor, settings: seed.placement.settings };
    const { agent } = seed;
    await this.parts.ledger.add([{ ...fields, id, spec, agent, placement, workspace, scratch: true, reviews }]);
  }

  async #delete(id: string): Promise<void> {
    const { tasks, ledger, taskFiles, sessions, live, gitFor, inventory, workspaces } = this.parts;
    for (const session of sessions.of(id).filter(({ exit }) => !exit)) {
      if (session.kind === 'agent') await live.end(session);
      await sessions.recordExit(session.id, await sessions.end(session));
    }
    const keepers = await sessions.keepersOf(id);
    await ledger.commit(id, { workspace: { discarded: true } });
    await workspaces.release(id);
    const at = await gitFor(id);
    // A repository that has gone has no refs to delete.
    await Promise.allSettled(tasks.get(id).workspace.repos.map(({ path }) => dropRefs(at(path), privateRefs(id))));
    await inventory.close(id);
    await Promise.all(sessions.of(id).map((session) => keepers.forget(session.id)));
    await taskFiles.forget(id);
    await ledger.forget(id);
  }
}
