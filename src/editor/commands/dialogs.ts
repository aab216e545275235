import { setTimeout } from 'node:timers/promises';
import * as vscode from 'vscode';
import { count } from '../../base/text';
import type { TaskView } from '../../core/task/view';
import { inertLine, inertMessage } from '../inert-text';

/** How long the status bar confirms a command whose effect may be out of sight. */
const CONFIRMATION_MS = 4000;

/** Work that is over sooner than this would only make its notification flash. */
const BRIEF_MS = 600;

/** One task by its title, or several by their number. Safe to show anywhere. */
export const nameOf = (tasks: readonly Pick<TaskView, 'title'>[]): string =>
  tasks.length === 1 && tasks[0] ? `"${inertLine(tasks[0].title, 60)}"` : count(tasks.length, 'task');

export const separator = (label: string): vscode.QuickPickItem => ({ label, kind: vscode.QuickPickItemKind.Separator });

export const sayDone = (message: string): void =>
  void vscode.window.setStatusBarMessage(`$(check) ${message}`, CONFIRMATION_MS);

/** The buttons of a notification, and what each does. */
export type Buttons = Readonly<Record<string, () => unknown>>;

export const runs =
  (command: string, ...args: unknown[]) =>
  () =>
    vscode.commands.executeCommand(command, ...args);

/** In a remote window, a machine's settings are only under Remote. */
export const showSettings = (query: string) =>
  runs(`workbench.action.open${vscode.env.remoteName === undefined ? '' : 'Remote'}Settings`, { query });

/** Shows a notification, and resolves once it is closed and its button's work is done. */
export async function notify(level: 'Information' | 'Warning' | 'Error', text: string, buttons: Buttons = {}) {
  const chosen = await vscode.window[`show${level}Message`](inertMessage(text), ...Object.keys(buttons));
  await buttons[chosen ?? '']?.();
}

/** For tasks that were just queued: where the deadline that they ask for would not hold. */
export function warnOfWaits(tasks: readonly TaskView[]): void {
  const warnings = [...new Set(tasks.flatMap(({ mayWait = [] }) => mayWait))];
  if (warnings.length > 0) void notify('Warning', warnings.join(' '));
}

/** The trimmed text, or nothing if the user left. */
export const askForLine = async (options: vscode.InputBoxOptions): Promise<string | undefined> =>
  (await vscode.window.showInputBox({ ignoreFocusOut: true, ...options }))?.trim();

export const confirm = async (question: string, detail: string, action: string): Promise<boolean> =>
  (await vscode.window.showWarningMessage(question, { modal: true, detail }, action)) === action;

/** Stands in for a picker that takes a moment to fill, so that keys meant for it do not go into a file. */
export function showBusyPicker(title: string): { readonly wasLeft: boolean; close(): void } {
  const box = Object.assign(vscode.window.createQuickPick(), { title, busy: true, ignoreFocusOut: true });
  const shown = { wasLeft: false, close: () => box.dispose() };
  box.onDidHide(() => (shown.wasLeft = true));
  box.show();
  return shown;
}

/** Work that is over at once, or that cannot stop half-way. It shows in the status bar. */
export const withSpinner = async <Result>(title: string, work: () => Promise<Result>): Promise<Result> =>
  vscode.window.withProgress({ location: vscode.ProgressLocation.Window, title }, work);

/** Work that may be long. If it is, it gets a notification whose Cancel button aborts the signal. */
export async function withCancel<Result>(
  title: string,
  work: (signal: AbortSignal, say: (message: string) => void) => Promise<Result>,
): Promise<Result> {
  const cancellation = new AbortController();
  let latest: string | undefined;
  let shown: vscode.Progress<{ message?: string }> | undefined;
  const working = work(cancellation.signal, (message) => {
    latest = inertLine(message);
    shown?.report({ message: latest });
  });
  const over = Promise.allSettled([working]);
  if (await withSpinner(title, () => Promise.race([over, setTimeout(BRIEF_MS)]))) return working;
  const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
  return vscode.window.withProgress(options, (progress, token) => {
    shown = progress;
    progress.report({ message: latest });
    token.onCancellationRequested(() => cancellation.abort());
    return working;
  });
}
