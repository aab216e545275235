import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import * as vscode from 'vscode';
import { DroverError } from '../../base/errors';
import type { TimelineEntry } from '../../core/task/timeline';
import type { TaskView } from '../../core/task/view';
import { pathsIn } from '../../webview/messages/paths';

/** Each costs a look at the disk, so only the latest paths, from the start of each text, are considered. */
const MOST_PATHS = 200;
const TEXT_SEARCHED = 4000;

/** Finds the files that a task's output names: in its worktree, or in the checkout once that is gone. */
export class FileLinks {
  #folders: readonly string[] = [];
  #found = new Set<string>();

  /** Which of the paths that the timeline names are files. */
  async existing(task: TaskView, timeline: readonly TimelineEntry[]): Promise<string[]> {
    this.#folders = task.worktree ? [task.worktree] : task.repos;
    const mentions = timeline.flatMap(({ text, detail = '' }) => pathsIn(`${text} ${detail.slice(0, TEXT_SEARCHED)}`));
    const paths = [...new Set(mentions.map(({ path }) => path).reverse())].slice(0, MOST_PATHS);
    const exists = await Promise.all(paths.map(async (path) => this.#found.has(path) || (await this.#locate(path))));
    this.#found = new Set(paths.filter((_, index) => exists[index]));
    return [...this.#found];
  }

  async open(path: string, line = 1): Promise<void> {
    const file = await this.#locate(path);
    if (!file) throw new DroverError('file_missing', `There is no file ${path} in this task's workspace.`);
    const position = new vscode.Position(Math.max(0, line - 1), 0);
    const options = { selection: new vscode.Range(position, position), viewColumn: vscode.ViewColumn.Beside };
    await vscode.commands.executeCommand('vscode.open', vscode.Uri.file(file), options);
  }

  async #locate(path: string): Promise<string | undefined> {
    for (const folder of this.#folders) {
      const file = resolve(folder, path);
      if ((await stat(file).catch(() => undefined))?.isFile()) return file;
    }
    return undefined;
  }
}
