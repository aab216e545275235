import { resolve } from 'node:path';
import { head, lastLine } from '../../base/text';
import { endsWithQuestion, type InputRequest } from '../../core/question/need-input';
import type { Location, Question } from '../../core/question/question';
import { stepText } from '../../core/task/spec';
import type { Run } from '../state/run';

/** A question longer than this is shown in full below a heading. */
const MAX_HEADING_CHARS = 500;

/** Puts a step's request for input to the user. `session` is that of the agent that asked, if one did. */
export function askForInput(run: Run, key: string, request: InputRequest, session?: string): Promise<Question> {
  const { environments, questions } = run.parts;
  const whole = environments.mask(run.id, request.question.trim() || workAtHand(run));
  const asksLast = whole.length > MAX_HEADING_CHARS && endsWithQuestion(whole);
  const heading = head(asksLast ? lastLine(whole) : whole, MAX_HEADING_CHARS);
  return questions.ask(run.id, {
    key,
    kind: 'question',
    text: heading,
    detail: heading === whole ? undefined : { format: 'markdown', text: whole },
    parts: [{ text: heading, options: request.options, multiple: false, freeText: true }],
    location: locationOf(run, request, session !== undefined),
    step: !!run.progress.step,
    fromAgent: session !== undefined,
    lapses: session === undefined ? undefined : { session, activity: 'idle' },
  });
}

function workAtHand({ task, progress }: Run): string {
  const step = task.spec.steps[progress.results.length];
  return step ? stepText(step) : task.spec.title;
}

function locationOf(run: Run, { file, line }: InputRequest, fromAgent: boolean): Location | undefined {
  if (file !== undefined) return { file: resolve(run.folder, file), line };
  const edited = fromAgent ? run.parts.live.readingOf(run.task)?.lastEdited : undefined;
  return edited === undefined ? undefined : { file: edited };
}
