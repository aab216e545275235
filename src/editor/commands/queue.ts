import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { dispatchersText } from '../../core/scheduling/dispatchers';
import { missedStartMs } from '../../core/scheduling/timing';
import { priorities } from '../../core/task/spec';
import { leftWithoutWords, type TaskView } from '../../core/task/view';
import { serveInBackground, stopServing } from '../../host/background';
import { requireTrust, serverStart } from '../connection';
import type { Commands } from './commands';
import { confirm, nameOf, notify, runs, sayDone, withCancel, withSpinner } from './dialogs';
import { eachInTurn } from './each-in-turn';

/** Commands that decide when a task starts, put it away, or bring it back. */
export function registerQueue(commands: Commands, api: Api): void {
  commands.add('pauseQueue', () => api.pauseQueue({ paused: true }));
  commands.add('resumeQueue', () => api.pauseQueue({ paused: false }));
  commands.add('releaseHolds', () => api.releaseHolds());
  commands.forEachTask('enqueue', (task) => api.enqueue({ task }));
  commands.forEachTask('runNow', (task) => api.runNow({ task }));

  commands.forTasks('duplicateTask', async (tasks) => {
    await eachInTurn(tasks, (task) => api.duplicate({ task }));
    sayDone(`Copied ${nameOf(tasks)} as ${tasks.length === 1 ? 'a draft' : 'drafts'}`);
  });

  commands.forTasks('changePriority', async (tasks) => {
    const items = priorities.toReversed().map((label) => ({
      label,
      description: tasks.every(({ priority }) => priority === label) ? 'current' : undefined,
    }));
    const picked = await vscode.window.showQuickPick(items, { title: `Priority of ${nameOf(tasks)}` });
    if (picked) await eachInTurn(tasks, (task) => api.prioritise({ task, priority: picked.label }));
  });

  // A commit runs the repository's hooks, and a restore its setup, so either can take minutes.
  commands.forTasks('markDone', (tasks) =>
    withCancel(`Finishing ${nameOf(tasks)}`, (signal) => eachInTurn(tasks, (task) => api.markDone({ task }, signal))),
  );
  commands.forTasks('restoreTask', (tasks) =>
    withCancel(`Restoring ${nameOf(tasks)}`, (signal) => eachInTurn(tasks, (task) => api.restore({ task }, signal))),
  );
  commands.forEachTask('archive', (task) => api.archive({ task }));
  commands.forEachTask('unarchive', (task) => api.archive({ task, archived: false }));

  /** The engine restores a task that never started as a draft, and one with unlanded work to review. */
  async function putBack({ id: task, state: was, shelf }: TaskView, signal: AbortSignal): Promise<void> {
    const restored = await api.restore({ task }, signal);
    const { state, attempts } = restored;
    if (was === 'queued' && state === 'draft') await api.enqueue({ task });
    if (was === 'done' && state === 'review') await api.markDone({ task }, signal);
    if (shelf === 'archived') await api.archive({ task });
    if (was !== 'queued' || state !== 'cancelled') return;
    // A candidate is never a draft by itself.
    if (attempts === 0)
      await api.retry({ task, onSchedule: missedStartMs(await api.get({ task }), Date.now()) !== undefined });
    else
      void notify('Information', `${nameOf([restored])} is back with its work, but is no longer queued.`, {
        Retry: runs('drover.retry', task),
      });
  }

  const undoRemoval = (tasks: readonly TaskView[]) =>
    withCancel(`Restoring ${nameOf(tasks)}`, (signal) => eachInTurn(tasks, (_, task) => putBack(task, signal)));

  async function offerUndo(removed: readonly TaskView[]): Promise<void> {
    // Undo matters more than the warning, so it is offered even if the others cannot be listed.
    const inReview = await api.list({ states: ['review'], rescan: false }).catch(() => []);
    const followers = leftWithoutWords(removed, inReview);
    void notify(followers ? 'Warning' : 'Information', `Removed ${nameOf(removed)}. ${followers ?? ''}`.trim(), {
      Undo: commands.guarded('removeTask', () => undoRemoval(removed)),
    });
  }

  commands.forTasks('removeTask', async (tasks) => {
    const removed: TaskView[] = [];
    async function remove(task: string): Promise<void> {
      await api.remove({ task });
      removed.push(...tasks.filter(({ id }) => id === task));
    }
    try {
      await withSpinner('Removing', () => eachInTurn(tasks, remove));
    } finally {
      if (removed.length > 0) await offerUndo(removed);
    }
  });

  commands.forTasks('discard', async (tasks) => {
    const detail =
      'Its sessions end, and its worktree and branch are deleted. The work is saved first: Restore Task brings it back.';
    if (await confirm(`Discard ${nameOf(tasks)}?`, detail, 'Discard'))
      await withSpinner('Discarding', () => eachInTurn(tasks, (task) => api.discard({ task })));
  });
}

export function registerServing(commands: Commands, api: Api, context: vscode.ExtensionContext): void {
  commands.add('serveInBackground', async () => {
    requireTrust();
    const outcome = await withSpinner('Starting', () => serveInBackground(api, serverStart(context, 'always')));
    void notify('Information', `${outcome} It goes on when the editor closes.`);
  });
  commands.add('stopServing', async () => {
    const outcome = await withSpinner('Stopping', () => stopServing(api));
    void notify('Information', `${outcome} ${dispatchersText(await api.queue())}`);
  });
}
