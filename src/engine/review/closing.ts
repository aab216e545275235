import type { Environment } from '../../base/environment';
import { messageOf } from '../../base/errors';
import { Lanes } from '../../base/lanes';
import { hasUnlandedWork } from '../../core/review/lineage';
import { isLanding } from '../../core/task/lifecycle';
import { refusal, UNTIL_IT_ENDS } from '../../core/task/refusal';
import { isActive, type Status, type Task } from '../../core/task/task';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Environments } from '../state/environments';
import type { TaskControl, Workspaces, WorkspaceUpkeep } from '../workspace/contract';
import type { Records } from '../workspace/inventory';

interface Parts {
  readonly records: Records;
  readonly workspaces: Workspaces & WorkspaceUpkeep;
  readonly environments: Environments;
  readonly control: TaskControl;
}

/** The ways in which a task gives up its workspace, and gets it back. */
export class Closing {
  readonly #lanes = new Lanes();
  /** Tasks whose clean-up has begun, or was refused and is not tried again until the user does something. */
  readonly #tidied = new Set<string>();

  constructor(private readonly parts: Parts) {}

  /** Cleans up after a task that is done, or finishes a removal that a crash cut short. */
  notice(task: Task, again = false): void {
    const { records } = this.parts;
    if (!isOver(task) || !records.isLive(task.id)) this.#tidied.delete(task.id);
    else if ((again || !this.#tidied.has(task.id)) && !this.#isInUse(task.id)) {
      this.#tidied.add(task.id);
      records.ledger.finishing(this.tidy(task.id));
    }
  }

  tidy(id: string): Promise<void> {
    return this.#lanes.run(id, async () => {
      const { records } = this.parts;
      if (isOver(records.ledger.task(id)) && (await this.releaseUnlessUsed(id))) await records.close(id);
    });
  }

  /** Says whether the workspace has gone. If it cannot go, the task shows why. */
  async releaseUnlessUsed(id: string): Promise<boolean> {
    const { records } = this.parts;
    if (this.#isInUse(id)) return false;
    try {
      await this.#release(id);
      return true;
    } catch (error) {
      const warning = messageOf(error);
      if (warning !== records.ledger.task(id).warning)
        await records.amend(id, { task: { warning }, notes: [{ kind: 'warning', text: warning }] });
      return false;
    }
  }

  async markDone(task: Task, key: string | undefined, signal: AbortSignal): Promise<void> {
    const { records, workspaces } = this.parts;
    const assertOver = () => {
      const now = records.ledger.task(task.id);
      if (isActive(now)) throw refusal('mark done', now, UNTIL_IT_ENDS);
      if (now.status.state === 'draft') throw refusal('mark done', now, 'Queue it, or remove it.');
    };
    assertOver();
    // The branch is what is kept, so it has to hold the user's own edits too.
    const ready = task.workspace.inventory.some(({ status }) => status === 'ready');
    if (ready) await workspaces.commit(task.id, task.spec.title, signal);
    assertOver();
    await records.amend(task.id, { key, status: { state: 'done' }, review: { conflicts: [], stale: false } });
    await this.tidy(task.id);
  }

  remove(id: string, discarded: boolean, key: string | undefined): Promise<void> {
    return this.#lanes.run(id, async () => {
      const { records, control } = this.parts;
      if (isActive(records.ledger.task(id)) && !isLanding(records.ledger.task(id).status)) await control.stop(id);
      const { status, shelf, workspace } = records.ledger.task(id);
      const inReview = status.state === 'review' || isLanding(status);
      // Stored first, so that nothing starts or lands it while its folder goes, and a later engine finishes the job.
      await records.amend(id, {
        status: status.state === 'done' || status.state === 'failed' ? undefined : { state: 'cancelled' },
        task: { shelf: 'removed', warning: undefined },
        workspace: { discarded, removedInReview: inReview || workspace.removedInReview },
        review: { conflicts: [], stale: false },
      });
      try {
        await this.#release(id);
      } catch (error) {
        if (shelf !== 'removed') await this.#reopen(id, inReview ? { state: 'review' } : undefined);
        throw error;
      }
      await records.close(id);
      await records.amend(id, { key, notes: [{ kind: 'state', text: discarded ? 'Discarded' : 'Removed' }] });
    });
  }

  restore(id: string, environment: Environment, key: string | undefined, signal: AbortSignal): Promise<void> {
    return this.#lanes.run(id, async () => {
      const { records, environments, workspaces } = this.parts;
      const task = records.ledger.task(id);
      const rows = taskReposOf(task.workspace).map(({ row }) => row);
      const done = task.status.state === 'done';
      if (done && !hasUnlandedWork(task) && !rows.some(({ saved }) => saved?.files !== saved?.head)) {
        await records.amend(id, { key, task: { shelf: undefined } });
        return;
      }
      if (!done && task.shelf !== 'removed' && rows.every(({ status }) => status === 'ready')) return;
      if (isActive(task)) throw refusal('restore', task, 'It has its workspace already.');

      await environments.revive(id, environment);
      // Reopened first: while it is done or removed, a later engine would take the new worktree for one to clean up.
      await this.#reopen(id, done || task.workspace.removedInReview ? { state: 'review' } : undefined);
      await workspaces.restore(id, signal);
      await records.amend(id, { key, notes: [{ kind: 'state', text: 'Restored' }] });
    });
  }

  async #release(id: string): Promise<void> {
    const { records, control, workspaces } = this.parts;
    // Once the removal has begun, all that can be running is its teardown.
    if (!records.ledger.store.sessions({ task: id }).some(({ kind, exit }) => kind === 'teardown' && !exit))
      await control.stop(id);
    await workspaces.release(id);
  }

  async #reopen(id: string, status: Status | undefined): Promise<void> {
    await this.parts.records.amend(id, {
      status,
      task: { shelf: undefined },
      workspace: { removedInReview: undefined, discarded: undefined },
      review: status && { landed: undefined, heldAt: this.parts.records.ledger.task(id).review.work },
    });
  }

  /** The user has a shell or an agent of their own open there. */
  #isInUse(id: string): boolean {
    return this.parts.records.ledger.store.sessions('live').some(({ task, owner }) => task === id && owner === 'user');
  }
}

const isOver = ({ status, shelf }: Task): boolean => status.state === 'done' || shelf === 'removed';
