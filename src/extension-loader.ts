// The manifest's `main`: it runs the bundle of extension.ts with the compiled code from the last start.
import { join } from 'node:path';
import type * as vscode from 'vscode';
import type * as Extension from './extension';
import { loadBundle } from './host/cached-bundle';

let extension: typeof Extension | undefined;

export async function activate(context: vscode.ExtensionContext): ReturnType<typeof Extension.activate> {
  const cacheFile = join(context.globalStorageUri.fsPath, 'compiled-code');
  const { exports, keep } = await loadBundle(context.asAbsolutePath(join('dist', 'extension.cjs')), cacheFile);
  extension = exports as typeof Extension;
  const api = await extension.activate(context);
  // Without the cache the next start is only slower.
  keep().catch(() => undefined);
  return api;
}

export const deactivate = (): Promise<void> | undefined => extension?.deactivate();
