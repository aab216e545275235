import { isLanding } from '../core/lifecycle';
import { isActive, type Task } from '../core/task';
import { hasCode } from '../core/errors';
import { merged, type Change, type Ledger } from './ledger';
import type { Runs } from './runs';
import type { Views } from './views';
import type { TaskControl } from './workspace/contract';

/** Stopping a task, and sending it back to work. */
export class Control implements TaskControl {
  constructor(private readonly parts: { readonly ledger: Ledger; readonly runs: Runs; readonly views: Views }) {}

  /** Takes effect on a full disk too: the processes are ended now, and the state is saved when there is room. */
  async cancel(id: string, key?: string): Promise<void> {
    try {
      await this.parts.runs.stop(id, async ({ status }) => {
        if (status.state !== 'done') await this.parts.ledger.commit(id, { key, status: { state: 'cancelled' } });
      });
    } catch (error) {
      if (!hasCode(error, 'disk_full')) throw error;
    }
  }

  stop(id: string): Promise<void> {
    const task = this.parts.ledger.task(id);
    return isActive(task) && !isLanding(task.status)
      ? this.cancel(id)
      : this.parts.runs.stop(id, () => Promise.resolve());
  }

  sendBack(id: string, text: string, also: Omit<Change, 'status'> = {}): Promise<Task> {
    const { ledger } = this.parts;
    const followUps = [...ledger.task(id).followUps, text];
    return ledger.commit(id, merged(also, { status: { state: 'queued' }, task: { followUps, shelf: undefined } }));
  }

  view(task: Task) {
    return this.parts.views.task(task);
  }
}
