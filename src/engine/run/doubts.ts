import { choose, chosen } from '../../core/answers';
import type { Ending } from '../../core/progress';
import { BACKGROUND_NUDGE } from '../../core/prompts';
import { formatDuration } from '../../core/text';
import type { LiveAgent } from '../agents/live-agents';
import { scoped } from '../scope';
import { replaceInput } from './launching';
import type { Run } from './run';

const FINISHED = 'It has finished';
const FINISH_ANYWAY = 'Finish anyway';
const KEEP_WAITING = 'Keep waiting';
const GIVE_UP = 'Fail the step';

/** Has the judge look at a screen that no rule knows. When there is no judge, the user is asked: Drover never guesses. */
export async function judgeUnknown(run: Run, signal: AbortSignal): Promise<Ending | undefined> {
  const { ledger, live, judge, environments } = run.parts;
  const agent = live.of(run.task);
  const session = agent?.session;
  if (!agent || !session) return run.nextChange(undefined, signal);

  const env = await environments.of(run.task);
  const onJudging = (asking: boolean) => live.showDoing(agent, asking ? 'a model is judging its screen' : undefined);
  const ruling = await scoped(signal, async (scope) => {
    const overtaken = async () => {
      while (agent.reading?.activity === 'unknown') await ledger.nextChange(run.id, scope.signal);
    };
    return run.park(Promise.race([judge.consider(session, { env, onJudging }, scope.signal), overtaken()]));
  });
  if (ruling?.verdict === 'off') {
    const text = `Drover cannot tell whether ${run.task.agent.name} has finished (${ruling.reason}). Has it?`;
    return (await doubt(run, agent, text, FINISHED, signal))
      ? { outcome: 'completed', message: session.screenTail().text }
      : undefined;
  }
  return undefined;
}

/** For an agent that has not taken its prompt, and shows something that no rule knows. */
export async function askAboutScreen(run: Run, agent: LiveAgent, signal: AbortSignal): Promise<Ending | undefined> {
  const text = `${run.task.agent.name} shows something that Drover does not know. Open its log and deal with it there.`;
  return (await doubt(run, agent, text, GIVE_UP, signal)) ? { outcome: 'failed', message: text } : undefined;
}

/** The turn is over but for background shells. One may be a build, so wait; or a forgotten server, so not for ever. */
export async function mindBackground(run: Run, signal: AbortSignal): Promise<Ending | undefined> {
  const { live, settings } = run.parts;
  const agent = live.of(run.task);
  const patienceMs = settings().backgroundMinutes * 60_000;
  const dueAtMs = agent && agent.activeAtMs + patienceMs;
  if (!agent || Date.now() < (dueAtMs ?? 0)) return run.nextChange(dueAtMs, signal);

  const waited = `Only background shells have run for ${formatDuration(patienceMs)}`;
  if (!run.turn.nudged) {
    const notes = [{ kind: 'decision', text: `${waited}, so the agent was asked to finish or stop them` } as const];
    await replaceInput(run, BACKGROUND_NUDGE, { nudged: true }, { notes });
    return undefined;
  }
  const text = `${waited}, though the agent was asked to stop them. Finish its turn?`;
  const finish = await doubt(run, agent, text, FINISH_ANYWAY, signal);
  return finish ? { outcome: 'completed', message: agent.reading?.message ?? '' } : undefined;
}

/** Asks whether to stop waiting for the session. The question lapses if the session moves on by itself. */
async function doubt(run: Run, agent: LiveAgent, text: string, stop: string, signal: AbortSignal): Promise<boolean> {
  const { inputId, doubts } = run.turn;
  const activity = agent.reading?.activity ?? 'unknown';
  const question = await run.parts.questions.ask(run.id, {
    key: `doubt:${inputId}:${doubts}`,
    kind: 'question',
    text,
    detail: agent.session && {
      format: 'text',
      text: run.parts.environments.mask(run.id, agent.session.screenTail().text),
    },
    parts: [choose(text, [stop, KEEP_WAITING])],
    lapses: { session: agent.id, activity },
  });
  if (chosen(question) === stop) return true;
  await run.commitTurn({ doubts: doubts + 1 });
  const againAtMs = question.answer ? Date.now() + run.parts.settings().backgroundMinutes * 60_000 : 0;
  while (Date.now() < againAtMs && agent.reading?.activity === activity) await run.nextChange(againAtMs, signal);
  return false;
}
