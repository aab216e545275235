import { setTimeout } from 'node:timers/promises';
import * as vscode from 'vscode';
import type { Api } from './api/api';

let leave: (() => Promise<void>) | undefined;

/** Other extensions get the Api through `extensions.getExtension('drover.drover').activate()`. */
export async function activate(context: vscode.ExtensionContext): Promise<Api> {
  const log = vscode.window.createOutputChannel('Drover', { log: true });
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand('drover.showOutput', () => log.show()),
  );

  // Loading is done in parts, and other extensions get their turn between them.
  await import('./core/task/task');
  await setTimeout();
  await import('./api/api');
  await setTimeout();
  const { connectWindow } = await import('./editor/connection');
  const connection = await connectWindow(context, log);
  leave = () => connection.close();
  const [{ followSettings }, { startEditor }] = await Promise.all([
    import('./editor/settings'),
    import('./editor/editor'),
  ]);
  await Promise.all([startEditor(context, connection.api, log), followSettings(connection.api, context)]);
  return connection.api;
}

export const deactivate = (): Promise<void> | undefined => leave?.();
