import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { priorities } from '../../core/task/spec';
import type { Commands } from './commands';
import { nameOf, sayDone } from './dialogs';
import { eachInTurn } from './each-in-turn';

/** Commands on what starts when. */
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
}
