import { Scope } from '../../base/scope';
import { HOUR_MS } from '../../base/time';
import { usesPhone } from '../../core/question/phone';
import { runsUnattended, willStart } from '../../core/scheduling/queue';
import type { Task } from '../../core/task/task';
import type { System } from '../ports/system';
import type { Questions } from '../questions/questions';
import { Alarm } from '../state/alarm';
import type { State } from '../state/state';
import type { Dispatcher } from './dispatcher';

/** A task that is scheduled within this time is one for tonight, which a sleeping machine would miss. */
const TONIGHT_MS = 14 * HOUR_MS;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'settings'> {
  readonly system: Pick<System, 'keepAwake'>;
  readonly questions: Questions;
  readonly dispatcher: Dispatcher;
}

/** Stops the machine from sleeping while tasks run, or wait for something that passes by itself, such as a limit. */
export class KeepAwake {
  #awake: Scope | undefined;
  #isDue = false;
  readonly #alarm: Alarm;

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {
    this.#alarm = new Alarm(parts.clock, () => this.#decide(), signal);
  }

  /** Deciding reads every active task, so it is done once for a whole burst of changes. */
  update(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => {
      this.#isDue = false;
      if (!this.signal.aborted) this.#decide();
    });
  }

  #decide(): void {
    const { clock, system, tasks, settings } = this.parts;
    const nearing = tasks
      .active()
      .flatMap(({ status }) =>
        status.state === 'queued' && status.notBefore ? status.notBefore.atMs - TONIGHT_MS : [],
      );
    const changes = [...nearing, ...this.#phoneAnswersUntilMs()].filter((atMs) => atMs > clock.now());
    this.#alarm.set(changes.reduce((one, other) => Math.min(one, other), Infinity));
    if (settings().keepAwake && this.#hasWorkLeft()) {
      if (!this.#awake) system.keepAwake((this.#awake = new Scope(this.signal)).signal);
    } else {
      this.#awake?.end();
      this.#awake = undefined;
    }
  }

  /** A sleeping machine would not hear a tap. */
  #phoneAnswersUntilMs(): number[] {
    const { questions, settings } = this.parts;
    return usesPhone(settings()) ? questions.open().map(({ askedAtMs }) => askedAtMs + TONIGHT_MS) : [];
  }

  #hasWorkLeft(): boolean {
    const { clock, tasks, questions, dispatcher } = this.parts;
    const answersItself = ({ id, status }: Task) =>
      status.state === 'waiting' && questions.openFor(id).some(({ deadline }) => deadline);
    const active = tasks.active();
    if (active.some(runsUnattended) || active.some(answersItself)) return true;
    if (this.#phoneAnswersUntilMs().some((untilMs) => untilMs > clock.now())) return true;
    const startsTonight = (task: Task) => willStart(task, tasks.find, clock.now() + TONIGHT_MS);
    return dispatcher.dispatching && !dispatcher.paused && active.some(startsTonight);
  }
}
