import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { Logger } from '../../base/logger';

/**
 * Nothing polls git. Coming back to the window, or the end of a git command in its terminal, is when a branch may have been pulled
 * or merged by hand.
 */
export function refreshOnFocus(api: Api, log: Logger): vscode.Disposable {
  const refresh = coalesce(async () => {
    if (!vscode.workspace.isTrusted) return;
    await api.refreshReview().catch((error: unknown) => log.warn(`Could not look for conflicts: ${messageOf(error)}`));
  });
  return vscode.Disposable.from(
    vscode.window.onDidChangeWindowState(({ focused }) => focused && refresh()),
    vscode.window.onDidEndTerminalShellExecution(
      ({ execution }) => /\b(git|gh)\b/.test(execution.commandLine.value) && refresh(),
    ),
  );
}
