import { scoped } from '../../base/scope';
import { formatDuration } from '../../base/text';
import { MINUTE_MS } from '../../base/time';
import { choose, chosen } from '../../core/question/answers';
import type { Question } from '../../core/question/question';
import type { Ending } from '../../core/task/progress';
import { BACKGROUND_NUDGE } from '../../core/turn/prompts';
import type { LiveAgent } from '../sessions/live-agents';
import type { Run } from '../state/run';
import { replaceInput } from './conversations';

const FINISHED = 'It has finished';
const FINISH_ANYWAY = 'Finish anyway';
const GIVE_UP = 'Fail the step';
const KEEP_WAITING = 'Keep waiting';

/** Has the judge look at a screen that no rule knows. When there is no judge, the user is asked: Drover never guesses. */
export async function judgeUnknown(run: Run, signal: AbortSignal): Promise<undefined> {
  const { ledger, live, judge, environments } = run.parts;
  const agent = live.of(run.task);
  const session = agent?.session;
  if (!agent || !session) return run.nextChange(undefined, signal);

  const env = await environments.of(run.task);
  const mask = (text: string) => environments.mask(run.id, text);
  const onJudging = (asking: boolean) => live.showDoing(agent, asking ? 'a model is judging its screen' : undefined);
  const ruling = await scoped(signal, async (scope) => {
    const overtaken = async () => {
      while (agent.reading?.activity === 'unknown') await ledger.nextChange(run.id, scope.signal);
    };
    return run.park(Promise.race([judge.consider(session, { env, mask, onJudging }, scope.signal), overtaken()]));
  });
  if (ruling?.verdict !== 'off') return undefined;
  const text = `Drover cannot tell whether ${run.task.agent.name} has finished (${ruling.reason}). Has it?`;
  return doubt(run, agent, text, FINISHED);
}

/** For an agent that has not taken its prompt, and shows something that no rule knows. */
export function askAboutScreen(run: Run, agent: LiveAgent): Promise<undefined> {
  const text = `${run.task.agent.name} shows something that Drover does not know. Open its log and deal with it there.`;
  return doubt(run, agent, text, GIVE_UP);
}

/** The turn is over but for background shells. One may be a build, so wait; or a forgotten server, so not for ever. */
export async function mindBackground(run: Run, signal: AbortSignal): Promise<undefined> {
  const agent = run.parts.live.of(run.task);
  const dueAtMs = agent && agent.activeAtMs + patienceMs(run);
  if (!agent || Date.now() < (dueAtMs ?? 0)) return run.nextChange(dueAtMs, signal);

  const waited = `Only background shells have run for ${formatDuration(patienceMs(run))}`;
  if (run.turn.nudged)
    return doubt(run, agent, `${waited}, though the agent was asked to stop them. Finish its turn?`, FINISH_ANYWAY);
  const notes = [{ kind: 'decision', text: `${waited}, so the agent was asked to finish or stop them` } as const];
  await replaceInput(run, BACKGROUND_NUDGE, { nudged: true }, { notes });
  return undefined;
}

const patienceMs = (run: Run): number => run.parts.settings().backgroundMinutes * MINUTE_MS;

const keyOf = ({ turn }: Run): string => `doubt:${turn.inputId}:${turn.doubts}`;

/** Asks whether to stop waiting for the session. The question lapses if the session moves on by itself. */
async function doubt(run: Run, agent: LiveAgent, text: string, stop: string): Promise<undefined> {
  const screen = agent.session?.screenTail().text ?? '';
  await run.parts.questions.ask(run.id, {
    key: keyOf(run),
    kind: 'question',
    text,
    detail: { format: 'text', text: run.parts.environments.mask(run.id, screen) },
    parts: [choose(text, [stop, KEEP_WAITING])],
    lapses: { session: agent.id, activity: agent.reading?.activity ?? 'unknown' },
  });
  return undefined;
}

/** The latest such question, once it is no longer open. Its answer holds whatever has become of the session since. */
export function settledDoubt(run: Run): Question | undefined {
  const { ledger, questions } = run.parts;
  const question = ledger.store.question(questions.idOf(run.task, { key: keyOf(run) }));
  return question?.state === 'open' ? undefined : question;
}

export async function actOnDoubt(run: Run, question: Question, signal: AbortSignal): Promise<Ending | undefined> {
  const { live } = run.parts;
  const agent = live.of(run.task);
  const choice = chosen(question);
  if (choice === undefined || choice === KEEP_WAITING) {
    const againAtMs = question.answer ? question.answer.atMs + patienceMs(run) : 0;
    const unchanged = () => live.readingOf(run.task)?.activity === question.lapses?.activity;
    while (Date.now() < againAtMs && unchanged()) await run.nextChange(againAtMs, signal);
    await run.commitTurn({ doubts: run.turn.doubts + 1 });
    return undefined;
  }
  const message = live.readingOf(run.task)?.message ?? question.detail?.text ?? '';
  // Nothing can be typed into it as it is, so whatever comes next gets a new session.
  if (agent?.owner === 'task') await live.end(agent.id);
  return choice === GIVE_UP ? { outcome: 'failed', message: question.text } : { outcome: 'completed', message };
}
