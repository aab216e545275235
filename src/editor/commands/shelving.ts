import type { Api } from '../../api/api';
import type { Commands } from './commands';
import { confirm, nameOf, whileBusy, withCancel } from './dialogs';
import { eachInTurn } from './each-in-turn';

/** Commands that put a task away, or bring it back. */
export function registerShelving(commands: Commands, api: Api): void {
  // A commit runs the repository's hooks, and a restore its setup, so either can take minutes.
  commands.forTasks('markDone', (tasks) =>
    withCancel(`Finishing ${nameOf(tasks)}`, (signal) => eachInTurn(tasks, (task) => api.markDone({ task }, signal))),
  );
  commands.forTasks('restoreTask', (tasks) =>
    withCancel(`Restoring ${nameOf(tasks)}`, (signal) => eachInTurn(tasks, (task) => api.restore({ task }, signal))),
  );
  commands.forEachTask('archive', (task) => api.archive({ task }));
  commands.forEachTask('unarchive', (task) => api.archive({ task, archived: false }));
  commands.forEachTask('removeTask', (task) => whileBusy('Removing', () => api.remove({ task })));

  commands.forTasks('discard', async (tasks) => {
    const detail =
      'Its sessions end, and its worktree and branch are deleted. The work is saved first: Restore Task brings it back.';
    if (await confirm(`Discard ${nameOf(tasks)}?`, detail, 'Discard'))
      await whileBusy('Discarding', () => eachInTurn(tasks, (task) => api.discard({ task })));
  });
}
