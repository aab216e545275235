import { count } from '../base/text';
import type { TaskView } from '../core/task/view';
import { inertLine } from './inert-text';
import { needsYouWords } from './tree/overview';

export interface News {
  readonly message: string;
  readonly isWarning: boolean;
  /** Buttons, and the command with arguments that each runs. */
  readonly actions: Readonly<Record<string, readonly [command: string, ...args: string[]]>>;
}

/** One notification for the tasks that have had something happen, going by how each stands now. */
export function newsOf(tasks: readonly TaskView[], includesReview: boolean): News | undefined {
  const asking = tasks.filter(({ questions }) => questions > 0);
  const failed = tasks.filter(({ state }) => state === 'failed');
  const ready = includesReview ? tasks.filter(({ state, questions }) => state === 'review' && questions === 0) : [];
  const [first, second] = [...asking, ...failed, ...ready];
  if (!first) return undefined;
  const isWarning = failed.length > 0;

  if (second) {
    const parts = [
      asking.length > 0 && needsYouWords(asking.length),
      failed.length > 0 && `${count(failed.length, 'task')} failed`,
      ready.length > 0 && `${count(ready.length, 'task')} ${ready.length === 1 ? 'is' : 'are'} ready for review`,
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
      message: `${title} needs you.`,
      isWarning,
      actions: { 'Show Question': ['drover.nextWaiting', first.id] },
    };
  if (isWarning) {
    const actions = { 'Show Log': ['drover.showLog', first.id], Retry: ['drover.retry', first.id] } as const;
    return { message: `${title} failed. ${inertLine(first.detail ?? '', 400)}`, isWarning, actions };
  }
  return {
    message: `${title} is ready for review.`,
    isWarning,
    actions: { 'Show Changes': ['drover.showChanges', first.id] },
  };
}
