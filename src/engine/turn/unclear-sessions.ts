import { scoped } from '../../base/scope';
import { formatDuration } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import { choose, chosen } from '../../core/question/answers';
import type { Question } from '../../core/question/question';
import type { Ending } from '../../core/task/progress';
import { BACKGROUND_NUDGE } from '../../core/turn/prompts';
import type { Judge } from '../advice/judge';
import type { Questions } from '../questions/questions';
import type { LiveAgent, LiveAgents } from '../sessions/live-agents';
import type { Run } from '../state/run';
import type { State } from '../state/state';
import { replaceInput } from './conversations';

const FINISHED = 'It has finished';
const FINISH_ANYWAY = 'Finish anyway';
const GIVE_UP = 'Fail the step';
const KEEP_WAITING = 'Keep waiting';

interface Parts extends Pick<State, 'clock' | 'notifier' | 'environments' | 'settings'> {
  readonly questions: Questions;
  readonly live: LiveAgents;
  readonly judge: Judge;
}

/** Stored questions have ids that derive from this key, so its form cannot change. */
const keyOf = ({ turn }: Run): string => `doubt:${turn.inputId}:${turn.unclearQuestions}`;

/** What to do when a session does not show whether its turn is over. Drover never guesses: it asks a model or the user. */
export class UnclearSessions {
  constructor(private readonly parts: Parts) {}

  /** Has the judge look at a screen that no rule knows. When there is no judge, the user is asked. */
  async judgeScreen(run: Run, signal: AbortSignal): Promise<undefined> {
    const { notifier, live, judge, environments } = this.parts;
    const agent = live.of(run.task);
    const session = agent?.session;
    if (!agent || !session) return run.nextChange(undefined, signal);

    const env = await environments.of(run.task);
    const secrets = await environments.secrets(run.id);
    const onJudging = (asking: boolean) => live.showDoing(agent, asking ? 'a model is judging its screen' : undefined);
    const ruling = await scoped(signal, async (scope) => {
      const movedOn = async () => {
        while (agent.reading?.activity === 'unknown') await notifier.next(run.id, scope.signal);
      };
      return run.park(Promise.race([judge.consider(session, { env, secrets, onJudging }, scope.signal), movedOn()]));
    });
    // A judge that is switched off answers at once, even if the session has moved on by then.
    if (ruling?.verdict !== 'off' || agent.reading?.activity !== 'unknown') return undefined;
    const text = `Drover cannot tell whether ${run.task.agent.name} has finished (${ruling.reason}). Has it?`;
    return this.#ask(run, agent, text, FINISHED);
  }

  /** For an agent that has not taken its prompt, and shows something that no rule knows. */
  askAboutScreen(run: Run, agent: LiveAgent): Promise<undefined> {
    const text = `${run.task.agent.name} shows something that Drover does not know. Open its terminal and deal with it there.`;
    return this.#ask(run, agent, text, GIVE_UP);
  }

  /** Only background shells are left. They may be a build that should finish, or a server that never will. */
  async waitForBackgroundShells(run: Run, signal: AbortSignal): Promise<undefined> {
    const { clock, live } = this.parts;
    const agent = live.of(run.task);
    const dueAtMs = agent && agent.activeAtMs + this.#patienceMs;
    if (!agent || clock.now() < (dueAtMs ?? 0)) return run.nextChange(dueAtMs, signal);

    const waited = `Only background shells have run for ${formatDuration(this.#patienceMs)}`;
    const question = `${waited}, though the agent was asked to stop them. Finish its turn?`;
    if (run.turn.nudged) return this.#ask(run, agent, question, FINISH_ANYWAY);
    const notes = [{ kind: 'decision', text: `${waited}, so the agent was asked to finish or stop them` } as const];
    await replaceInput(run, BACKGROUND_NUDGE, { nudged: true }, { notes });
    return undefined;
  }

  /** The latest question from here, once it is no longer open. Its answer counts even if the session has ended since. */
  closedQuestion(run: Run): Question | undefined {
    const { questions } = this.parts;
    const question = questions.find(questions.idOf(run.task, { key: keyOf(run) }));
    return question?.state === 'open' ? undefined : question;
  }

  async actOn(run: Run, question: Question, signal: AbortSignal): Promise<Ending | undefined> {
    const { clock, live } = this.parts;
    const agent = live.of(run.task);
    const choice = chosen(question);
    if (choice === undefined || choice === KEEP_WAITING) {
      const againAtMs = question.answer ? question.answer.atMs + this.#patienceMs : 0;
      const unchanged = () => live.readingOf(run.task)?.activity === question.lapses?.activity;
      while (clock.now() < againAtMs && unchanged()) await run.nextChange(againAtMs, signal);
      await run.commitTurn({ unclearQuestions: run.turn.unclearQuestions + 1 });
      return undefined;
    }
    const message = live.readingOf(run.task)?.message ?? question.detail?.text ?? '';
    // Nothing can be typed into it as it is, so whatever comes next gets a new session.
    if (agent?.owner === 'task') await live.end(agent);
    return choice === GIVE_UP ? { outcome: 'failed', message: question.text } : { outcome: 'completed', message };
  }

  get #patienceMs(): number {
    return this.parts.settings().backgroundMinutes * MINUTE_MS;
  }

  /** Asks whether to stop waiting for the session. The question is withdrawn if the session moves on by itself. */
  async #ask(run: Run, agent: LiveAgent, text: string, stop: string): Promise<undefined> {
    await this.parts.questions.ask(run.id, {
      key: keyOf(run),
      kind: 'question',
      text,
      detail: { format: 'text', text: (agent.session?.screenTail().text ?? '').replace(/\n{3,}/g, '\n\n') },
      parts: [choose(text, [stop, KEEP_WAITING])],
      lapses: { session: agent.id, activity: agent.reading?.activity ?? 'unknown' },
    });
    return undefined;
  }
}
