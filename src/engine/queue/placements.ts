import { shared } from '../../base/lanes';
import type { Task } from '../../core/task/task';
import type { Control } from '../run/control';
import type { TaskSessions } from '../sessions/task-sessions';
import type { Places } from '../sessions/places';
import type { State } from '../state/state';

interface Parts extends Pick<State, 'tasks' | 'background'> {
  readonly places: Places;
  readonly sessions: TaskSessions;
  readonly control: Control;
}

/** Lets idle pods go, carries out cancels that had to wait, and notices when an executor is back. */
export class Placements {
  readonly #resting = new Map<string, Promise<void>>();
  readonly #awaited = new Map<string, Promise<void>>();

  constructor(private readonly parts: Parts) {}

  update(task: Task): void {
    const { background, control } = this.parts;
    const { id, placement } = task;
    if (placement?.cancelling && !control.isCancelling(id)) background.run(control.cancel(id));
    // Whatever found it out of reach may have stopped waiting.
    if (placement?.outOfReach) background.run(shared(this.#awaited, id, () => this.#answers(id)));
    if (!placement?.settings.kubernetes || !this.#isIdle(id)) return;
    const resting = this.#rest(id).finally(() => this.#resting.get(id) === resting && this.#resting.delete(id));
    this.#resting.set(id, resting);
    background.run(resting);
  }

  /** Whether a closing engine still has a pod to delete, or will have once it has ended its spare agents. */
  get hasIdlePods(): boolean {
    const { tasks, sessions } = this.parts;
    const mayRest = ({ placement, status }: Task) =>
      placement?.settings.kubernetes && !placement.outOfReach && ['review', 'failed'].includes(status.state);
    return this.#resting.size > 0 || sessions.live().some(({ task }) => mayRest(tasks.get(task)));
  }

  async rested(): Promise<void> {
    const { places } = this.parts;
    await Promise.allSettled([...this.#resting].map(([id, resting]) => places.unlessOutOfReach(id, resting)));
  }

  async #answers(id: string): Promise<void> {
    await (await this.parts.places.of(id)).remote?.answers();
  }

  async #rest(id: string): Promise<void> {
    await (await this.parts.places.of(id)).remote?.rest(() => this.#isIdle(id));
  }

  /** A task that is over has its pod deleted with its workspace. One that waits for room keeps its pod's turn. */
  #isIdle(id: string): boolean {
    const { tasks, places, sessions } = this.parts;
    const task = tasks.find(id);
    if (!task || task.shelf === 'removed' || places.isInUse(id)) return false;
    const { state } = task.status;
    if (state === 'running' || state === 'done' || (state === 'queued' && task.placement?.refusal)) return false;
    return !sessions.live().some((session) => session.task === id);
  }
}
