import { hasCode, messageOf } from '../../base/errors';
import { Scope } from '../../base/scope';
import type { Ending } from '../../core/task/progress';
import type { AgentSession } from '../ports/agents';
import type { Run } from '../state/run';
import { askAboutScreen } from './unclear-sessions';

/** A CLI that is starting can draw something unfamiliar for a while. After this long, a person should look. */
const UNKNOWN_PATIENCE_MS = 20_000;

interface Typing {
  readonly of: string;
  readonly scope: Scope;
  pending: boolean;
  fault?: unknown;
}

/** Gets a turn's input into its live session. The typing goes on beside the run, which still has dialogs to notice. */
export class Delivery {
  #typing: Typing | undefined;

  constructor(
    private readonly run: Run,
    private readonly signal: AbortSignal,
  ) {}

  /** Does the next thing towards having the input taken, or waits for news. */
  async pursue(): Promise<Ending | undefined> {
    const { run } = this;
    const { ledger, live } = run.parts;
    const { turn } = run;
    const agent = live.of(run.task);
    if (!agent?.session) return run.nextChange(undefined, this.signal);

    if (turn.session !== agent.id) {
      // Nothing tells when such a CLI is at its prompt, so it gets each prompt as it got the first: at a launch.
      const untypable = !agent.canResume && !agent.session.acceptsInput && turn.input.kind === 'prompt';
      await (untypable ? live.end(agent.id) : run.commitTurn({ session: agent.id }));
      return undefined;
    }
    const typing =
      ledger.store.session(agent.id)?.launchedWith === turn.inputId ? undefined : this.#type(agent.id, agent.session);
    if (typing?.fault && !hasCode(typing.fault, 'session_exited'))
      return { outcome: 'failed', message: messageOf(typing.fault) };

    const askAtMs = agent.reading?.activity === 'unknown' ? agent.activeAtMs + UNKNOWN_PATIENCE_MS : undefined;
    if (askAtMs !== undefined && Date.now() >= askAtMs) return askAboutScreen(run, agent);
    const news = ledger.nextChange(run.id, this.signal, askAtMs);
    await (typing?.pending && agent.session.acceptsInput ? news : run.park(news));
    return undefined;
  }

  #type(id: string, session: AgentSession): Typing | undefined {
    const { input, inputId } = this.run.turn;
    const of = `${id}/${inputId}`;
    if (this.#typing?.of === of || input.kind === 'watch') return this.#typing;
    this.#typing?.scope.end();
    const typing: Typing = { of, scope: new Scope(this.signal), pending: true };
    void session
      .send({ ...input, id: inputId }, typing.scope.signal)
      .catch((fault: unknown) => (typing.fault = fault))
      .finally(() => {
        typing.pending = false;
        this.run.parts.ledger.touch(this.run.id);
      });
    return (this.#typing = typing);
  }
}
