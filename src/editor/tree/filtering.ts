import * as vscode from 'vscode';
import { taskStates } from '../../core/task/task';
import type { Commands } from '../commands/commands';
import { separator } from '../commands/dialogs';
import { foldersIfAny } from '../folders';
import type { Board } from './board';

const ALL_REPOSITORIES = 'allRepositories';

/** The folders whose tasks this window shows: its own, unless it has none or the user asked for all. */
export const foldersInView = (state: vscode.Memento): string[] | undefined =>
  state.get(ALL_REPOSITORIES) ? undefined : foldersIfAny();

export function registerFiltering(commands: Commands, board: Board, state: vscode.Memento): vscode.Disposable {
  commands.add('clearFilter', () => board.setFilter({ search: undefined, states: undefined }));

  commands.add('searchTasks', async () => {
    await vscode.commands.executeCommand('drover.tasks.focus');
    const before = board.filter.search;
    const search = (text: string | undefined) => board.setFilter({ search: text?.trim() || undefined });
    const text = await vscode.window.showInputBox({
      title: 'Search Tasks',
      value: before,
      prompt: 'The tree follows as you type, archived tasks too.',
      validateInput: (value) => void search(value),
    });
    await search(text ?? before);
  });

  commands.add('filterTasks', async () => {
    const everywhere = {
      label: 'All repositories',
      description: "not only this window's",
      picked: !board.filter.folders,
    };
    const stateItems = taskStates.map((label) => ({ label, picked: board.filter.states?.includes(label) }));
    const picked = await vscode.window.showQuickPick<vscode.QuickPickItem>(
      [everywhere, separator('only these states'), ...stateItems],
      { title: 'Filter Tasks', placeHolder: 'With no state ticked, all are shown', canPickMany: true },
    );
    if (!picked) return;
    await state.update(ALL_REPOSITORIES, picked.includes(everywhere));
    const states = stateItems.filter((item) => picked.includes(item)).map(({ label }) => label);
    await board.setFilter({ folders: foldersInView(state), states: states.length > 0 ? states : undefined });
  });

  return vscode.workspace.onDidChangeWorkspaceFolders(() => board.setFilter({ folders: foldersInView(state) }));
}
