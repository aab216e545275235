import type { Environment } from '../../base/environment';
import { messageOf } from '../../base/errors';
import { Lanes } from '../../base/lanes';
import { hasUnlandedWork } from '../../core/review/lineage';
import { isLanding, refusal, UNTIL_IT_ENDS } from '../../core/task/lifecycle';
import { isActive, type Status, type Task } from '../../core/task/task';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Control } from '../run/control';
import type { Commands } from '../sessions/commands';
import type { TaskSessions } from '../sessions/task-sessions';
import { merged, type Change } from '../state/change';
import type { State } from '../state/state';
import type { Inventory } from '../workspace/inventory';
import type { Workspaces } from '../workspace/workspaces';

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'background' | 'environments'> {
  readonly sessions: TaskSessions;
  readonly commands: Commands;
  readonly inventory: Inventory;
  readonly workspaces: Workspaces;
  readonly control: Control;
}

/** The ways in which a task gives up its workspace, and gets it back. */
export class Closing {
  readonly #lanes = new Lanes();
  /** Tasks whose clean-up has begun, or was refused and is not tried again until the user does something. */
  readonly #cleanUpTried = new Set<string>();

  constructor(private readonly parts: Parts) {}

  /** Cleans up after a task that is done, or finishes a removal that a crash cut short. */
  cleanUpIfOver(task: Task, again = false): void {
    const { background, inventory } = this.parts;
    if (!isOver(task) || !inventory.has(task.id)) this.#cleanUpTried.delete(task.id);
    else if ((again || !this.#cleanUpTried.has(task.id)) && !this.#isInUse(task.id)) {
      this.#cleanUpTried.add(task.id);
      background.run(background.beforeClosing(this.cleanUp(task.id)));
    }
  }

  retryCleanUps(): void {
    for (const task of this.parts.inventory.tasks()) this.cleanUpIfOver(task, true);
  }

  cleanUp(id: string): Promise<void> {
    const { tasks, inventory } = this.parts;
    return this.#lanes.run(id, async () => {
      if (isOver(tasks.get(id)) && (await this.releaseUnlessUsed(id))) await inventory.close(id);
    });
  }

  /** Says whether the workspace has gone. If it cannot go, the task shows why. */
  async releaseUnlessUsed(id: string): Promise<boolean> {
    const { tasks, ledger } = this.parts;
    if (this.#isInUse(id)) return false;
    try {
      await this.#release(id);
      return true;
    } catch (error) {
      const warning = messageOf(error);
      if (warning !== tasks.get(id).warning)
        await ledger.commit(id, { task: { warning }, notes: [{ kind: 'warning', text: warning }] });
      return false;
    }
  }

  async markDone(task: Task, key: string | undefined, signal: AbortSignal): Promise<void> {
    const { tasks, ledger, commands, workspaces } = this.parts;
    const assertOver = () => {
      const now = tasks.get(task.id);
      if (isActive(now)) throw refusal('mark done', now, UNTIL_IT_ENDS);
      if (now.status.state === 'draft') throw refusal('mark done', now, 'Queue it, or remove it.');
    };
    assertOver();
    await commands.end(task.id, 'script');
    // The branch is what is kept, so it has to hold the user's own edits too.
    const ready = task.workspace.inventory.some(({ status }) => status === 'ready');
    if (ready) {
      await workspaces.saveEdits(task.id);
      await workspaces.commit(task.id, task.spec.title, signal, { withBulky: true });
    }
    assertOver();
    await ledger.commit(task.id, { key, status: { state: 'done' }, review: { conflicts: [], stale: false } });
    await this.cleanUp(task.id);
  }

  remove(id: string, discarded: boolean, key: string | undefined): Promise<void> {
    const { tasks, ledger, inventory, control } = this.parts;
    return this.#lanes.run(id, async () => {
      const unstarted = isUnstarted(tasks.get(id));
      if (isActive(tasks.get(id)) && !isLanding(tasks.get(id).status)) await control.stop(id);
      const { shelf, inReview } = await control.whenBaseIsStill(id, async ({ status, shelf, workspace }) => {
        const inReview = status.state === 'review' || isLanding(status);
        // Stored first, so that nothing starts or lands it while its folder goes, and a later engine finishes the job.
        await ledger.commit(id, {
          status: status.state === 'done' || status.state === 'failed' ? undefined : { state: 'cancelled' },
          task: { shelf: 'removed', warning: undefined },
          workspace: {
            discarded,
            removedInReview: inReview || workspace.removedInReview,
            removedUnstarted: unstarted || workspace.removedUnstarted,
          },
          review: { conflicts: [], stale: false },
        });
        return { shelf, inReview };
      });
      try {
        await this.#release(id);
      } catch (error) {
        if (shelf !== 'removed')
          await ledger.commit(id, reopened(tasks.get(id), inReview ? { state: 'review' } : undefined));
        throw error;
      }
      await inventory.close(id);
      await ledger.commit(id, { key, notes: [{ kind: 'state', text: discarded ? 'Discarded' : 'Removed' }] });
    });
  }

  restore(id: string, environment: Environment, key: string | undefined, signal: AbortSignal): Promise<void> {
    const { tasks, ledger, environments, inventory } = this.parts;
    return this.#lanes.run(id, async () => {
      const task = tasks.get(id);
      const rows = taskReposOf(task.workspace).map(({ row }) => row);
      const done = task.status.state === 'done';
      if (done && !hasUnlandedWork(task) && !rows.some(({ saved }) => saved?.files !== saved?.head)) {
        await ledger.commit(id, { key, task: { shelf: undefined } });
        return;
      }
      if (!done && task.shelf !== 'removed' && rows.every(({ status }) => status === 'ready')) return;
      if (isActive(task)) throw refusal('restore', task, 'It has its workspace already.');

      await environments.revive(id, environment);
      if (task.workspace.removedUnstarted && task.attempts === 0) {
        await ledger.commit(id, merged(reopened(task, { state: 'draft' }), { key, ...RESTORED }));
        return;
      }
      // Reopened first: while it is done or removed, a later engine would take the new worktree for one to clean up.
      const change = reopened(tasks.get(id), done || task.workspace.removedInReview ? { state: 'review' } : undefined);
      await inventory.open(id, merged(change, { workspace: { restoring: true } }));
      await this.#rebuild(id, key, signal);
    });
  }

  /** Carries on with the restores that the last engine left. */
  finishRestores(): void {
    const { background, inventory } = this.parts;
    for (const { id } of inventory.tasks().filter(({ workspace }) => workspace.restoring))
      background.run(background.beforeClosing(this.#lanes.run(id, () => this.#rebuild(id))));
  }

  async #rebuild(id: string, key?: string, caller?: AbortSignal): Promise<void> {
    await this.parts.workspaces.restore(id, caller);
    await this.parts.ledger.commit(id, { key, ...RESTORED });
  }

  async #release(id: string): Promise<void> {
    const { sessions, workspaces, control } = this.parts;
    // Once the removal has begun, all that can be running is its teardown.
    if (!sessions.of(id).some(({ kind, exit }) => kind === 'teardown' && !exit)) await control.stop(id);
    await workspaces.release(id);
  }

  /** The user has a shell or an agent of their own open there. */
  #isInUse(id: string): boolean {
    return this.parts.sessions.live().some(({ task, owner }) => task === id && owner === 'user');
  }
}

const RESTORED: Change = { notes: [{ kind: 'state', text: 'Restored' }] };

const reopened = ({ review }: Task, status: Status | undefined): Change => ({
  status,
  task: { shelf: undefined },
  workspace: { removedInReview: undefined, removedUnstarted: undefined, discarded: undefined },
  review: status && { landed: undefined, noAutoLandFor: review.work },
});

/** A candidate that was dropped is no draft to queue again. */
const isUnstarted = ({ status, attempts, candidate }: Task): boolean =>
  attempts === 0 && !candidate && (status.state === 'draft' || status.state === 'queued');

const isOver = ({ status, shelf }: Task): boolean => status.state === 'done' || shelf === 'removed';
