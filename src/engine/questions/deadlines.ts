import { formatDuration, oneLine } from '../../base/text';
import { APPROVE } from '../../core/question/answers';
import type { Question } from '../../core/question/question';
import type { Runs } from '../run/runs';
import { Alarm } from '../state/alarm';
import { Failure } from '../state/halts';
import type { Ledger } from '../state/ledger';
import type { Questions } from './questions';

interface Parts {
  readonly ledger: Ledger;
  readonly questions: Questions;
  readonly runs: Runs;
}

const OUTCOMES = { deny: 'it was declined', skip: 'the step is skipped', decide: 'the agent was told to decide' };

/** Acts on questions that nobody answers in time. No deadline grants a permission. */
export function watchDeadlines(parts: Parts, signal: AbortSignal): void {
  const { ledger } = parts;
  const acting = new Set<string>();
  const alarm = new Alarm(look, signal);
  ledger.events.add(({ type }) => type === 'question.asked' && look(), signal);
  look();

  function look(): void {
    const later: number[] = [];
    for (const question of ledger.store.questions('open')) {
      const { id, deadline } = question;
      if (!deadline || acting.has(id)) continue;
      if (deadline.atMs > Date.now()) later.push(deadline.atMs);
      else {
        acting.add(id);
        ledger.background(lapse(parts, question, deadline).finally(() => acting.delete(id)));
      }
    }
    alarm.set(Math.min(...later));
  }
}

function lapse(
  { ledger, questions, runs }: Parts,
  question: Question,
  { atMs, then }: NonNullable<Question['deadline']>,
) {
  const unanswered = `Nobody answered "${oneLine(question.text)}" in ${formatDuration(atMs - question.askedAtMs)}`;
  if (then === 'fail') return runs.fail(question.task, new Failure('error', `${unanswered}.`));
  if (then === 'accept') {
    const text = 'Accepted the plan, because the task has `plans: accept` and nobody objected';
    const notes = [{ kind: 'decision', text, detail: question.detail?.text } as const];
    return questions.answer(question, { by: 'deadline', choices: [{ labels: [APPROVE] }] }, { notes });
  }
  const { progress, assumptions } = ledger.task(question.task);
  const task = {
    ...(then === 'skip' && progress?.step && { progress: { ...progress, step: { ...progress.step, skip: true } } }),
    ...(then === 'decide' &&
      question.kind === 'question' && { assumptions: [...assumptions, `${unanswered}, so the agent decided.`] }),
  };
  const outcome = OUTCOMES[then === 'decide' && question.kind !== 'question' ? 'deny' : then];
  return questions.answer(
    question,
    { by: 'deadline', choices: [] },
    { task, notes: [{ kind: 'decision', text: `${unanswered}, so ${outcome}` }] },
  );
}
