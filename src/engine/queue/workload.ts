import { isInteractive, type Task } from '../../core/task/task';
import type { Ledger } from '../state/ledger';

/** An interactive session does not count: it can stay open for days, and someone is there when it matters. */
export const isAtWork = (task: Task): boolean => task.status.state === 'running' && !isInteractive(task);

/** Whether it is queued and needs nothing from a person or another task. A schedule's next firing is never pending. */
export function willStart({ status, after }: Task, ledger: Ledger): boolean {
  if (status.state !== 'queued') return false;
  if (status.notBefore?.reason === 'time' && status.notBefore.atMs > Date.now()) return false;
  return after.map((id) => ledger.lookUp(id)?.status.state).every((state) => state === 'review' || state === 'done');
}
