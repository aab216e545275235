import { count, formatDuration, nameFiles, oneLine } from '../base/text';
import { formatMoment } from '../base/time';
import { pullRequestWords } from '../core/forge/wording';
import { candidateName, candidatesWords, gathered, subtasksAmong } from '../core/opinions/wording';
import { deadlineText } from '../core/question/deadline-text';
import type { QuestionView } from '../core/question/question';
import { outOfReachWords, briefFlagsOf, flagsOf, isFlagged } from '../core/report/report';
import { sizeText, type DiffSize } from '../core/review/review';
import type { DroverEvent } from '../core/task/events';
import type { TaskState } from '../core/task/task';
import { pendingConflicts, type TaskDetail, type TaskView } from '../core/task/view';
import { indented, type Colour, type Line, type Styled } from './output';

const STATE_COLOURS: Readonly<Record<TaskState, Colour>> = {
  draft: 'dim',
  queued: 'dim',
  running: 'cyan',
  waiting: 'yellow',
  review: 'green',
  done: 'green',
  failed: 'red',
  cancelled: 'dim',
};

export const LEVEL_COLOURS = { ok: 'green', absent: 'dim', warning: 'yellow', error: 'red' } as const;

export const stateOf = (task: TaskView): Styled => [task.state, isFlagged(task) ? 'yellow' : STATE_COLOURS[task.state]];

/** Swedish happens to write it as 2026-01-31 23:59:00. */
export const timeOf = (atMs: number): string => new Date(atMs).toLocaleString('sv');

export const diffSize = (size: DiffSize): string => sizeText(size, '-');

/** A failure's first paragraph may end in a command, which must not run into its output. */
const asOneSentence = (detail: string): string => detail.replace(/(?<![.:])\n\n/, ' — ').replace(/\.$/, '');

/** What a task is doing, or why it is not. */
export function statusText(task: TaskView): string {
  const { session, respawn, conflicts } = task;
  const deadline = task.deadline && deadlineText(task.deadline, Date.now());
  const facts =
    task.state === 'running'
      ? [
          task.phase === 'step' ? task.steps > 1 && `step ${(task.step ?? 0) + 1} of ${task.steps}` : task.phase,
          task.landing,
          respawn && `cycle ${respawn.cycle}`,
          session?.doing ?? session?.activity,
          task.detail && !task.outOfReach && 'nothing is moving it on',
          deadline,
          task.warning,
        ]
      : [
          oneLine(
            task.permission ? `asks to run: ${task.permission}` : asOneSentence(task.detail ?? task.reason ?? ''),
            200,
          ),
          deadline,
          task.reason === 'limit' && task.startsAtMs && `held until ${formatMoment(task.startsAtMs)}`,
          task.mayWait && 'may wait for you',
          ...briefFlagsOf(task),
          task.diff?.files && diffSize(task.diff),
          task.check && `check ${task.check}`,
          task.landed && (task.landedUnchecked ? 'landed without its check' : 'landed'),
          conflicts.length > 0 && `conflicts with ${[...new Set(conflicts.map(({ title }) => title))].join(' and ')}`,
          task.conflictsPending && pendingConflicts(task),
          task.stale && 'a task that it follows has changed',
          task.assumed && count(task.assumed, 'assumption'),
          task.candidate?.choice === 'picked' && 'picked',
          task.candidate?.choice === 'dropped' && 'another candidate was picked',
          task.shelf,
        ];
  const where = outOfReachWords(task) ?? (task.executor && `on ${task.executor}`);
  return oneLine([...facts, ...pullRequestWords(task), where].filter(Boolean).join(', '), 400);
}

/** What to know before landing a task, a sentence each. */
export const warningsOf = (task: TaskView | TaskDetail): string[] =>
  [
    ...flagsOf(task),
    ...task.conflicts.map(({ title, files }) => `Conflicts with ${title} in ${nameFiles(files)}.`),
    ...(task.conflictsPending ? ['Whether it has other conflicts is not known yet.'] : []),
    ...(task.stale ? ['A task that it follows has changed since it started.'] : []),
    ...(task.warning ? [task.warning] : []),
  ].map((text) => oneLine(text, 500));

/** Id, state, time in that state, and title with standing: a row for `aligned`. */
export function taskRow(task: TaskView): Line {
  return rowNamed(task, nameOf(task, 80));
}

/** Candidates have the same title. */
export const nameOf = (task: TaskView, max: number): string =>
  oneLine(task.title, max) + (task.candidate ? ` [${candidateName(task).replace('C', 'c')}]` : '');

/** Rows in which the candidates that await a choice sit under one, and subtasks under their parent. */
export function taskRows(tasks: readonly TaskView[]): Line[] {
  const { under, others } = subtasksAmong(tasks);
  return gathered(others).flatMap((together): Line[] => {
    const [first] = together;
    if (!first) return [];
    if (first.candidate?.choice !== 'open')
      return [taskRow(first), ...(under.get(first.id) ?? []).map((task) => rowNamed(task, `  ${nameOf(task, 80)}`))];
    const heading: Line = ['', '', '', `${oneLine(first.title, 80)} (${candidatesWords(together)})`];
    return [heading, ...together.map((task) => rowNamed(task, `  ${candidateName(task)}`))];
  });
}

function rowNamed(task: TaskView, name: string): Line {
  const standing = statusText(task);
  const since: Styled = [formatDuration(Date.now() - task.stateSinceMs), 'dim'];
  return [task.id, stateOf(task), since, name + (standing && ` (${standing})`)];
}

/** A question in full, with the command that answers it. */
export function questionText({ id, task, text, detail, parts, location, deadline, terminal }: QuestionView): string {
  const choices = parts.flatMap((part) => [
    ...(part.text === text || part.text === '' ? [] : [part.text]),
    ...part.options.map(({ label, description }) => `- ${oneLine(label, 500)}${description ? `: ${description}` : ''}`),
    ...(part.multiple ? ['(one or more, with commas between)'] : []),
    ...(part.freeText && part.options.length > 0 ? ['(or your own words)'] : []),
  ]);
  const lines = [
    text,
    detail && detail.text.trim() !== text.trim() && indented(detail.text),
    location && `At ${[location.file, location.line].filter(Boolean).join(':')}`,
    ...choices,
    deadline && `Unanswered in ${formatDuration(deadline.atMs - Date.now())}: ${deadline.then}`,
    `Answer with: drover answer ${id} ${parts.length > 1 ? parts.map(() => 'TEXT').join(' ') : 'TEXT'}`,
    parts.every(({ options }) => options.length > 0) &&
      `Or by number, from 1: drover answer ${id} ${parts.map(() => '--choice N').join(' ')}`,
    terminal && `Or in its terminal: drover attach ${task}`,
  ];
  return indented(lines.filter(Boolean).join('\n'));
}

/** An event for a person, or nothing if another line says the same or it is too small to mention. */
export function eventText(event: DroverEvent, task: TaskView | undefined): Styled | undefined {
  const steps = task?.steps ?? 1;
  switch (event.type) {
    case 'task.queued':
    case 'task.resumed':
    case 'task.cancelled':
      return event.type.slice('task.'.length);
    case 'task.started':
      return event.attempt > 1 ? `started attempt ${event.attempt}` : 'started';
    case 'task.waiting':
      return event.reason === 'question' ? undefined : [`waiting: ${event.reason}`, 'yellow'];
    case 'task.completed': {
      const size = event.diff?.files ? `, ${diffSize(event.diff)}` : '';
      if (task && isFlagged(task)) return [`in review, but not ready: ${statusText(task)}`, 'yellow'];
      return [(event.state === 'review' ? 'ready for review' : 'done') + size, 'green'];
    }
    case 'task.failed':
      return [`failed: ${oneLine(asOneSentence(event.detail), 500)}`, 'red'];
    case 'task.landed':
      return [`landed on ${event.commits.map(({ branch }) => branch).join(', ')}`, 'green'];
    case 'pr.opened':
      return [`opened ${oneLine(event.url, 500)}`, 'green'];
    case 'pr.notice':
      return [oneLine(event.text, 500), 'yellow'];
    case 'step.started':
      return steps > 1 ? `step ${event.step + 1} of ${steps}: ${oneLine(event.name)}` : undefined;
    case 'step.failed':
      return [`step ${event.step + 1} failed`, 'red'];
    case 'step.skipped':
      return `step ${event.step + 1} skipped`;
    case 'question.asked':
      return [`needs you\n${questionText(event.question)}`, 'yellow'];
    case 'question.answered':
      return `answered by ${event.by}: ${oneLine(event.answer)}`;
    case 'question.withdrawn':
      return 'question withdrawn';
    case 'respawn.cycle':
      return `cycle ${event.cycle}: ${oneLine(event.outcome)}, in ${formatDuration(event.durationMs)}`;
    case 'step.completed':
    case 'session.activity':
      return undefined;
  }
}
