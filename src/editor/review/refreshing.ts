import { basename, dirname, join } from 'node:path';
import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import type { TaskView } from '../../core/task/view';
import { realPath } from '../folders';
import { isWithin } from '../paths';
import type { Board } from '../tree/board';

/** Save All and a rename of many files come as a burst, which one reading covers. */
const SETTLE_MS = 300;

/** A task's repositories sit side by side, and its view names only the first worktree. */
const holds = ({ worktree, repos, inPlace }: TaskView, path: string): boolean =>
  worktree !== null && !inPlace && isWithin(repos.length > 1 ? dirname(worktree) : worktree, path);

/** Nothing polls git, so this has the engine read again whenever the user may have changed a task's work. */
export function refreshAfterUserChanges(api: Api, board: Board, log: Logger): vscode.Disposable {
  const edited = new Set<string>();
  const watchers = new Map<string, vscode.FileSystemWatcher>();
  let timer: NodeJS.Timeout | undefined;
  let watchTimer: NodeJS.Timeout | undefined;

  /** What the engine finds reaches the board as a change. */
  async function attempt(read: () => Promise<unknown>): Promise<void> {
    if (!vscode.workspace.isTrusted) return;
    await read().catch((error: unknown) => log.warn(`Could not read the tasks' files: ${messageOf(error)}`));
  }

  const refreshAll = coalesce(() => attempt(() => api.refreshReview()));

  function refreshEdited(): void {
    for (const task of edited) void attempt(() => api.get({ task }));
    edited.clear();
  }

  function tasksWith(uris: readonly vscode.Uri[]): TaskView[] {
    const files = uris.filter(({ scheme }) => scheme === 'file').map(({ fsPath }) => fsPath);
    // A file that was deleted or renamed has no real path, but its folder has.
    const paths = files.flatMap((file) => [file, join(realPath(dirname(file)), basename(file))]);
    return board.tasks().filter((task) => paths.some((path) => holds(task, path)));
  }

  function touched(uris: readonly vscode.Uri[]): void {
    const tasks = tasksWith(uris);
    if (tasks.length === 0) return;
    for (const { id } of tasks) edited.add(id);
    clearTimeout(timer);
    timer = setTimeout(refreshEdited, SETTLE_MS);
  }

  /** VS Code does not watch the files of a diff that lie outside its folders, and would go on showing their old text. */
  function watchOpenFolders(): void {
    const open = vscode.workspace.textDocuments.filter(({ uri }) => tasksWith([uri]).length > 0);
    const folders = new Set(open.map(({ uri }) => dirname(uri.fsPath)));
    for (const [folder, watcher] of watchers) if (!folders.has(folder) && watchers.delete(folder)) watcher.dispose();
    for (const folder of [...folders].filter((each) => !watchers.has(each))) {
      const watcher = vscode.workspace.createFileSystemWatcher(
        new vscode.RelativePattern(vscode.Uri.file(folder), '*'),
      );
      watcher.onDidChange((uri) => touched([uri]));
      watchers.set(folder, watcher);
    }
  }

  /** A diff opens all of its files at once. */
  function watchSoon({ uri }: vscode.TextDocument): void {
    if (uri.scheme !== 'file') return;
    clearTimeout(watchTimer);
    watchTimer = setTimeout(watchOpenFolders, SETTLE_MS);
  }

  if (board.tasks().some(({ state, worktree }) => state === 'review' || worktree !== null)) void refreshAll();
  return vscode.Disposable.from(
    vscode.window.onDidChangeWindowState(({ focused }) => focused && refreshAll()),
    vscode.window.onDidEndTerminalShellExecution(
      ({ execution }) => /\b(git|gh)\b/.test(execution.commandLine.value) && refreshAll(),
    ),
    vscode.workspace.onDidSaveTextDocument(({ uri }) => touched([uri])),
    vscode.workspace.onDidSaveNotebookDocument(({ uri }) => touched([uri])),
    vscode.workspace.onDidCreateFiles(({ files }) => touched(files)),
    vscode.workspace.onDidDeleteFiles(({ files }) => touched(files)),
    vscode.workspace.onDidRenameFiles(({ files }) => touched(files.flatMap(({ oldUri, newUri }) => [oldUri, newUri]))),
    vscode.workspace.onDidOpenTextDocument(watchSoon),
    vscode.workspace.onDidCloseTextDocument(watchSoon),
    {
      dispose() {
        for (const each of [timer, watchTimer]) clearTimeout(each);
        for (const watcher of watchers.values()) watcher.dispose();
      },
    },
  );
}
