import * as vscode from 'vscode';
import type { Api } from '../api/api';
import { messageOf } from '../base/errors';
import { activeStates } from '../core/task/task';
import { connect, type Connection } from '../host/connect';
import { startDetachedServe } from '../host/serve';
import { setContext } from './context-keys';
import { inertMessage } from './inert-text';
import { editorSetting } from './settings';
import { guardedByTrust } from './trust';

/** VS Code gives an extension 5 s to stop, and the engine needs most of them to drain. */
const LAST_QUESTION_MS = 500;

/** A window's hold on the engine. */
export interface Link {
  readonly api: Api;
  /** Hands the engine over: to another window, or to `drover serve` if the user wants that and work is pending. */
  close(): Promise<void>;
}

export async function linkToEngine(context: vscode.ExtensionContext, logger: vscode.LogOutputChannel): Promise<Link> {
  const place = { dist: context.asAbsolutePath('dist'), environment: process.env };
  const join = (): Promise<Connection> =>
    connect({ ...place, logger, onTrouble, dispatch: vscode.workspace.isTrusted });

  const connection = await join().catch((error: unknown) => {
    setContext('view', 'failed');
    logger.error(messageOf(error));
    onTrouble(error);
    throw error;
  });
  const connections = [connection];
  context.subscriptions.push(
    // Whether a connection starts queued tasks is fixed when it is made, so trust brings a second one that does.
    vscode.workspace.onDidGrantWorkspaceTrust(() =>
      join().then((dispatching) => connections.unshift(dispatching), onTrouble),
    ),
  );

  return {
    api: guardedByTrust(connection.api, () => vscode.workspace.isTrusted),
    async close() {
      if (vscode.workspace.isTrusted && editorSetting('serveAfterClose') && (await hasWorkPending(connection.api)))
        startDetachedServe({ ...place, home: connection.home });
      await Promise.all(connections.map((each) => each.close()));
    },
  };
}

/** An engine that does not answer in time is taken to have some: a needless `serve` ends at once. */
async function hasWorkPending(api: Api): Promise<boolean> {
  const pending = api.list({ states: [...activeStates], limit: 1 }, AbortSignal.timeout(LAST_QUESTION_MS));
  return pending.then(
    ({ length }) => length > 0,
    () => true,
  );
}

function onTrouble(error: unknown): void {
  const message = inertMessage(`Drover cannot reach its engine. ${messageOf(error)}`);
  void vscode.window
    .showErrorMessage(message, 'Show Output')
    .then((show) => show && vscode.commands.executeCommand('drover.showOutput'));
}
