import * as vscode from 'vscode';
import type { TaskView } from '../../core/task-view';
import { count } from '../../core/text';
import { inertLine } from '../inert-text';

/** How long the status bar confirms a command whose effect may be out of sight. */
const CONFIRMATION_MS = 4000;

/** One task by its title, or several by their number. Safe to show anywhere. */
export const nameOf = (tasks: readonly Pick<TaskView, 'title'>[]): string =>
  tasks.length === 1 && tasks[0] ? `"${inertLine(tasks[0].title, 60)}"` : count(tasks.length, 'task');

export const sayDone = (message: string): void =>
  void vscode.window.setStatusBarMessage(`$(check) ${message}`, CONFIRMATION_MS);

export const confirm = async (question: string, detail: string, action: string): Promise<boolean> =>
  (await vscode.window.showWarningMessage(question, { modal: true, detail }, action)) === action;

/** Long work, with a notification whose Cancel button aborts the signal. */
export const withCancel = async <Result>(
  title: string,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> =>
  vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title, cancellable: true },
    (_, token) => {
      const cancellation = new AbortController();
      token.onCancellationRequested(() => cancellation.abort());
      return work(cancellation.signal);
    },
  );

/** Work that is usually over at once, and so shows only in the status bar. */
export const whileBusy = async <Result>(title: string, work: () => Promise<Result>): Promise<Result> =>
  vscode.window.withProgress({ location: vscode.ProgressLocation.Window, title }, work);
