import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { taskStates } from '../../core/task/task';
import type { Commands } from '../commands/commands';
import { separator } from '../commands/dialogs';
import { foldersIfAny, takeInNested } from '../folders';
import type { Board } from './board';

const ALL_REPOSITORIES = 'allRepositories';

/** The folders whose tasks this window shows: its own, unless it has none or the user asked for all. */
export const foldersInView = (state: vscode.Memento): string[] | undefined =>
  state.get(ALL_REPOSITORIES) ? undefined : foldersIfAny(state);

export function registerFiltering(
  commands: Commands,
  api: Api,
  board: Board,
  state: vscode.Memento,
): vscode.Disposable {
  commands.add('clearFilter', () => board.setFilter({ search: undefined, states: undefined }));

  commands.add('searchTasks', async () => {
    await vscode.commands.executeCommand('drover.tasks.focus');
    const before = board.filter.search;
    const search = (text: string | undefined) => board.setFilter({ search: text?.trim() || undefined });
    const text = await vscode.window.showInputBox({
      title: 'Search Tasks',
      value: before,
      prompt: 'The tree follows as you type. Titles, errors and summaries are searched, of archived tasks too.',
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

  const followFolders = () => board.setFilter({ folders: foldersInView(state) });
  const seen = new Set<string>();
  function consider(repositories: readonly string[]): void {
    const fresh = [...new Set(repositories)].filter((repo) => !seen.has(repo));
    for (const repo of fresh) seen.add(repo);
    if (fresh.length > 0) void takeInNested(state, fresh).then((any) => (any ? followFolders() : undefined));
  }
  return vscode.Disposable.from(
    board.onChange(() => consider(board.busyRepositories)),
    api.watch(({ tasks }) => consider(tasks.flatMap(({ repos }) => repos))),
    vscode.workspace.onDidChangeWorkspaceFolders(followFolders),
  );
}
