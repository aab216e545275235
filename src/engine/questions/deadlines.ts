import { formatDuration, oneLine } from '../../base/text';
import { APPROVE } from '../../core/question/answers';
import { headline, type Question } from '../../core/question/question';
import { withCaveat } from '../../core/task/task';
import { Alarm } from '../state/alarm';
import { Failure } from '../state/run';
import type { State } from '../state/state';
import type { Questions } from './questions';

interface Parts extends Pick<State, 'clock' | 'tasks' | 'events' | 'background'> {
  readonly questions: Questions;
  readonly failTask: (task: string, failure: Failure) => Promise<void>;
}

const RESULTS = { deny: 'it was declined', skip: 'the step is skipped', decide: 'the agent was told to decide' };

/** Acts on questions that nobody answers in time. No deadline grants a permission. */
export function watchDeadlines(parts: Parts, signal: AbortSignal): void {
  const { clock, events, background, questions } = parts;
  const acting = new Set<string>();
  const alarm = new Alarm(clock, look, signal);
  events.add(({ type }) => type === 'question.asked' && look(), signal);
  look();

  function look(): void {
    const later: number[] = [];
    for (const { id, deadline } of questions.open()) {
      if (!deadline || acting.has(id)) continue;
      if (deadline.atMs > clock.now()) later.push(deadline.atMs);
      else {
        acting.add(id);
        background.run(act(id));
      }
    }
    alarm.set(Math.min(...later));
  }

  async function act(id: string): Promise<void> {
    try {
      await questions.collectAnswer(id);
      const question = questions.find(id);
      if (question?.state !== 'open' || !question.deadline) return;
      if (question.deadline.atMs <= clock.now()) return await expire(parts, question, question.deadline);
    } finally {
      acting.delete(id);
    }
    // The user came back meanwhile, which moved the deadline.
    look();
  }
}

function expire(
  { tasks, questions, failTask }: Parts,
  question: Question,
  { atMs, then }: NonNullable<Question['deadline']>,
) {
  const unanswered = `Nobody answered "${oneLine(headline(question))}" in ${formatDuration(atMs - question.askedAtMs)}`;
  if (then === 'fail') return failTask(question.task, new Failure('error', `${unanswered}.`));
  if (then === 'accept') {
    const text = 'Accepted the plan, because the task has `plans: accept` and nobody objected';
    const notes = [{ kind: 'decision', text, detail: question.detail?.text } as const];
    return questions.answer(question, { by: 'deadline', choices: [{ labels: [APPROVE] }] }, { notes });
  }
  const asker = tasks.get(question.task);
  const { progress, assumptions } = asker;
  const decides = then === 'decide' && question.kind === 'question';
  const task = {
    ...(!decides && withCaveat(asker, caveatFor(question, then === 'skip'))),
    ...(then === 'skip' && progress?.step && { progress: { ...progress, step: { ...progress.step, skip: true } } }),
    ...(decides && { assumptions: [...assumptions, `${unanswered}, so the agent decided.`] }),
  };
  const result = RESULTS[then === 'decide' && !decides ? 'deny' : then];
  const wasBrief = atMs - question.askedAtMs < (asker.spec.questions?.afterMs ?? 0);
  const why = wasBrief ? '. The wait was short, because nobody answered an earlier permission either' : '';
  return questions.answer(
    question,
    { by: 'deadline', choices: [] },
    { task, notes: [{ kind: 'decision', text: `${unanswered}, so ${result}${why}` }] },
  );
}

function caveatFor(question: Question, skipped: boolean): string {
  const what = skipped ? 'A step was skipped' : question.kind === 'question' ? 'Left open' : 'Refused';
  return `${what}, because nobody answered: ${headline(question)}`;
}
