import { formatClock } from '../../base/time';
import { count, formatUsd, nameFiles, oneLine } from '../../base/text';
import { openPullRequests, pullRequestTroubles, strangerSentences } from '../forge/wording';
import { doubtsOf, opinionWords } from '../opinions/wording';
import { allows } from '../task/actions';
import type { TimelineEntry } from '../task/timeline';
import type { TaskView } from '../task/view';

/** In the order in which a person should deal with them. */
export const outcomes = [
  'waiting',
  'ready',
  'unchecked',
  'flagged',
  'failed',
  'held',
  'proposed',
  'active',
  'done',
  'cancelled',
] as const;
export type Outcome = (typeof outcomes)[number];

export const outcomeTitles: Readonly<Record<Outcome, string>> = {
  waiting: 'Needs you',
  ready: 'Checked and ready',
  unchecked: 'Ready, not checked',
  flagged: 'Not ready: look first',
  failed: 'Failed',
  held: 'Held by a limit',
  proposed: 'In a pull request',
  active: 'In progress',
  done: 'Done',
  cancelled: 'Cancelled',
};

export type NextAction =
  | 'answer'
  | 'send'
  | 'resume'
  | 'review'
  | 'land'
  | 'retry'
  | 'release'
  | 'watch'
  | 'allow'
  | 'address'
  | 'push'
  | 'browse'
  | 'compare';

/** A stretch of time in which a task did one thing. */
export interface Span {
  readonly fromMs: number;
  readonly toMs: number;
  readonly activity: Exclude<NonNullable<TimelineEntry['lane']>, 'ended'>;
}

export interface ReportedTask extends TaskView {
  readonly outcome: Outcome;
  /** Its open question, why it failed or waits, or else its description. */
  readonly note?: string;
  /** What its agent decided by itself because nobody answered. */
  readonly assumptions: readonly string[];
  readonly next?: NextAction;
  readonly lane: readonly Span[];
}

export interface Spend {
  /** The local date, as YYYY-MM-DD. */
  readonly day: string;
  readonly agent: string;
  readonly costUsd?: number;
  /** Tokens whose cost nothing tells, which are not in `costUsd`. */
  readonly unpricedTokens: number;
}

export interface Report {
  readonly fromMs: number;
  readonly toMs: number;
  /** In the order of `outcomes`. */
  readonly tasks: readonly ReportedTask[];
  /** How many more tasks there were than a report holds. The least pressing are left out. */
  readonly omitted: number;
  /** For the whole queue, whatever the repository, on each day that the report touches. */
  readonly spend: readonly Spend[];
}

/** Whether it is in review, but not ready. */
export const isFlagged = (task: TaskView): boolean =>
  task.state === 'review' &&
  (task.markers !== undefined ||
    task.runsElsewhere !== undefined ||
    task.caveats !== undefined ||
    task.check === 'failed' ||
    doubtsOf(task).length > 0 ||
    task.conflicts.some((conflict) => conflict.task === undefined) ||
    pullRequestTroubles(task).length > 0);

/** It has an open pull request, or will have with nobody's help, and so is not the user's to land. */
export const isProposed = (task: Pick<TaskView, 'pullRequests' | 'publishing'>): boolean =>
  openPullRequests(task).length > 0 || !!task.publishing?.underWay || task.publishing?.waitsFor !== undefined;

export function outcomeOf(task: TaskView): Outcome {
  switch (task.state) {
    case 'waiting':
    case 'failed':
    case 'done':
    case 'cancelled':
      return task.state;
    case 'review':
      if (task.questions > 0) return 'waiting';
      if (isFlagged(task)) return 'flagged';
      if (isProposed(task)) return 'proposed';
      return task.check === 'passed' ? 'ready' : 'unchecked';
    default:
      if (task.questions > 0) return 'waiting';
      return task.reason === 'limit' || task.reason === 'budget' ? 'held' : 'active';
  }
}

const isReadyToLand = (task: TaskView): boolean => allows(task, 'land') && outcomeOf(task) === 'ready' && !task.stale;

export function nextActionOf(task: TaskView): NextAction | undefined {
  const outcome = outcomeOf(task);
  if (allows(task, 'allowHosts') && ['unchecked', 'flagged', 'failed'].includes(outcome)) return 'allow';
  if (task.state === 'review' && task.candidate && task.candidate.choice !== 'picked' && outcome !== 'waiting')
    return 'compare';
  switch (outcome) {
    case 'waiting':
      if (task.questions > 0) return 'answer';
      return allows(task, 'resumeRespawn') ? 'resume' : 'send';
    case 'ready':
    case 'unchecked':
      if (isReadyToLand(task)) return 'land';
      return task.diff?.files ? 'review' : 'watch';
    case 'flagged':
      if (allows(task, 'addressPullRequest')) return 'address';
      if (task.pullRequests && !allows(task, 'pushToPullRequest')) return 'browse';
      return task.diff?.files ? 'review' : 'watch';
    case 'proposed':
      if (allows(task, 'pushToPullRequest') && !task.publishing?.underWay) return 'push';
      return task.pullRequests && 'browse';
    case 'failed':
    case 'cancelled':
      return 'retry';
    case 'held':
      return task.reason === 'limit' ? 'release' : undefined;
    case 'active':
      return task.attempts > 0 ? 'watch' : undefined;
    case 'done':
      return undefined;
  }
}

export function noteOf(task: TaskView, question: string | undefined): string | undefined {
  const finished = task.state === 'review' || task.state === 'done';
  const note = question ?? (finished ? (task.description ?? task.summary) : (task.detail ?? task.session?.doing));
  if (note && task.permission !== undefined) return oneLine(note, 300);
  // Agents write Markdown, whose headings and bold are only clutter in one line of plain text.
  return note ? oneLine(note.replace(/^#+ |\*\*(?=\w)([^*\n]+)\*\*/gm, '$1'), 300) : undefined;
}

/** What speaks against a task whatever its check says, in a few words each for a row. */
export function briefFlagsOf(task: TaskView): string[] {
  const { markers, runsElsewhere, blockedHosts, bulky, caveats, flaky } = task;
  return [
    ...(blockedHosts ? [`blocked ${oneLine(nameFiles(blockedHosts, 2), 60)}`] : []),
    ...(flaky ? ['flaky check'] : []),
    ...(markers ? [`conflict markers in ${oneLine(nameFiles(markers, 2), 60)}`] : []),
    ...(runsElsewhere ? [`changes ${oneLine(nameFiles(runsElsewhere, 2), 60)}`] : []),
    ...(bulky ? [`would commit ${oneLine(nameFiles(bulky, 2), 60)}`] : []),
    ...((caveats?.length ?? 0) > (bulky ? 1 : 0) ? ['may be incomplete'] : []),
    ...(task.weakened && !task.landed ? ['weakens its tests'] : []),
    ...(task.state === 'review' && task.opinion ? [opinionWords(task) ?? ''] : []),
  ];
}

export const outOfReachWords = ({ executor = '', outOfReach }: TaskView): string | undefined =>
  outOfReach &&
  `${executor} out of reach since ${formatClock(outOfReach.sinceMs)}${outOfReach.cancelling ? ', to be cancelled when it answers' : ''}`;

const FLAKY = 'Its check is flaky: it has both failed and passed on the very same files.';
const RED_BASE = 'Its check also fails on the commit that it started from. It can be landed without the check.';

/** What the user should know before trusting a task's work, a sentence each. */
export function flagsOf(task: TaskView & { readonly assumptions?: readonly string[] }): string[] {
  const { markers, runsElsewhere, blockedHosts, caveats = [], check, state, assumptions = [] } = task;
  return [
    ...(markers ? [`Conflict markers in ${nameFiles(markers)}.`] : []),
    ...(state === 'review' && check === 'failed' ? ['Its check fails.'] : []),
    ...(state === 'review' && check === 'stale' ? ['Its files have changed since its check ran.'] : []),
    ...(task.flaky ? [FLAKY] : []),
    ...(task.failsOnBase && !task.landed ? [RED_BASE] : []),
    ...(task.landedUnchecked ? ['It was landed without its check.'] : []),
    ...(runsElsewhere
      ? [`It changes what will run outside its sandbox once it lands: ${nameFiles(runsElsewhere)}.`]
      : []),
    ...(blockedHosts ? [`Its sandbox blocked ${blockedHosts.join(', ')}.`] : []),
    ...caveats,
    ...doubtsOf(task),
    ...pullRequestTroubles(task),
    ...strangerSentences(task),
    ...assumptions.map((text) => `Assumed: ${oneLine(text, 300)}`),
  ];
}

/** Every task names an agent, even one of commands alone. This is the name only if that agent has done something. */
export function agentOf({ agent, usage, session }: TaskView): string | undefined {
  return formatCost(usage) !== undefined || session?.kind === 'agent' ? agent : undefined;
}

/** The outcomes that have tasks, in order. */
export const groupsOf = (report: Report): { outcome: Outcome; tasks: ReportedTask[] }[] =>
  outcomes
    .map((outcome) => ({ outcome, tasks: report.tasks.filter((task) => task.outcome === outcome) }))
    .filter(({ tasks }) => tasks.length > 0);

export function formatTokens(tokens: number): string {
  if (tokens < 1000) return count(tokens, 'token');
  return tokens < 999_500 ? `${Math.round(tokens / 1000)}k tokens` : `${(tokens / 1e6).toFixed(1)}M tokens`;
}

/** A figure that nobody was billed is marked as such. */
export const costCaveats = { reported: '', equivalent: 'API equivalent', priced: 'at your prices' };

/** Money where it is known, else tokens. */
export function formatCost({ costUsd, costBasis, inputTokens, outputTokens }: TaskView['usage']): string | undefined {
  if (!costUsd) return inputTokens + outputTokens ? formatTokens(inputTokens + outputTokens) : undefined;
  return `${formatUsd(costUsd)} ${costCaveats[costBasis ?? 'reported']}`.trim();
}

/** The sum of some spending. Tokens that have no price are named beside the money, never counted as free. */
function formatSpend(spend: readonly Spend[]): string {
  const priced = spend.flatMap(({ costUsd }) => costUsd ?? []);
  const unpriced = spend.reduce((sum, { unpricedTokens }) => sum + unpricedTokens, 0);
  const money = priced.length > 0 && formatUsd(priced.reduce((sum, cost) => sum + cost, 0));
  return [money, unpriced > 0 && formatTokens(unpriced)].filter(Boolean).join(' + ') || '–';
}

/** Spending as a table: a row for each day, a column for each agent. */
export function spendTable(spend: readonly Spend[]) {
  const agents = [...new Set(spend.map(({ agent }) => agent))].sort();
  const row = (label: string, part: readonly Spend[]) => ({
    label,
    cells: agents.map((name) => formatSpend(part.filter(({ agent }) => agent === name))),
    total: formatSpend(part),
  });
  const on = (date: string) => spend.filter(({ day }) => day === date);
  const days = [...new Set(spend.map(({ day }) => day))].sort();
  return { agents, days: days.map((day) => row(day, on(day))), all: row('Total', spend) };
}

/** A chart is about this many pixels wide at most, so finer detail could not be seen. */
const RESOLUTION = 1500;

/** What a task did between two times, from its timeline. The last thing that it began goes on until `toMs`. */
export function laneOf(entries: readonly TimelineEntry[], fromMs: number, toMs: number): Span[] {
  const marks = marksOf(entries);
  const spans = marks.flatMap(({ atMs, activity }, index) => {
    const span = { fromMs: Math.max(atMs, fromMs), toMs: Math.min(marks[index + 1]?.atMs ?? toMs, toMs) };
    return activity !== 'ended' && span.toMs > span.fromMs ? [{ ...span, activity }] : [];
  });
  return merged(spans);
}

function marksOf(entries: readonly TimelineEntry[]) {
  const marks: { atMs: number; activity: Span['activity'] | 'ended' }[] = [];
  let running = true;
  for (const { lane, kind, atMs } of entries.toSorted((a, b) => a.atMs - b.atMs)) {
    if (!lane) continue;
    if (kind === 'state') running = lane === 'working';
    // A session's activity is not charted while its task waits, or after the task is over.
    else if (!running && lane !== 'limit') continue;
    // A limit sends its task back to the queue, but it is the limit that the task is waiting for.
    if (lane === 'queued' && marks.at(-1)?.activity === 'limit') continue;
    if (lane === 'limit' && marks.at(-1)?.activity === 'ended') continue;
    marks.push({ atMs, activity: lane });
  }
  return marks;
}

function merged(spans: readonly Span[]): Span[] {
  const finestMs = ((spans.at(-1)?.toMs ?? 0) - (spans[0]?.fromMs ?? 0)) / RESOLUTION;
  const result: Span[] = [];
  for (const span of spans) {
    const last = result.at(-1);
    const joins = last?.toMs === span.fromMs && (last.activity === span.activity || span.toMs - span.fromMs < finestMs);
    if (joins) result[result.length - 1] = { ...last, toMs: span.toMs };
    else result.push(span);
  }
  return result;
}
