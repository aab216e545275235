import { count, formatUsd, oneLine } from '../../base/text';
import { formatMoment } from '../../base/time';
import { deadlineText } from '../../core/question/deadline-text';
import { flagsOf, isFlagged } from '../../core/report/report';
import { dispatchersText, isServer } from '../../core/scheduling/dispatchers';
import { allows } from '../../core/task/actions';
import type { QueueView, TaskView } from '../../core/task/view';
import { inertLine } from '../inert-text';
import type { Board, Filter } from './board';
import { conflictWords, joined } from './wording';

export const needsYouWords = (amount: number): string => `${count(amount, 'task')} need${amount === 1 ? 's' : ''} you`;

/** Why the queue is not moving, a sentence for each cause. */
export const stallReasons = (queue: QueueView | undefined): string[] => [
  ...(queue?.paused ? ['The queue is paused.'] : []),
  ...(queue?.holds ?? []).map(({ agent, text, untilMs }) =>
    oneLine(
      untilMs === undefined
        ? `${agent} is held: ${text}`
        : `${agent} is at a usage limit until ${formatMoment(untilMs)}.`,
      200,
    ),
  ),
];

export const filterWords = ({ folders, search, states }: Filter): string =>
  joined(!folders && 'all repositories', search !== undefined && `"${oneLine(search, 40)}"`, states?.join(', '));

/** The board in a few words for the status bar, and in a few lines for its tooltip. */
export function overviewOf(board: Board): { needsYou: number; text: string; lines: string[] } {
  const needsYou = board.inGroup('needsYou').length;
  const running = board.inGroup('running').length;
  const queued = board.inGroup('queued').filter(({ state }) => state === 'queued').length;
  const review = board.inGroup('review').length;
  const { queue } = board;
  const counts = [
    needsYou > 0 && needsYouWords(needsYou),
    running > 0 && `${running} running`,
    review > 0 && `${review} to review`,
    queued > 0 && `${queued} queued`,
  ].filter((words) => words !== false);
  const isServed = queue?.dispatchers?.some(isServer);
  const keptMoving = queue ? [dispatchersText(queue)] : [];
  const spent = queue?.spentTodayUsd ? [`${formatUsd(queue.spentTodayUsd)} spent today.`] : [];
  return {
    needsYou,
    text: joined(...counts.slice(0, needsYou > 0 ? 1 : 2), queue?.paused && 'paused', isServed && 'stays up'),
    lines: [`Drover: ${counts.join(', ') || 'no open tasks'}.`, ...stallReasons(queue), ...keptMoving, ...spent],
  };
}

export interface Announcement {
  readonly message: string;
  readonly isWarning: boolean;
  /** Buttons, and the command with arguments that each runs. */
  readonly actions: Readonly<Record<string, readonly [command: string, ...args: string[]]>>;
}

const tasksAre = (amount: number): string => `${count(amount, 'task')} ${amount === 1 ? 'is' : 'are'}`;

/** One notification about these tasks, from the state that each is in now. */
export function announcementOf(tasks: readonly TaskView[], includesReview: boolean): Announcement | undefined {
  const asking = tasks.filter(({ questions }) => questions > 0);
  const failed = tasks.filter(({ state }) => state === 'failed');
  const inReview = includesReview ? tasks.filter(({ state, questions }) => state === 'review' && questions === 0) : [];
  const flagged = inReview.filter(isFlagged);
  const ready = inReview.filter((task) => !isFlagged(task));
  const [first, second] = [...asking, ...failed, ...inReview];
  if (!first) return undefined;
  const isWarning = failed.length > 0 || flagged.length > 0;

  if (second) {
    const parts = [
      asking.length > 0 && needsYouWords(asking.length),
      failed.length > 0 && `${count(failed.length, 'task')} failed`,
      flagged.length > 0 && `${tasksAre(flagged.length)} in review but not ready`,
      ready.length > 0 && `${tasksAre(ready.length)} ready for review`,
    ];
    const message = `${parts.filter(Boolean).join(', ')}.`;
    const show = { 'Show Tasks': ['drover.tasks.focus'] } as const;
    return {
      message,
      isWarning,
      actions: asking.length > 0 ? { 'Go to First': ['drover.nextWaiting'], ...show } : show,
    };
  }

  const title = `"${inertLine(first.title, 80)}"`;
  if (asking.length > 0)
    return {
      message:
        (first.permission ? `${title} asks to run: ${inertLine(first.permission, 200)}` : `${title} needs you.`) +
        (first.deadline ? ` (Unanswered, ${deadlineText(first.deadline, Date.now())}.)` : ''),
      isWarning,
      actions: { 'Show Question': ['drover.nextWaiting', first.id] },
    };
  if (failed.length > 0) {
    // What follows is a check's output, which is for the log.
    const [why = ''] = first.reason === 'check' ? (first.detail ?? '').split('\n\n') : [first.detail];
    const followUp =
      allows(first, 'sendFollowUp') && ({ 'Send Follow-up': ['drover.sendFollowUp', first.id] } as const);
    const actions = {
      'Show Log': ['drover.showLog', first.id],
      ...followUp,
      Retry: ['drover.retry', first.id],
    } as const;
    return { message: `${title} failed. ${inertLine(why, 400)}`, isWarning, actions };
  }
  const standing = flagged.length > 0 ? 'is in review, but not ready.' : 'is ready for review.';
  const facts = [...flagsOf(first), ...first.conflicts.map((conflict) => `${conflictWords(conflict)}.`)];
  return {
    message: `${title} ${standing} ${inertLine(facts.join(' '), 400)}`.trim(),
    isWarning,
    actions: { 'Show Changes': ['drover.showChanges', first.id] },
  };
}

/** One notification for what these tasks' pull requests have for the user. */
export function pullRequestAnnouncement(
  tasks: readonly TaskView[],
  news: ReadonlyMap<string, readonly string[]>,
): Announcement | undefined {
  const [first, second] = tasks;
  if (!first) return undefined;
  if (second) {
    const message = `The pull requests of ${count(tasks.length, 'task')} have something for you.`;
    return { message, isWarning: true, actions: { 'Show Tasks': ['drover.tasks.focus'] } };
  }
  return {
    message: `"${inertLine(first.title, 80)}": ${inertLine(news.get(first.id)?.join(' ') ?? '', 600)}`,
    isWarning: true,
    actions: {
      ...(allows(first, 'addressPullRequest') && { 'Send Feedback to Agent': ['drover.addressPullRequest', first.id] }),
      ...(allows(first, 'openPullRequest') && { 'Open Pull Request': ['drover.openPullRequest', first.id] }),
    },
  };
}
