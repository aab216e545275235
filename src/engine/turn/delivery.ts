import { hasCode, messageOf } from '../../base/errors';
import { Scope } from '../../base/scope';
import type { Ending } from '../../core/task/progress';
import type { AgentSession } from '../ports/agents';
import type { LiveAgents } from '../sessions/live-agents';
import type { TaskSessions } from '../sessions/task-sessions';
import type { Run } from '../state/run';
import type { State } from '../state/state';
import type { UnclearSessions } from './unclear-sessions';

/** A CLI that is starting can draw something unfamiliar for a while. After this long, a person should look. */
const UNKNOWN_PATIENCE_MS = 20_000;

interface Typing {
  /** The session and the input. */
  readonly of: string;
  readonly scope: Scope;
  pending: boolean;
  fault?: unknown;
}

interface Parts extends Pick<State, 'clock' | 'notifier'> {
  readonly sessions: TaskSessions;
  readonly live: LiveAgents;
  readonly unclear: UnclearSessions;
}

/** Gets a turn's input into its live session. The typing is not awaited, so that the run can notice a dialog meanwhile. */
export class Delivery {
  /** By the signal of the turn that it is for. */
  readonly #typing = new WeakMap<AbortSignal, Typing>();

  constructor(private readonly parts: Parts) {}

  /** Does the next thing towards having the input taken, or waits for news. */
  async advance(run: Run, signal: AbortSignal): Promise<Ending | undefined> {
    const { clock, notifier, sessions, live, unclear } = this.parts;
    const { turn } = run;
    const agent = live.of(run.task);
    if (!agent?.session) return run.nextChange(undefined, signal);

    if (turn.session !== agent.id) {
      // Nothing shows when such a CLI is ready for input, so it is started again with the prompt as an argument.
      const untypable = !agent.canResume && !agent.session.acceptsInput && turn.input.kind === 'prompt';
      await (untypable ? live.end(agent) : run.commitTurn({ session: agent.id }));
      return undefined;
    }
    const wasArgument = sessions.find(agent.id)?.launchedWith === turn.inputId;
    const typing = wasArgument ? undefined : this.#type(run, agent.id, agent.session, signal);
    if (typing?.fault && !hasCode(typing.fault, 'session_exited'))
      return { outcome: 'failed', message: messageOf(typing.fault) };

    const askAtMs = agent.reading?.activity === 'unknown' ? agent.activeAtMs + UNKNOWN_PATIENCE_MS : undefined;
    if (askAtMs !== undefined && clock.now() >= askAtMs) return unclear.askAboutScreen(run, agent);
    const news = notifier.next(run.id, signal, askAtMs);
    await (typing?.pending && agent.session.acceptsInput ? news : run.park(news));
    return undefined;
  }

  #type(run: Run, id: string, session: AgentSession, signal: AbortSignal): Typing | undefined {
    const { input, inputId } = run.turn;
    const of = `${id}/${inputId}`;
    const earlier = this.#typing.get(signal);
    if (earlier?.of === of || input.kind === 'watch') return earlier;
    earlier?.scope.end();
    const typing: Typing = { of, scope: new Scope(signal), pending: true };
    this.#typing.set(signal, typing);
    void session
      .send({ ...input, id: inputId }, typing.scope.signal)
      .catch((fault: unknown) => (typing.fault = fault))
      .finally(() => {
        typing.pending = false;
        this.parts.notifier.changed(run.id);
      });
    return typing;
  }
}
