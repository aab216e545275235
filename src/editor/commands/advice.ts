import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { DroverError, messageOf } from '../../base/errors';
import { inertMessage } from '../inert-text';
import { withCancel } from './dialogs';

type WaysOut = Readonly<Record<string, () => Thenable<unknown>>>;

const command =
  (name: string, ...args: unknown[]) =>
  () =>
    vscode.commands.executeCommand(name, ...args);

/** Buttons for an error. One that repairs the cause goes on to run the command again. */
function waysOut(api: Api, error: unknown, retry: () => Promise<void>): WaysOut {
  if (!(error instanceof DroverError)) return { 'Show Output': command('drover.showOutput') };
  const { code, data } = error;
  switch (code) {
    case 'untrusted_workspace':
      return { 'Manage Workspace Trust': command('workbench.trust.manage') };
    case 'no_folder':
      return { 'Open Folder': command('vscode.openFolder') };
    case 'not_a_repository':
      return { 'Initialize Repository': command('git.init'), 'Open Folder': command('vscode.openFolder') };
    case 'no_commits':
      return { 'Open Source Control': command('workbench.view.scm') };
    case 'git_missing':
    case 'git_too_old':
      return { 'Run Doctor': command('drover.doctor') };
    case 'agent_missing':
      return {
        'Set Its Path': command('workbench.action.openSettings', 'drover.agentPaths'),
        'Run Doctor': command('drover.doctor'),
      };
    case 'dubious_ownership':
      return { 'Trust This Repository': () => api.trustRepository({ path: String(data.path) }).then(retry) };
    case 'workspace_reuse_unsafe':
      return {
        'Repair Workspace': () =>
          withCancel('Repairing the workspace', (signal) =>
            api.repairWorkspace({ task: String(data.task) }, signal),
          ).then(retry),
      };
    case 'workspace_preparing':
      return { 'Try Again': retry };
    default:
      return { 'Show Output': command('drover.showOutput') };
  }
}

export async function offerAdvice(api: Api, error: unknown, retry: () => Promise<void>): Promise<void> {
  const ways = waysOut(api, error, retry);
  const chosen = await vscode.window.showErrorMessage(inertMessage(messageOf(error)), ...Object.keys(ways));
  await ways[chosen ?? '']?.();
}
