import { Scope } from '../../base/scope';
import { runsUnattended, willStart } from '../../core/scheduling/queue';
import type { Task } from '../../core/task/task';
import type { System } from '../ports/system';
import type { Questions } from '../questions/questions';
import type { State } from '../state/state';
import type { Dispatcher } from './dispatcher';

interface Parts extends Pick<State, 'clock' | 'tasks' | 'settings'> {
  readonly system: Pick<System, 'keepAwake'>;
  readonly questions: Questions;
  readonly dispatcher: Dispatcher;
}

/** Stops the machine from sleeping while tasks run, or wait for something that passes by itself, such as a limit. */
export class KeepAwake {
  #awake: Scope | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  update(): void {
    const { system, settings } = this.parts;
    if (settings().keepAwake && this.#hasWorkLeft()) {
      if (!this.#awake) system.keepAwake((this.#awake = new Scope(this.signal)).signal);
    } else {
      this.#awake?.end();
      this.#awake = undefined;
    }
  }

  #hasWorkLeft(): boolean {
    const { clock, tasks, questions, dispatcher } = this.parts;
    const answersItself = ({ id, status }: Task) =>
      status.state === 'waiting' && questions.openFor(id).some(({ deadline }) => deadline);
    const active = tasks.active();
    if (active.some(runsUnattended) || active.some(answersItself)) return true;
    return (
      dispatcher.dispatching && !dispatcher.paused && active.some((task) => willStart(task, tasks.find, clock.now()))
    );
  }
}
