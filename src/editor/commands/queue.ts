import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { dispatchersText } from '../../core/scheduling/dispatchers';
import { priorities } from '../../core/task/spec';
import { serveInBackground, stopServing } from '../../host/background';
import { requireTrust, serverStart } from '../connection';
import type { Commands } from './commands';
import { confirm, nameOf, notify, sayDone, withCancel, withSpinner } from './dialogs';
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
  commands.forEachTask('removeTask', (task) => withSpinner('Removing', () => api.remove({ task })));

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
