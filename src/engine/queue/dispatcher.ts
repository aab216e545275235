import type { DispatchingClient } from '../../api/api';
import type { QueueWait } from '../../core/scheduling/queue';
import { schedule, type Plan } from '../../core/scheduling/schedule';
import type { Task } from '../../core/task/task';
import type { Holds } from '../questions/holds';
import type { Runs } from '../run/runs';
import { Alarm } from '../state/alarm';
import { spentToday } from '../state/spending';
import type { State } from '../state/state';
import { stored } from '../state/values';

interface Parts extends Pick<State, 'clock' | 'tasks' | 'values' | 'ledger' | 'notifier' | 'background' | 'settings'> {
  readonly holds: Holds;
  readonly runs: Runs;
}

/** Starts queued tasks when the scheduler says so. It asks again after a change, or at the time that it was told. */
export class Dispatcher {
  #clients: readonly DispatchingClient[] = [];
  #plan: Plan | undefined;
  #lastWaits: Plan['waits'] = new Map();
  /** The tasks as they were when the plan was made. */
  #planned = new WeakSet<Task>();
  readonly #alarm: Alarm;

  constructor(
    private readonly parts: Parts,
    signal: AbortSignal,
  ) {
    this.#alarm = new Alarm(parts.clock, () => this.dispatch(), signal);
  }

  get dispatching(): boolean {
    return this.#clients.length > 0;
  }

  get clients(): readonly DispatchingClient[] {
    return this.#clients;
  }

  set clients(clients: readonly DispatchingClient[]) {
    this.#clients = clients;
    this.parts.notifier.changed(undefined);
  }

  get paused(): boolean {
    return this.parts.values.get(stored.paused) ?? false;
  }

  pause(paused: boolean): Promise<void> {
    return this.parts.ledger.setValues(stored.paused.set(paused));
  }

  /** Why a queued task has not started. */
  waitOf(task: string): QueueWait | undefined {
    return (this.#plan ??= this.#makePlan()).waits.get(task);
  }

  /** Dispatches soon, once for a whole burst of changes. News of a session leaves its task, and so the plan, as it was. */
  planAgain(changed: Task | undefined): void {
    if (changed && this.#planned.has(changed)) return;
    this.#plan = undefined;
    this.#alarm.setAfter(0);
  }

  dispatch(): void {
    const { tasks, notifier, runs } = this.parts;
    const { start, placed, waits, wakeAtMs } = (this.#plan = this.#makePlan());
    this.#alarm.set(wakeAtMs);
    for (const [id, wait] of waits) {
      if (JSON.stringify(wait) !== JSON.stringify(this.#lastWaits.get(id))) notifier.changed(id);
      if (wait.reason === 'limit' && this.dispatching) this.#fallBack(tasks.get(id));
    }
    this.#lastWaits = waits;
    if (this.dispatching) for (const id of start) runs.start(tasks.get(id), placed.get(id));
  }

  #makePlan(): Plan {
    const { clock, tasks, values, ledger, holds, settings } = this.parts;
    const active = tasks.active().sort((one, other) => one.createdAtMs - other.createdAtMs);
    const nowMs = clock.now();
    this.#planned = new WeakSet(active);
    return schedule({
      tasks: active,
      lookUp: tasks.find,
      nowMs,
      paused: this.paused,
      diskFull: ledger.saveFault !== undefined,
      settings: settings(),
      spentTodayUsd: spentToday(values, nowMs),
      dayEndsAtMs: new Date(nowMs).setHours(24, 0, 0, 0),
      holds: holds.all(),
    });
  }

  /** Gives a task whose account is held to the first of its fallbacks that is not. */
  #fallBack({ id, agent: before, fallbacks }: Task): void {
    const { ledger, background, holds } = this.parts;
    const agent = fallbacks.find(({ account }) => !holds.on(account));
    if (!agent) return;
    const task = { agent, fallbacks: fallbacks.filter((each) => each !== agent) };
    const text = `Handed the task to ${agent.name}, because ${before.name} is held: ${holds.on(before.account)?.text ?? ''}`;
    background.run(ledger.commit(id, { task, notes: [{ kind: 'decision', text }] }));
  }
}
