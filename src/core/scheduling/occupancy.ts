import { isLanding } from '../task/lifecycle';
import { isInteractive, type Task } from '../task/task';

/** Commands alone use no agent, so neither an agent's cap nor its account's limit concerns them. */
export const usesAgent = ({ spec }: Task): boolean => spec.steps.some(({ kind }) => kind === 'prompt');

const takesSlot = (task: Task): boolean => !isInteractive(task) && !isLanding(task.status);

/** What only one task can have at a time: a checkout that it works in directly, and the schedule that it belongs to. */
function claimsOf(task: Task): string[] {
  const folders = task.spec.isolation === 'none' ? task.workspace.repos.map(({ path }) => `folder ${path}`) : [];
  const scheduled = task.series !== undefined || task.spec.schedule?.kind === 'cron';
  return scheduled ? [...folders, `series ${task.series ?? task.id}`] : folders;
}

/** What the running tasks, and those admitted so far, have taken. */
export class Occupancy {
  readonly #counts = new Map<string, number>();
  readonly #claims = new Map<string, Task>();

  /** Counts a task that is running, or about to. */
  admit(task: Task): void {
    this.claim(task);
    if (!takesSlot(task)) return;
    const agent = usesAgent(task) ? [`agent ${task.agent.name}`, `account ${task.agent.account}`] : [];
    const where = task.placement ? `executor ${task.placement.executor}` : 'local';
    for (const key of [where, `batch ${task.batch.key}`, ...agent]) this.#counts.set(key, this.slots(key) + 1);
  }

  /** Reserves a task's folder and schedule, without taking a slot. */
  claim(task: Task): void {
    for (const claim of claimsOf(task)) if (!this.#claims.has(claim)) this.#claims.set(claim, task);
  }

  slots(of: string): number {
    return this.#counts.get(of) ?? 0;
  }

  /** Another task that has something this one needs. */
  rivalOf(task: Task): { rival: Task; over: 'folder' | 'series' } | undefined {
    for (const claim of claimsOf(task)) {
      const rival = this.#claims.get(claim);
      if (rival && rival.id !== task.id) return { rival, over: claim.startsWith('folder') ? 'folder' : 'series' };
    }
    return undefined;
  }
}
