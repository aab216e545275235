import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import { DroverError } from '../base/errors';
import { isWithin } from './paths';

/** The engine knows repositories by their real paths. */
export const realPath = (path: string): string => (existsSync(path) ? realpathSync.native(path) : path);

/** The window's folders. One that is in no repository stands for the repositories directly inside it, if it has any. */
export const windowFolders = (): string[] =>
  (vscode.workspace.workspaceFolders ?? [])
    .filter(({ uri }) => uri.scheme === 'file')
    .map(({ uri }) => realPath(uri.fsPath))
    .flatMap((folder) => {
      const inside = checkoutOf(folder) === undefined ? checkoutsIn(folder) : [];
      return inside.length > 0 ? inside : folder;
    });

const NESTED = 'nestedRepositories';

/** As a filter for tasks: a window with no folder sees them all. */
export function foldersIfAny(state: vscode.Memento): string[] | undefined {
  const folders = windowFolders();
  const nested = state.get<string[]>(NESTED, []).filter((repo) => folders.some((folder) => isWithin(folder, repo)));
  return folders.length > 0 ? [...folders, ...nested] : undefined;
}

/** A repository deep inside the window's folders becomes one of them once it is given a task. Says whether any did. */
export async function takeInNested(state: vscode.Memento, repos: readonly string[]): Promise<boolean> {
  const folders = foldersIfAny(state) ?? [];
  const added = repos.filter((repo) => !folders.includes(repo) && folders.some((folder) => isWithin(folder, repo)));
  if (added.length > 0) await state.update(NESTED, [...state.get<string[]>(NESTED, []), ...added]);
  return added.length > 0;
}

/** An empty `.git` folder makes none. Codex's sandbox puts one in the temporary folder while a command runs. */
export function isCheckout(path: string): boolean {
  const git = join(path, '.git');
  return (
    existsSync(join(git, 'HEAD')) || (existsSync(git) && statSync(git, { throwIfNoEntry: false })?.isFile() === true)
  );
}

function checkoutsIn(folder: string): string[] {
  try {
    return readdirSync(folder)
      .map((name) => join(folder, name))
      .filter(isCheckout);
  } catch {
    // The engine says what is wrong with the folder if a task is queued in it.
    return [];
  }
}

/** The top of the checkout that holds a file or folder. */
export function checkoutOf(path: string): string | undefined {
  if (isCheckout(path)) return realPath(path);
  return dirname(path) === path ? undefined : checkoutOf(dirname(path));
}

/** Where a new task would run: the repository of the active file if it is in this window, else the first one open. */
export function currentFolder(uri = vscode.window.activeTextEditor?.document.uri): string {
  const ofFile =
    uri?.scheme === 'file' && vscode.workspace.getWorkspaceFolder(uri) ? checkoutOf(uri.fsPath) : undefined;
  const folders = windowFolders();
  const folder = ofFile ?? folders.find((each) => checkoutOf(each) !== undefined) ?? folders[0];
  if (folder === undefined) throw new DroverError('no_folder', 'No folder is open. Open a git repository first.');
  return folder;
}
