import type { Environment } from '../../base/environment';
import { messageOf } from '../../base/errors';
import { oneLine } from '../../base/text';
import {
  backoffMs,
  COOLDOWN_MS,
  rulingSchema,
  screenQuestions,
  STILL_BEFORE_JUDGING_MS,
  whyOff,
} from '../../core/turn/judging';
import type { AgentSession } from '../ports/agents';
import type { Clock } from '../ports/system';
import { sleep } from '../state/alarm';
import { askAdviser, type AdviserParts } from './adviser';

const ANSWER_WAIT_MS = 90_000;
/** How soon a wait notices that the judge was switched off. */
const RECHECK_MS = 1000;

export interface Ruling {
  readonly verdict: 'idle' | 'plan' | 'working' | 'dropped' | 'off';
  readonly reason: string;
}

interface Consultation {
  readonly env: Environment;
  readonly secrets?: readonly string[];
  readonly onJudging: (asking: boolean) => void;
}

/** Asks a model about screens that no rule knows, one at a time. It never guesses: with no answer it says `off`. */
export class Judge {
  /** The errors since the last answer, and the settings under which they happened. */
  #errors: string[] = [];
  #configuration = '';
  #backoffUntilMs = 0;
  #busy = false;
  readonly #cooldownUntilMs = new WeakMap<AgentSession, number>();

  constructor(private readonly parts: AdviserParts & { readonly clock: Clock }) {}

  /** Waits for its turn, and rules on the screen. A positive verdict is passed to the session. */
  async consider(session: AgentSession, { onJudging, ...rest }: Consultation, signal: AbortSignal): Promise<Ruling> {
    for (;;) {
      signal.throwIfAborted();
      const off = this.#off();
      if (off) return off;
      const stillAtMs = session.screenTail().outputAtMs + STILL_BEFORE_JUDGING_MS;
      const waitMs =
        Math.max(stillAtMs, this.#backoffUntilMs, this.#cooldownUntilMs.get(session) ?? 0) - this.parts.clock.now();
      if (waitMs <= 0 && !this.#busy) break;
      await sleep(this.parts.clock, waitMs > 0 ? Math.min(waitMs, RECHECK_MS) : RECHECK_MS, signal);
    }
    this.#busy = true;
    try {
      onJudging(true);
      return await this.#ask(session, rest, signal);
    } catch (error) {
      signal.throwIfAborted();
      this.#errors.push(oneLine(messageOf(error), 300));
      this.#backoffUntilMs = this.parts.clock.now() + backoffMs(this.#errors.length);
      this.parts.logger.warn(`The judge failed: ${messageOf(error)}`);
      return this.#off() ?? { verdict: 'dropped', reason: `the judge failed: ${messageOf(error)}` };
    } finally {
      this.#busy = false;
      onJudging(false);
    }
  }

  async #ask(
    session: AgentSession,
    { env, secrets }: Omit<Consultation, 'onJudging'>,
    signal: AbortSignal,
  ): Promise<Ruling> {
    const { text, outputAtMs } = session.screenTail();
    const movedOn = (): boolean =>
      session.screenTail().outputAtMs !== outputAtMs || session.reading.activity !== 'unknown';
    const dropped = { verdict: 'dropped', reason: 'the session moved on while it was being judged' } as const;
    let reason = '';
    if (movedOn()) return dropped;
    for (const { verdict, prompt } of screenQuestions(text)) {
      const ruling = await askAdviser(
        this.parts,
        { prompt, schema: rulingSchema, env, secrets, timeoutMs: ANSWER_WAIT_MS },
        signal,
      );
      signal.throwIfAborted();
      this.#errors = [];
      const outdated = this.#off() ?? (movedOn() ? dropped : undefined);
      if (outdated) return outdated;
      reason = oneLine(ruling.reason, 200);
      if (!ruling.yes) continue;
      session.judged(verdict, `a model judged the screen: ${reason}`);
      return { verdict, reason };
    }
    this.#cooldownUntilMs.set(session, this.parts.clock.now() + COOLDOWN_MS);
    return { verdict: 'working', reason };
  }

  /** A judge that has failed gets a fresh start once the user changes anything about it. */
  #off(): Ruling | undefined {
    const { judge, adviserAgent, adviserModel, defaultAgent, agentPaths } = this.parts.settings();
    const configuration = JSON.stringify([judge, adviserAgent, adviserModel, defaultAgent, agentPaths]);
    if (configuration !== this.#configuration) {
      this.#configuration = configuration;
      this.#errors = [];
      this.#backoffUntilMs = 0;
    }
    const reason = whyOff(judge, this.#errors);
    return reason === undefined ? undefined : { verdict: 'off', reason };
  }
}
