import { messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import { scoped } from '../../base/scope';
import { awaitsForecast } from '../../core/review/lineage';
import { needsRescans, takesEdits, type Task } from '../../core/task/task';
import type { TaskSessions } from '../sessions/task-sessions';
import { Alarm, sleep } from '../state/alarm';
import type { State } from '../state/state';
import { reposWithFolders } from '../workspace/checkpoints';
import type { Inventory } from '../workspace/inventory';
import type { Workspaces } from '../workspace/workspaces';
import type { UnlandedWork } from './unlanded-work';

/** A client waits this long for a fresh reading. After that it gets the last one, and the new one as a change. */
const WAIT_MS = 5000;
/** Nothing says when a shell of the user's has written a file, so its task is read this often while it is open. */
const OPEN_SESSION_MS = 10_000;
/** Each scan keeps a core and the disk busy. */
const SCANS_AT_ONCE = 4;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'background' | 'logger'> {
  readonly sessions: TaskSessions;
  readonly inventory: Inventory;
  readonly workspaces: Workspaces;
  readonly unlanded: UnlandedWork;
}

/** Reads the files of stopped tasks again before anything is said of them, since the user can edit them at any time. */
export class Rescans {
  readonly #withOpenSession = new Set<string>();
  readonly #alarm: Alarm;

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {
    this.#alarm = new Alarm(parts.clock, () => parts.background.run(this.#scanOpenSessions()), signal);
  }

  /** Reads every workspace and forecasts again. Calls that come while it does so share the next round. */
  readonly all = coalesce(async () => {
    const { inventory, unlanded } = this.parts;
    await this.#scan(inventory.tasks().map(({ id }) => id));
    await unlanded.refresh();
  });

  /** For a call that shows these tasks. Says whether any of them could have changed. */
  async beforeShowing(tasks: readonly Task[]): Promise<boolean> {
    const editable = tasks.some((task) => needsRescans(task) && reposWithFolders(task).length > 0);
    if (editable) await this.#briefly(this.all());
    return editable;
  }

  /** The same for one task, at the cost of reading only that one. */
  async beforeShowingOne(task: Task): Promise<void> {
    const { tasks, unlanded } = this.parts;
    if (!needsRescans(task)) return;
    const changed = () => tasks.get(task.id).review.tree !== task.review.tree || awaitsForecast(task);
    await this.#briefly(this.#scan([task.id]).then(() => (changed() ? unlanded.refresh() : undefined)));
  }

  /** Reads a task's files while the user has a shell, a script or an agent open there, and once more when that ends. */
  followSessions(task: Task): void {
    const { sessions, background } = this.parts;
    const open = takesEdits(task) && sessions.live().some((row) => row.task === task.id && row.owner === 'user');
    if (open && this.#withOpenSession.size === 0) this.#alarm.setAfter(OPEN_SESSION_MS);
    if (open) this.#withOpenSession.add(task.id);
    else if (this.#withOpenSession.delete(task.id)) background.run(this.#scan([task.id]));
  }

  async #scanOpenSessions(): Promise<void> {
    await this.#scan([...this.#withOpenSession]);
    if (this.#withOpenSession.size > 0) this.#alarm.setAfter(OPEN_SESSION_MS);
  }

  async #scan(ids: string[]): Promise<void> {
    const { workspaces, logger } = this.parts;
    const scanSome = async () => {
      for (let id; (id = ids.shift());) {
        await workspaces.rescan(id).catch((error: unknown) => {
          this.signal.throwIfAborted();
          logger.warn(`Could not read the files of a task: ${messageOf(error)}`);
        });
      }
    };
    await Promise.all(Array.from({ length: SCANS_AT_ONCE }, scanSome));
  }

  async #briefly(work: Promise<void>): Promise<void> {
    const { clock, background, unlanded } = this.parts;
    const done = work.catch(background.logFault);
    await scoped(this.signal, ({ signal }) => Promise.race([done, sleep(clock, WAIT_MS, signal)]));
    await unlanded.publishSoFar().catch(background.logFault);
  }
}
