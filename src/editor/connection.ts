import * as vscode from 'vscode';
import { methods, type Api } from '../api/api';
import { DroverError, messageOf } from '../base/errors';
import { activeStates } from '../core/task/task';
import { spawnServer, type BackgroundMode } from '../host/background';
import { connect, type Connection } from '../host/connect';
import { droverHome } from '../host/home';
import { thisInstallation } from '../host/installations';
import { notify, runs } from './commands/dialogs';
import { setContext } from './context-keys';
import { editorSetting } from './settings';

/** VS Code gives an extension 5 s to stop, and the engine needs most of them to drain. */
const PENDING_WORK_WAIT_MS = 500;

interface WindowConnection {
  readonly api: Api;
  /** Hands the engine over: to another window, or to `drover serve` if the user wants that and work is pending. */
  close(): Promise<void>;
}

export async function connectWindow(
  context: vscode.ExtensionContext,
  logger: vscode.LogOutputChannel,
): Promise<WindowConnection> {
  const installation = { dist: context.asAbsolutePath('dist'), environment: process.env };
  const join = (): Promise<Connection> =>
    connect({
      ...installation,
      logger,
      onTrouble,
      dispatch: vscode.workspace.isTrusted,
      dispatcher: { kind: 'window' },
    });

  const connection = await join().catch((error: unknown) => {
    setContext('view', 'failed');
    logger.error(messageOf(error));
    onTrouble(error);
    throw error;
  });
  const connections = [connection];
  context.subscriptions.push(
    // Whether a connection starts queued tasks is fixed when it is made, so a second one is made for that.
    vscode.workspace.onDidGrantWorkspaceTrust(() =>
      join().then((dispatching) => connections.unshift(dispatching), onTrouble),
    ),
  );

  return {
    api: interceptCalls(connection.api, HARMLESS, requireTrust),
    async close() {
      if (vscode.workspace.isTrusted && editorSetting('serveAfterClose') && (await hasWorkPending(connection.api)))
        spawnServer(serverStart(context, 'afterClose'));
      await Promise.all(connections.map((each) => each.close()));
    },
  };
}

export const serverStart = (context: vscode.ExtensionContext, mode: BackgroundMode) => ({
  home: droverHome(process.env),
  installation: thisInstallation(context.asAbsolutePath('dist')),
  environment: process.env,
  mode,
});

/** Assumes that work is pending if the engine is slow to answer, since a `serve` with nothing to do ends at once. */
async function hasWorkPending(api: Api): Promise<boolean> {
  const pending = api.list(
    { states: [...activeStates], limit: 1, rescan: false },
    AbortSignal.timeout(PENDING_WORK_WAIT_MS),
  );
  return pending.then(
    ({ length }) => length > 0,
    () => true,
  );
}

function onTrouble(error: unknown): void {
  void notify('Error', `Drover cannot reach its engine. ${messageOf(error)}`, {
    'Show Output': runs('drover.showOutput'),
  });
}

/** Calls that only read or stop. Any other, a new one included, is refused in an untrusted window. */
const HARMLESS: (keyof typeof methods)[] = [
  'list',
  'repositoriesOf',
  'get',
  'timeline',
  'conversation',
  'questions',
  'output',
  'resize',
  'queue',
  'takeNotices',
  'settings',
  'report',
  'exportTask',
  'comments',
  'checkpoints',
  'holdQuestion',
  'interrupt',
  'endSession',
  'cancel',
  'stopAll',
  'stopServing',
  'archive',
];

export function requireTrust(): undefined {
  if (vscode.workspace.isTrusted) return;
  throw new DroverError(
    'untrusted_workspace',
    'Drover starts nothing in Restricted Mode, because agents run commands in this folder. Trust the workspace, then try again.',
  );
}

/** An Api that runs `before` ahead of each call but the `exempt` ones. If that throws, the call is not made. */
export function interceptCalls(
  api: Api,
  exempt: readonly string[],
  before: (params: never) => Promise<void> | undefined,
): Api {
  const calls = api as unknown as Record<string, (params: never, signal?: AbortSignal) => Promise<unknown>>;
  const intercept = (name: string) => async (params: never, signal?: AbortSignal) => {
    const preparing = before(params);
    // Calls with nothing to wait for stay in order, which typed keys rely on.
    if (preparing) await preparing;
    return calls[name]?.(params, signal);
  };
  const names = Object.keys(methods).filter((name) => !exempt.includes(name));
  return { ...api, ...Object.fromEntries(names.map((name) => [name, intercept(name)])) };
}
