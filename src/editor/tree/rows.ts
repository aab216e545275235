import { basename } from 'node:path';
import { formatDuration, head, oneLine } from '../../base/text';
import { commentStandings, pullRequestName, standingWords } from '../../core/forge/wording';
import { candidateName, candidatesWords } from '../../core/opinions/wording';
import { deadlineText } from '../../core/question/deadline-text';
import { flagsOf, isFlagged, isProposed } from '../../core/report/report';
import type { Activity } from '../../core/session/reading';
import type { SessionView } from '../../core/session/session';
import { actionWords } from '../../core/task/actions';
import { stepText, type Step } from '../../core/task/spec';
import type { Usage } from '../../core/task/usage';
import type { TaskDetail, TaskView } from '../../core/task/view';
import { inertMarkdown } from '../inert-text';
import { conflictWords, costWords, describeAt, joined, sessionWordsAt, sizeWords, statusAt } from './wording';

/** A codicon's name and a theme colour's. */
export type Icon = readonly [name: string, color?: string];

export interface Row {
  readonly label: string;
  /** What a screen reader says in place of a shortened label. */
  readonly name?: string;
  readonly description: string;
  readonly icon: Icon;
  readonly tooltip?: string;
  /** Words for the `when` clauses of its menu: its kind or state, then its actions. */
  readonly context?: string;
}

/** A row under a task. */
export interface ChildRow extends Row {
  readonly key: string;
  /** The session whose log a click shows. */
  readonly session?: string;
}

// The list's own colours are unset in high contrast, and the green for a passed test is faint on white.
const ATTENTION = 'charts.yellow';
const GOOD = 'charts.green';
const BAD = 'charts.red';
const BUSY: Icon = ['loading~spin'];
const WARNING: Icon = ['warning', ATTENTION];

/** VS Code never shortens a title, so a long one would push the description out of sight. */
const TITLE_CHARACTERS = 40;
/** A sidebar of the default width shows about 33 characters, and a row that needs the user must have room to say why. */
const PRESSING_TITLE_CHARACTERS = 20;

/** Sessions listed under a task. A night of retries makes many, and its panel has them all. */
const SESSIONS_SHOWN = 12;
const COMMENTS_SHOWN = 12;

const activityIcons: Partial<Record<Activity, Icon>> = {
  idle: ['circle-large-outline'],
  retrying: ['sync', ATTENTION],
  permission: ['shield', ATTENTION],
  plan: ['checklist', ATTENTION],
  question: ['question', ATTENTION],
  dialog: ['question', ATTENTION],
  limit: ['watch', ATTENTION],
  error: ['error', BAD],
  unknown: ['eye'],
};

const outcomeIcons = { completed: ['pass', GOOD], failed: ['error', BAD], skipped: ['debug-step-over'] } as const;

export function iconOf(task: TaskView): Icon {
  const activity = task.session?.activity;
  if (task.questions > 0)
    return (
      (activity === 'permission' || activity === 'plan' ? activityIcons[activity] : undefined) ?? [
        'question',
        ATTENTION,
      ]
    );
  switch (task.state) {
    case 'draft':
      return ['edit'];
    case 'queued':
      return task.blocked ? WARNING : [task.reason === 'pause' ? 'debug-pause' : 'clock'];
    case 'running':
      if (task.warning) return WARNING;
      return (
        (task.session?.kind === 'agent' ? activityIcons[task.session.activity] : undefined) ??
        (task.conflicts.length > 0 ? WARNING : BUSY)
      );
    case 'waiting':
      return ['debug-pause', ATTENTION];
    case 'review':
      if (task.conflicts.length > 0 || task.stale || isFlagged(task)) return WARNING;
      return task.check === 'passed' && !isProposed(task) ? ['verified', GOOD] : ['git-pull-request'];
    case 'done':
      return [task.landed ? 'git-merge' : 'pass', GOOD];
    case 'failed':
      return ['error', BAD];
    case 'cancelled':
      return ['circle-slash'];
  }
}

const repositoryNames = ({ repos }: TaskView): string => oneLine(repos.map((repo) => basename(repo)).join(', '), 40);

export function taskRow(task: TaskView, nowMs: number, namesRepository = false): Row {
  const name = oneLine(task.candidate?.choice === 'open' ? candidateName(task) : task.title, 200);
  const icon = iconOf(task);
  const isPressing = icon[1] === ATTENTION || icon[1] === BAD;
  return {
    label: oneLine(name, isPressing ? PRESSING_TITLE_CHARACTERS : TITLE_CHARACTERS),
    name,
    description: joined(namesRepository && repositoryNames(task), describeAt(task, nowMs)),
    icon,
    context: `${task.state} ${actionWords([task])}`,
  };
}

/** The row that the candidates for one prompt sit under. */
export const candidatesRow = (candidates: readonly TaskView[]): Row => ({
  label: oneLine(candidates[0]?.title ?? '', TITLE_CHARACTERS),
  description: candidatesWords(candidates),
  icon: ['layers'],
  context: `candidates compareCandidates${candidates.every(({ state }) => state === 'draft') ? ' enqueue' : ''}`,
});

export function childRows(task: TaskDetail, nowMs: number): ChildRow[] {
  const conflicts = task.conflicts.map((conflict, index): ChildRow => {
    const files = conflict.files.map((file) => oneLine(file));
    const label = oneLine(conflictWords(conflict));
    return {
      key: `conflict ${index}`,
      label,
      description: files.join(', '),
      tooltip: [label, ...files].join('\n'),
      icon: WARNING,
    };
  });
  const flags = flagsOf(task).map((flag, index): ChildRow => {
    return { key: `flag ${index}`, label: oneLine(flag), description: '', tooltip: oneLine(flag, 600), icon: WARNING };
  });
  const steps =
    task.steps > 1 || task.sessions.length === 0
      ? task.spec.steps.map((step, index) => stepRow(task, step, index))
      : [];
  const sessions = task.sessions.filter(
    (session, index) => !session.exit || index >= task.sessions.length - SESSIONS_SHOWN,
  );
  const sessionRows = sessions.map((session) => sessionRow(task, session, nowMs));
  return [...flags, ...conflicts, ...pullRequestRows(task), ...steps, ...sessionRows];
}

/** Each pull request, and the comments on them that the agent has not had. */
function pullRequestRows({ pullRequests = [], pullRequestComments = [] }: TaskDetail): ChildRow[] {
  const context = 'pullRequest openPullRequest';
  const own = pullRequests.map((pr): ChildRow => {
    const row = { key: `pr ${pr.url}`, label: pullRequestName(pr), description: standingWords(pr) };
    return { ...row, tooltip: oneLine(pr.url, 300), icon: ['git-pull-request'], context };
  });
  const comments = pullRequestComments
    .filter(({ standing }) => standing === 'unsent' || standing === 'untrusted')
    .slice(-COMMENTS_SHOWN)
    .map(({ id, author, place, text, standing }): ChildRow => {
      const label = oneLine(`${author}: ${text}`, 80);
      const description = joined(place && oneLine(place), commentStandings[standing]);
      return { key: `comment ${id}`, label, description, tooltip: oneLine(text, 600), icon: ['comment'], context };
    });
  return [...own, ...comments];
}

function stepRow(task: TaskDetail, step: Step, index: number): ChildRow {
  const row = { key: `step ${index}`, label: `${index + 1}. ${oneLine(step.name ?? stepText(step), 80)}` };
  const result = task.results.find((each) => each.index === index);
  if (result) {
    const description = joined(result.outcome, result.outcome !== 'skipped' && formatDuration(result.durationMs));
    return { ...row, description, icon: outcomeIcons[result.outcome], session: result.session };
  }
  const isCurrent = task.step === index && (task.state === 'running' || task.state === 'waiting');
  // Conflicts have rows of their own.
  return isCurrent
    ? { ...row, description: task.state, icon: iconOf({ ...task, conflicts: [] }), session: task.session?.id }
    : { ...row, description: step.kind, icon: ['circle-large-outline'] };
}

function sessionRow(task: TaskDetail, session: SessionView, nowMs: number): ChildRow {
  const { id, kind, exit } = session;
  const hasFailed = exit?.cause === 'exited' && Boolean(exit.code);
  return {
    key: `session ${id}`,
    label: oneLine(
      kind === 'setup' || kind === 'check' || kind === 'teardown'
        ? `${kind}: ${session.label}`
        : (session.name ?? session.label),
      80,
    ),
    description: joined(sessionWordsAt(session, nowMs), task.attempts > 1 && `attempt ${session.attempt}`),
    tooltip: oneLine(joined(session.name && session.label, session.evidence), 300) || undefined,
    icon: [kind === 'agent' ? 'hubot' : 'terminal', hasFailed ? BAD : undefined],
    context: exit ? 'session ' : `session openInTerminal${session.owner === 'user' ? ' endSession' : ''}`,
    session: id,
  };
}

const basisWords = {
  reported: undefined,
  equivalent: 'what the API would have cost',
  priced: 'at the prices in your settings',
};

function spendWords(usage: Usage): string {
  const tokens = usage.inputTokens + usage.outputTokens;
  const cost = costWords(usage);
  return joined(
    cost,
    cost && usage.costBasis && basisWords[usage.costBasis],
    tokens > 0 && `${tokens.toLocaleString()} tokens`,
  );
}

/** Markdown that says what a task is doing and how Drover knows. */
export function tooltipAt(task: TaskView, nowMs: number): string {
  const { session } = task;
  const facts: [string, string | false | undefined][] = [
    ['Now', task.state === 'failed' ? `failed: ${task.detail ?? ''}` : statusAt(task, nowMs)],
    ['Command', task.permission],
    ['Unanswered', task.deadline && deadlineText(task.deadline, nowMs)],
    ['May wait', task.mayWait?.join(' ')],
    ['Evidence', session && joined(session.evidence, session.screenOnly && 'from the screen alone, with no hooks')],
    ...flagsOf(task).map((flag): [string, string] => ['Look first', flag]),
    ['Assumptions', task.assumed !== undefined && `${task.assumed}, listed under its row`],
    ['Warning', task.warning],
    ['Stale', task.stale && 'a task that it follows has changed since it started'],
    ...task.conflicts.map((conflict): [string, string] => [
      conflictWords(conflict),
      head(conflict.files.join(', '), 300),
    ]),
    ['Respawn', task.respawn && `cycle ${task.respawn.cycle}, ${task.respawn.phase}`],
    ['Issue', task.issue],
    ...(task.pullRequests ?? []).map((pr): [string, string] => [
      pullRequestName(pr),
      joined(standingWords(pr), pr.url),
    ]),
    ['Executor', task.executor],
    ['Agent', !task.commandsOnly && joined(task.agent, task.model ?? task.usage.model)],
    ['Context', session?.contextPercent !== undefined && `${Math.round(session.contextPercent)}% used`],
    ['Spent', spendWords(task.usage)],
    ['Changes', task.state !== 'review' && task.diff && sizeWords(task.diff)],
    ['Branch', task.branch !== null && `${task.branch}${task.base ? ` from ${task.base}` : ''}`],
    ['Task', joined(task.id, ...task.repos.map((repo) => basename(repo)))],
  ];
  const lines = facts.flatMap(([name, value]) =>
    value ? [`**${inertMarkdown(name)}:** ${inertMarkdown(head(value, 600))}`] : [],
  );
  const account = task.description ?? task.summary;
  const summary = account ? ['---', inertMarkdown(head(account, 600))] : [];
  return [`### ${inertMarkdown(task.title)}`, lines.join('  \n'), ...summary].join('\n\n');
}
