import { schedule } from '../../core/scheduling/schedule';
import type { Settings } from '../../core/settings';
import type { Task } from '../../core/task/task';
import { Alarm } from '../state/alarm';
import type { Holds } from '../state/holds';
import type { Ledger } from '../state/ledger';
import { spentToday } from '../state/spending';

const PAUSED = 'paused';

type Plan = ReturnType<typeof schedule>;

interface Parts {
  readonly ledger: Ledger;
  readonly holds: Holds;
  readonly settings: () => Settings;
}

/** Starts queued tasks when the scheduler says so. It looks again after a change, or at the time that it was told. */
export class Dispatcher {
  #on = false;
  #plan: Plan | undefined;
  #lastHeld: Plan['waits'] = new Map();
  #planned = new WeakSet<Task>();
  readonly #alarm: Alarm;

  constructor(
    private readonly parts: Parts,
    signal: AbortSignal,
  ) {
    this.#alarm = new Alarm(() => this.#dispatch(), signal);
    parts.ledger.changes.add((id) => {
      // News of a session alone leaves its task's row, and so the plan, as they were.
      const task = id === undefined ? undefined : parts.ledger.lookUp(id);
      if (task && this.#planned.has(task)) return;
      this.#plan = undefined;
      this.#alarm.set(Date.now());
    }, signal);
  }

  get dispatching(): boolean {
    return this.#on;
  }

  set dispatching(on: boolean) {
    this.#on = on;
    this.parts.ledger.touch(undefined);
  }

  get paused(): boolean {
    return this.parts.ledger.store.value(PAUSED) === true;
  }

  pause(paused: boolean): Promise<void> {
    return this.parts.ledger.remember({ [PAUSED]: paused });
  }

  /** Why a queued task has not started. */
  heldReason(task: string) {
    return (this.#plan ??= this.#decide()).waits.get(task);
  }

  #decide(): Plan {
    const { ledger, holds, settings } = this.parts;
    const tasks = ledger.active().sort((one, other) => one.createdAtMs - other.createdAtMs);
    this.#planned = new WeakSet(tasks);
    return schedule({
      tasks,
      lookUp: (id) => ledger.lookUp(id),
      nowMs: Date.now(),
      paused: this.paused,
      diskFull: ledger.saveFault !== undefined,
      settings: settings(),
      spentTodayUsd: spentToday(ledger),
      dayEndsAtMs: new Date().setHours(24, 0, 0, 0),
      holds: holds.all(),
    });
  }

  #dispatch(): void {
    const { ledger } = this.parts;
    const { start, waits, wakeAtMs } = (this.#plan = this.#decide());
    this.#alarm.set(wakeAtMs);
    for (const [id, why] of waits) {
      if (JSON.stringify(why) !== JSON.stringify(this.#lastHeld.get(id))) ledger.touch(id);
      if (why.reason === 'limit' && this.#on) this.#handOver(ledger.task(id));
    }
    this.#lastHeld = waits;
    if (!this.#on) return;
    // The status takes the slot here and now, before any process is started.
    for (const id of start) {
      const phase = ledger.task(id).progress?.prepared ? 'step' : 'preparing';
      ledger.background(ledger.commit(id, { status: { state: 'running', phase } }));
    }
  }

  /** Gives a task whose account is held to the first of its fallbacks that is not. */
  #handOver({ id, agent: before, fallbacks }: Task): void {
    const { ledger, holds } = this.parts;
    const agent = fallbacks.find(({ account }) => !holds.on(account));
    if (!agent) return;
    const task = { agent, fallbacks: fallbacks.filter((each) => each !== agent) };
    const text = `Handed the task to ${agent.name}, because ${before.name} is held: ${holds.on(before.account)?.text ?? ''}`;
    ledger.background(ledger.commit(id, { task, notes: [{ kind: 'decision', text }] }));
  }
}
