import { DroverError, hasCode, messageOf } from '../../base/errors';
import { Scope } from '../../base/scope';
import type { Reading } from '../../core/session/reading';
import { isLanding } from '../../core/task/lifecycle';
import type { Progress, Turn } from '../../core/task/progress';
import { conversationOf, isActive, timeoutAtMs, type Task } from '../../core/task/task';
import { isBusy, mayGoOn } from '../../core/turn/decisions';
import type { Questions } from '../questions/questions';
import type { Places } from '../sessions/places';
import type { LiveAgents } from '../sessions/live-agents';
import { Alarm } from '../state/alarm';
import { merged, type Change } from '../state/change';
import { Failure, Run, Suspension, timedOut } from '../state/run';
import type { State } from '../state/state';
import { reposWithFolders } from '../workspace/checkpoints';
import type { Attempts } from './attempt';
import { failing, type WrapUp } from './wrap-up';

const REENTER = new DOMException('Another run takes over.', 'AbortError');

interface Running {
  readonly run: Run;
  readonly scope: Scope;
  readonly over: Promise<void>;
}

interface Parts extends Pick<
  State,
  'clock' | 'tasks' | 'ledger' | 'notifier' | 'background' | 'logger' | 'environments'
> {
  readonly questions: Questions;
  readonly places: Places;
  readonly live: LiveAgents;
  readonly attempts: Attempts;
  readonly wrapUp: WrapUp;
  readonly isDispatching: () => boolean;
}

/** Gives each running task exactly one run, wakes waiting tasks, and ends the runs that fail or are stopped. */
export class Runs {
  readonly #running = new Map<string, Running>();
  readonly #stopping = new Map<string, Promise<unknown>>();
  readonly #scope: Scope;

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {
    this.#scope = new Scope(signal);
  }

  /** Every run is waiting for something outside the engine. */
  get mayClose(): boolean {
    return this.#stopping.size === 0 && [...this.#running.values()].every(({ run }) => run.parked);
  }

  /** Starts a queued task. Its new status takes the slot here and now, before any process is started. */
  start(task: Task, placed?: Change['task']): void {
    const { ledger, background } = this.parts;
    const phase = task.progress?.prepared ? 'step' : 'preparing';
    const saveEditsFirst = reposWithFolders(task).length > 0 || undefined;
    background.run(
      ledger.commit(task.id, { status: { state: 'running', phase }, task: { ...placed, saveEditsFirst } }),
    );
    this.consider(task.id);
  }

  /** Gives a task a run if it is running and has none, and takes it back to work if what it waited for has come. */
  consider(id: string): void {
    const { tasks, ledger, background, live, questions } = this.parts;
    if (this.#scope.signal.aborted || this.#running.has(id) || this.#stopping.has(id) || ledger.saveFault) return;
    const task = tasks.find(id);
    if (!task || task.placement?.cancelling || this.parts.places.catchingUp.has(id)) return;
    const { status, progress } = task;
    const reading = live.of(task)?.reading;
    if (status.state === 'running' && !isLanding(status)) {
      this.#beginRun(task);
    } else if (status.state === 'waiting' && mayGoOn(task, live.readingOf(task), questions.openFor(id))) {
      background.run(this.resume(task));
    } else if (status.state === 'queued' && progress?.turn?.held && isBusy(reading)) {
      const text = 'The agent went on by itself after its limit';
      background.run(this.resume(task, { notes: [{ kind: 'decision', text }] }));
    } else if (status.state === 'review' && progress && reading?.activity === 'working' && reading.userInputAtMs) {
      background.run(ledger.commit(id, turnBegunByUser(task, progress, reading)));
    }
  }

  /** Takes a waiting task back to work: at once if its session lives, else through the queue. */
  resume(task: Task, also: Change = {}): Promise<Task> {
    const agent = this.parts.live.of(task);
    if (!agent) return this.parts.ledger.commit(task.id, { ...also, status: { state: 'queued' } });
    // An agent that asked in the middle of its turn does not wait for the run. The edits are saved before it is answered.
    const wasAsking = task.status.state === 'waiting' && task.status.reason === 'question' && isBusy(agent.reading);
    const resuming: Change = { status: { state: 'running', phase: 'step' }, task: { saveEditsFirst: !wasAsking } };
    return this.parts.ledger.commit(task.id, merged(also, resuming));
  }

  /** Has a new run take over from what is stored, with the task's status and sessions as they are. */
  reenter(id: string): void {
    this.#running.get(id)?.scope.end(REENTER);
  }

  /** Ends the task's run and sessions, saves its work, and then commits `outcome` before it can run again. */
  async stop(id: string, outcome: (task: Task) => Change): Promise<void> {
    const { tasks, wrapUp } = this.parts;
    const before = this.#stopping.get(id);
    const running = this.#running.get(id);
    running?.scope.end();
    const stopped = (async () => {
      await Promise.allSettled([before, running?.over]);
      await wrapUp.endSessionsAndSave(id, 'all');
      await wrapUp.conclude(id, outcome(tasks.get(id)));
    })();
    this.#stopping.set(id, stopped);
    try {
      await stopped;
    } finally {
      if (this.#stopping.get(id) === stopped) this.#stopping.delete(id);
      this.consider(id);
    }
  }

  /** Fails an attempt from outside its run. */
  fail(id: string, failure: Failure): Promise<void> {
    return this.stop(id, (task) => (isActive(task) ? failing(task, failure, this.parts.clock.now()) : {}));
  }

  /** Lets go of every run. Their sessions carry on, for the next engine. */
  async close(): Promise<void> {
    this.#scope.end();
    await Promise.allSettled([...this.#running.values()].map(({ over }) => over));
  }

  #beginRun(task: Task): void {
    const { clock, background, attempts } = this.parts;
    const scope = new Scope(this.#scope.signal);
    const run = new Run(task.id, this.parts, scope.signal);
    new Alarm(clock, () => scope.end(timedOut(task)), scope.signal).set(timeoutAtMs(task));
    const over = attempts
      .carryOut(run)
      .catch((error: unknown) => this.#afterThrow(task.id, scope.signal.aborted ? scope.signal.reason : error))
      .finally(() => {
        scope.end();
        this.#running.delete(task.id);
        this.consider(task.id);
      });
    this.#running.set(task.id, { run, scope, over });
    background.run(over);
  }

  async #afterThrow(id: string, cause: unknown): Promise<void> {
    const { clock, tasks, ledger, logger, environments, wrapUp } = this.parts;
    const takenOver = () =>
      this.#stopping.has(id) || this.#scope.signal.aborted || tasks.get(id).status.state !== 'running';
    // When the disk has room again, the task is run from what was stored.
    if (takenOver() || cause === REENTER || (hasCode(cause, 'disk_full') && ledger.saveFault)) return;
    if (cause instanceof Suspension) {
      await Promise.all([wrapUp.saveOpenTurn(id), ledger.commit(id, { status: cause.status })]);
      return;
    }

    const expected = cause instanceof Failure || cause instanceof DroverError;
    // The system's own errors can quote a variable's value.
    const mask = (text: string) => environments.mask(id, text);
    if (!expected) logger.error(mask(`Task ${id}: ${cause instanceof Error ? String(cause.stack) : String(cause)}`));
    const failure = cause instanceof Failure ? cause : new Failure('error', mask(messageOf(cause)));
    await wrapUp.endSessionsAndSave(id, 'task');
    if (failure.reason === 'unfinished') await wrapUp.commitWork(id, this.signal);
    if (!takenOver()) await wrapUp.conclude(id, failing(tasks.get(id), failure, clock.now()));
  }
}

/** The user has prompted the agent of a task in review, in its terminal. The task follows that turn like any other. */
function turnBegunByUser(task: Task, progress: Progress, { turns }: Reading): Change {
  const turn: Turn = {
    key: 'user',
    inputId: `user:${turns}:${task.stateSinceMs}`,
    input: { kind: 'watch' },
    restarts: 0,
    unclearQuestions: 0,
    session: conversationOf(task)?.session,
    tree: task.review.tree,
  };
  return { status: { state: 'queued' }, task: { runNow: true, progress: { ...progress, turn } } };
}
