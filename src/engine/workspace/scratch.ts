import type { Private, TaskSpec } from '../../core/task/spec';
import type { TaskSeed } from '../../core/task/task';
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
  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  /** `work` gets the hidden task's id, and prepares its workspace when it wants it. */
  async use<Result>(title: string, { seed, repos, secrets }: ScratchModel, work: (id: string) => Promise<Result>) {
    const { ledger, background, taskFiles } = this.parts;
    const id = randomId(TASK_ID_LENGTH + 1);
    const spec: TaskSpec = { ...seed.spec, title, isolation: 'worktree', schedule: undefined, questions: undefined };
    const workspace = { repos: repos.map((repo) => ({ ...repo, branch: undefined })), inventory: [] };
    const fields = { status: { state: 'draft' }, batch: { key: SCRATCH_BATCH }, after: [], fallbacks: [] } as const;
    const placement = seed.placement && { executor: seed.placement.executor, settings: seed.placement.settings };
    await ledger.add([{ ...fields, id, spec, agent: seed.agent, placement, workspace, scratch: true }]);
    try {
      await taskFiles.writePrivate(id, secrets);
      return await work(id);
    } finally {
      if (!this.signal.aborted) await background.beforeClosing(this.#delete(id)).catch(background.logFault);
    }
  }

  /** Deletes those that an earlier engine left. */
  sweep(): void {
    const { tasks, background } = this.parts;
    for (const { id } of tasks.scratch()) background.run(background.beforeClosing(this.#delete(id)));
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
