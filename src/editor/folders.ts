import { existsSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import { DroverError } from '../core/errors';

/** The engine knows repositories by their real paths. */
export const realPath = (path: string): string => (existsSync(path) ? realpathSync.native(path) : path);

export const windowFolders = (): string[] =>
  (vscode.workspace.workspaceFolders ?? [])
    .filter(({ uri }) => uri.scheme === 'file')
    .map(({ uri }) => realPath(uri.fsPath));

/** The top of the checkout that holds a file or folder. */
export function checkoutOf(path: string): string | undefined {
  if (existsSync(join(path, '.git'))) return realPath(path);
  return dirname(path) === path ? undefined : checkoutOf(dirname(path));
}

/** Where a new task would run: the repository of the file at hand if it is in this window, else the first one open. */
export function folderAtHand(uri = vscode.window.activeTextEditor?.document.uri): string {
  const ofFile =
    uri?.scheme === 'file' && vscode.workspace.getWorkspaceFolder(uri) ? checkoutOf(uri.fsPath) : undefined;
  const folders = windowFolders();
  const folder = ofFile ?? folders.find((each) => checkoutOf(each) !== undefined) ?? folders[0];
  if (folder === undefined) throw new DroverError('no_folder', 'No folder is open. Open a git repository first.');
  return folder;
}
