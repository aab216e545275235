import { join } from 'node:path';
import { formatDuration } from '../../base/text';
import type { Progress, Turn } from '../../core/task/progress';
import type { FailureReason, Phase, Status, Task } from '../../core/task/task';
import { mainWorktreeOf } from '../../core/workspace/workspace';
import type { Change } from './change';
import type { State } from './state';

/**
 * Thrown to end a run that cannot go on yet. The task takes this status, and when the cause is gone it is run again
 * from the top, where its stored progress leads back to the same place. Let it pass through every `catch`.
 */
export class Suspension extends Error {
  constructor(readonly status: Extract<Status, { state: 'waiting' | 'queued' }>) {
    super(`The task is ${status.state}.`);
  }
}

/** Thrown to fail the attempt. Any other error fails it too, with the reason `error`. */
export class Failure extends Error {
  constructor(
    readonly reason: FailureReason,
    detail: string,
  ) {
    super(detail);
  }
}

export const timedOut = ({ spec }: Task): Failure =>
  new Failure('timeout', `It ran for its whole timeout of ${formatDuration(spec.timeoutMs ?? 0)}. Its work is kept.`);

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'notifier'> {
  readonly isDispatching: () => boolean;
}

/**
 * One stretch of a task's running, from a start or a resume until it finishes or has to wait. It reads and writes the
 * task's stored progress and keeps nothing itself, so a new run, in this engine or the next, can carry on from it.
 */
export class Run {
  /** It is waiting for something outside the engine, so the engine can close without cutting anything short. */
  parked = false;

  constructor(
    readonly id: string,
    private readonly parts: Parts,
    readonly signal: AbortSignal,
  ) {}

  get task(): Task {
    return this.parts.tasks.get(this.id);
  }

  get progress(): Progress {
    return required(this.task.progress, 'progress');
  }

  get turn(): Turn {
    return required(this.progress.turn, 'turn');
  }

  /** The top of its first worktree. */
  get worktree(): string {
    return required(mainWorktreeOf(this.task.workspace).worktree, 'worktree');
  }

  /** Where its steps and its check run. */
  get folder(): string {
    return join(this.worktree, this.task.spec.cwd ?? '');
  }

  /** A name that nothing else in this task has. Storing `serial` uses it up. */
  nextKey(prefix: string): { key: string; serial: number } {
    const serial = this.progress.serial + 1;
    return { key: `${prefix}:${this.task.attempts}:${serial}`, serial };
  }

  /** Commits a change, and with it these fields of the progress. A run that has been stopped changes nothing. */
  async commit(progress: Partial<Progress>, change: Change = {}): Promise<void> {
    this.signal.throwIfAborted();
    const task = { ...change.task, progress: { ...this.progress, ...progress } };
    await this.parts.ledger.commit(this.id, { ...change, task });
  }

  commitTurn(turn: Partial<Turn>, change?: Change): Promise<void> {
    return this.commit({ turn: { ...this.turn, ...turn } }, change);
  }

  async enter(phase: Phase): Promise<void> {
    const { status } = this.task;
    if (status.state !== 'running' || status.phase !== phase)
      await this.commit({}, { status: { state: 'running', phase } });
  }

  /** Waits for the next change to this task or the queue, or until `atMs`. */
  async nextChange(atMs?: number, signal = this.signal): Promise<undefined> {
    await this.park(this.parts.notifier.next(this.id, signal, atMs));
  }

  async park<Value>(waiting: Promise<Value>): Promise<Value> {
    this.parked = true;
    try {
      return await waiting;
    } finally {
      this.parked = false;
    }
  }

  /** When only a command such as `drover list` hosts the engine, it follows what is running but starts nothing. */
  async untilDispatching(): Promise<void> {
    while (!this.parts.isDispatching()) await this.nextChange();
  }
}

function required<Value>(value: Value | undefined, name: string): Value {
  if (value === undefined) throw new Error(`A running task has no ${name}.`);
  return value;
}
