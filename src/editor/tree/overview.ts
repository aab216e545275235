import { count, formatUsd, oneLine } from '../../base/text';
import { formatMoment } from '../../base/time';
import type { QueueView } from '../../core/task/view';
import type { Board, Filter } from './board';
import { joined } from './wording';

export const needsYouWords = (amount: number): string => `${count(amount, 'task')} need${amount === 1 ? 's' : ''} you`;

/** Why the queue is not moving, a sentence for each cause. */
export const holdUps = (queue: QueueView | undefined): string[] => [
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
  const spent = queue?.spentTodayUsd ? [`${formatUsd(queue.spentTodayUsd)} spent today.`] : [];
  return {
    needsYou,
    text: joined(...counts.slice(0, needsYou > 0 ? 1 : 2), queue?.paused && 'paused'),
    lines: [`Drover: ${counts.join(', ') || 'no open tasks'}.`, ...holdUps(queue), ...spent],
  };
}
