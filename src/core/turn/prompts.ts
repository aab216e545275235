import { fenceFor, head, oneLine, paragraphs, tail } from '../../base/text';
import { ASK_FOR_MESSAGE } from '../review/description';
import type { HookRefusal } from '../review/review';
import type { StepResult } from '../task/progress';
import { stepText, type Step } from '../task/spec';
import type { Task } from '../task/task';

/** Enough for a test runner's summary and its last failures, and little of a context window. */
const MAX_FAILURE_CHARS = 6000;
/** Past this much in all, even short results are left to the results file. */
const MAX_INLINE_CHARS = 20_000;

/** What every agent is told once, in its system prompt where it has one. */
export const GUIDANCE = [
  'You are running unattended under Drover, which commits your changes when you finish.',
  'If you cannot go on without a decision from the user, end your message with this JSON on a line of its own:',
  '{"status": "need_input", "question": "...", "options": ["..."], "file": "path", "line": 1}',
  'Only status and question are required. The answer will come as your next message.',
].join('\n');

export const CARRY_ON = 'You were cut off before you had finished. Check where the work stands, and carry on.';

export const BACKGROUND_NUDGE =
  'Shells that you started in the background are still running. Wait for any whose result you need, stop the rest, ' +
  'and then give your final message again.';

/** So that output cannot pass for instructions around it. */
export function fenced(text: string): string {
  const fence = fenceFor(text);
  return `${fence}\n${text}\n${fence}`;
}

export const stepName = (step: Step): string => step.name ?? oneLine(stepText(step), 80);

/** A prompt step's text, after whatever the agent needs to know first. With nothing to add, it is the text alone. */
export function stepPrompt(task: Task, text: string, resultsFile: string | undefined): string {
  const first = !task.progress?.results.some(({ kind }) => kind === 'prompt');
  return paragraphs(
    first && task.progress?.briefing,
    first && failureBefore(task),
    whereabouts(task),
    readFirst(task),
    earlierResults(task.progress?.results ?? [], resultsFile),
    text,
  );
}

/** Tells an agent that has no memory of the task what it is part of. */
export function recap(task: Task, note: string | undefined, resultsFile: string | undefined): string {
  const results = task.progress?.results ?? [];
  const asked = task.spec.steps
    .slice(0, results.length + 1)
    .flatMap((step) => (step.kind === 'prompt' ? step.text : []));
  return paragraphs(
    `You are taking over the task "${task.spec.title}". The work so far is in this folder: see git status and git log.`,
    asked.length > 0 && paragraphs('What was asked:', ...asked),
    task.progress?.briefing,
    whereabouts(task),
    readFirst(task),
    earlierResults(results, resultsFile),
    note && `The latest hand-over note:\n${note}`,
  );
}

export const repairPrompt = (command: string, output: string): string =>
  paragraphs(
    `The check failed. Fix the cause, without weakening the check. The command was:\n${fenced(command)}`,
    `Its output ended:\n${fenced(tail(output, MAX_FAILURE_CHARS))}`,
  );

export const refusedCommitPrompt = (message: string, { about, output }: HookRefusal): string =>
  paragraphs(
    `A git hook refused the commit of your work. Its output ended:\n${fenced(tail(output, MAX_FAILURE_CHARS))}`,
    about === 'message' && `The commit message was:\n${fenced(head(message, 1000))}\n${ASK_FOR_MESSAGE}`,
    'Fix the cause, without changing or skipping the hook. You need not commit.',
  );

/** For an agent that was stopped while it waited, or that has no memory of asking. */
export const pastAnswer = (question: string, answer: string): string =>
  `You had asked: ${head(question, 2000)}\nThe answer is: ${answer}`;

const failureBefore = ({ lastFailure }: Task) =>
  lastFailure &&
  `An earlier attempt at this task failed, and its changes are still in this folder. It ended with:\n${fenced(boundedFailure(lastFailure))}`;

/** The start says what failed, and the end usually says why. */
export const boundedFailure = (text: string): string =>
  text.length <= MAX_FAILURE_CHARS ? text : `${head(text, 500)}\n${tail(text, MAX_FAILURE_CHARS - 501)}`;

/** What the user wrote in one package of a monorepo is usually about that package. */
function whereabouts({ spec: { cwd }, workspace }: Task): string | undefined {
  const queuedIn = workspace.repos[0]?.queuedIn;
  const start = `You start ${cwd === undefined ? 'at the top' : `in the folder ${JSON.stringify(cwd)}`} of the repository.`;
  if (queuedIn === undefined || queuedIn === cwd) return cwd && start;
  return `${start} The user queued this task from its folder ${JSON.stringify(queuedIn)}, so it is probably about that part.`;
}

const readFirst = ({ spec }: Task) =>
  spec.context.length > 0 && `Read these files first:\n${spec.context.map((file) => `- ${file}`).join('\n')}`;

function earlierResults(results: readonly StepResult[], resultsFile: string | undefined): string | undefined {
  if (results.length === 0) return undefined;
  let room = MAX_INLINE_CHARS;
  const described = results.map(({ index, name, outcome, exitCode, output, outputFile }) => {
    const heading = `Step ${index + 1} (${name}): ${outcome}${exitCode ? `, exit code ${exitCode}` : ''}.`;
    if (!output) return heading;
    const file = outputFile ?? ((room -= output.length) < 0 ? resultsFile : undefined);
    return file ? `${heading} Its output is in the file ${file}` : `${heading}\n${fenced(output)}`;
  });
  return paragraphs('Results of the earlier steps:', ...described);
}
