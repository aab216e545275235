import * as vscode from 'vscode';
import type { Api } from './api/api';
import { startEditor } from './editor/editor';
import { linkToEngine } from './editor/link';
import { followSettings } from './editor/settings';

let leave: (() => Promise<void>) | undefined;

/** Other extensions get the Api through `extensions.getExtension('drover.drover').activate()`. */
export async function activate(context: vscode.ExtensionContext): Promise<Api> {
  const log = vscode.window.createOutputChannel('Drover', { log: true });
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand('drover.showOutput', () => log.show()),
  );

  const link = await linkToEngine(context, log);
  leave = () => link.close();
  await followSettings(link.api, context);
  await startEditor(context, link.api, log);
  return link.api;
}

export const deactivate = (): Promise<void> | undefined => leave?.();
