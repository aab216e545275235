import { DroverError, hasCode, messageOf } from '../../base/errors';
import { Scope } from '../../base/scope';
import { formatDuration } from '../../base/text';
import { retryDelayMs } from '../../core/scheduling/timing';
import { isLanding } from '../../core/task/lifecycle';
import { conversationOf, isActive, type Task } from '../../core/task/task';
import { isBusy, mayGoOn } from '../../core/turn/decisions';
import { boundedFailure } from '../../core/turn/prompts';
import { mainWorktreeOf } from '../../core/workspace/workspace';
import { timeoutAtMs } from '../sessions/task-sessions';
import { Alarm } from '../state/alarm';
import { merged, type Change } from '../state/change';
import { Failure, Suspension } from '../state/halts';
import { Run, type RunParts } from '../state/run';
import { timedOut } from '../turn/follow-turn';
import { stepEnded } from '../turn/results';
import { commitWork, runAttempt } from './attempt';

const REENTER = new DOMException('Another run takes over.', 'AbortError');

interface Running {
  readonly run: Run;
  readonly scope: Scope;
  readonly over: Promise<void>;
}

/** Gives each running task exactly one run, wakes waiting tasks, and ends the runs that fail or are stopped. */
export class Runs {
  readonly #running = new Map<string, Running>();
  readonly #stopping = new Map<string, Promise<unknown>>();
  readonly #scope: Scope;

  constructor(
    private readonly parts: RunParts,
    private readonly signal: AbortSignal,
  ) {
    this.#scope = new Scope(signal);
  }

  /** Begins, once the engine has caught up with the sessions that outlived the last one. */
  start(): void {
    const { ledger } = this.parts;
    ledger.changes.add((id) => {
      const task = id === undefined ? undefined : ledger.lookUp(id);
      for (const each of task ? [task] : ledger.active()) this.#consider(each);
    }, this.#scope.signal);
    ledger.touch(undefined);
  }

  /** Every run is waiting for something outside the engine. */
  get settled(): boolean {
    return this.#stopping.size === 0 && [...this.#running.values()].every(({ run }) => run.parked);
  }

  /** Takes a waiting task back to work: at once if its session lives, else through the queue. */
  resume(task: Task, also: Change = {}): Promise<Task> {
    const status = this.parts.live.of(task)
      ? ({ state: 'running', phase: 'step' } as const)
      : ({ state: 'queued' } as const);
    return this.parts.ledger.commit(task.id, { ...also, status });
  }

  /** Has a new run take over from what is stored, with the task's status and sessions as they are. */
  reenter(id: string): void {
    this.#running.get(id)?.scope.end(REENTER);
  }

  /** Ends the task's run and sessions, saves its work, and then commits `outcome` before it can run again. */
  async stop(id: string, outcome: (task: Task) => Change): Promise<void> {
    const before = this.#stopping.get(id);
    const running = this.#running.get(id);
    running?.scope.end();
    const stopped = (async () => {
      await Promise.allSettled([before, running?.over]);
      await this.#wrapUp(id, 'all');
      await this.#conclude(id, outcome(this.parts.ledger.task(id)));
    })();
    this.#stopping.set(id, stopped);
    try {
      await stopped;
    } finally {
      if (this.#stopping.get(id) === stopped) this.#stopping.delete(id);
      this.parts.ledger.touch(id);
    }
  }

  /** Fails an attempt from outside its run. */
  fail(id: string, failure: Failure): Promise<void> {
    return this.stop(id, (task) => (isActive(task) ? failing(task, failure) : {}));
  }

  /** Lets go of every run. Their sessions carry on, for the next engine. */
  async close(): Promise<void> {
    this.#scope.end();
    await Promise.allSettled([...this.#running.values()].map(({ over }) => over));
  }

  #consider(task: Task): void {
    const { ledger, live, questions } = this.parts;
    if (this.#running.has(task.id) || this.#stopping.has(task.id) || ledger.saveFault) return;
    const { status, progress } = task;
    const reading = live.of(task)?.reading;
    if (status.state === 'running' && !isLanding(status)) {
      this.#launch(task);
    } else if (status.state === 'waiting' && mayGoOn(task, live.readingOf(task), questions.openFor(task.id))) {
      ledger.background(this.resume(task));
    } else if (status.state === 'queued' && progress?.turn?.held && isBusy(reading)) {
      ledger.background(
        this.resume(task, { notes: [{ kind: 'decision', text: 'The agent went on by itself after its limit' }] }),
      );
    } else if (status.state === 'review' && progress && reading?.activity === 'working' && reading.userInputAtMs) {
      const turn = {
        key: 'user',
        inputId: `user:${reading.turns}:${task.stateSinceMs}`,
        input: { kind: 'watch' },
        restarts: 0,
        doubts: 0,
      } as const;
      const watched = { ...turn, session: conversationOf(task)?.session, tree: task.review.tree };
      ledger.background(
        ledger.commit(task.id, {
          status: { state: 'queued' },
          task: { runNow: true, progress: { ...progress, turn: watched } },
        }),
      );
    }
  }

  #launch(task: Task): void {
    const { ledger } = this.parts;
    const scope = new Scope(this.#scope.signal);
    const run = new Run(task.id, this.parts, scope.signal);
    new Alarm(() => scope.end(timedOut(task.spec.timeoutMs ?? 0)), scope.signal).set(timeoutAtMs(task));
    const over = runAttempt(run)
      .catch((error: unknown) => this.#halt(task.id, scope.signal.aborted ? scope.signal.reason : error))
      .finally(() => {
        scope.end();
        this.#running.delete(task.id);
        ledger.touch(task.id);
      });
    this.#running.set(task.id, { run, scope, over });
    ledger.background(over);
  }

  async #halt(id: string, cause: unknown): Promise<void> {
    const { ledger, logger } = this.parts;
    const letGo = () =>
      this.#stopping.has(id) || this.#scope.signal.aborted || ledger.task(id).status.state !== 'running';
    // When the disk has room again, the task is run from what was stored.
    if (letGo() || cause === REENTER || (hasCode(cause, 'disk_full') && ledger.saveFault)) return;
    if (cause instanceof Suspension) {
      await ledger.commit(id, { status: cause.status });
      return;
    }

    const expected = cause instanceof Failure || cause instanceof DroverError;
    if (!expected) logger.error(`Task ${id}: ${cause instanceof Error ? String(cause.stack) : String(cause)}`);
    const failure = cause instanceof Failure ? cause : new Failure('error', messageOf(cause));
    await this.#wrapUp(id, 'task');
    if (failure.reason === 'unfinished') await this.#keep(id, commitWork(new Run(id, this.parts, this.signal)));
    if (!letGo()) await this.#conclude(id, failing(ledger.task(id), failure));
  }

  /** Withdrawn on their own, the questions would look answered to an engine that took over just then. */
  async #conclude(id: string, outcome: Change): Promise<void> {
    const { ledger, questions } = this.parts;
    await ledger.commit(id, merged(questions.withdrawal(questions.openFor(id)), outcome));
  }

  async #wrapUp(id: string, whose: 'all' | 'task'): Promise<void> {
    const { ledger, live, commands, sessions, workspaces } = this.parts;
    const open = ledger.store
      .sessions({ task: id })
      .filter(({ exit, owner }) => !exit && (whose === 'all' || owner === 'task'));
    const ends = open.map(async ({ id: session, kind }) => {
      if (kind === 'agent') await live.end(session);
      await commands.recordExit(session, await sessions.end(session));
    });
    await this.#keep(id, Promise.all(ends));
    const task = ledger.task(id);
    if (isActive(task) && mainWorktreeOf(task.workspace).worktree)
      await this.#keep(id, workspaces.checkpoint(id, 'Stopped'));
  }

  /** Stopping has to get to its end, on a full disk or with the worktree gone, so a fault on the way is only noted. */
  async #keep(id: string, work: Promise<unknown>): Promise<void> {
    await work.catch((error: unknown) => this.parts.ledger.note(id, { kind: 'warning', text: messageOf(error) }));
  }
}

/** The end of a failed attempt: queued for the next if its policy has one left, else failed. */
function failing(task: Task, { reason, message }: Failure): Change {
  const detail = boundedFailure(message);
  const steps = stepEnded(task, task.progress?.step && { outcome: 'failed', output: detail }, true);
  const { retry } = task.spec;
  if (!retry || reason === 'budget' || task.attempts >= retry.attempts) {
    return merged(steps, { status: { state: 'failed', reason, detail }, task: { lastFailure: detail } });
  }
  const delayMs = retryDelayMs(retry, task.attempts);
  const text = `Attempt ${task.attempts} of ${retry.attempts} failed, so the next starts in ${formatDuration(delayMs)}`;
  return merged(steps, {
    status: { state: 'queued', notBefore: { atMs: Date.now() + delayMs, reason: 'backoff' } },
    task: { lastFailure: detail, progress: undefined, respawn: undefined },
    notes: [{ kind: 'decision', text, detail }],
  });
}
