import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import type { Api, Subscription } from '../../api/api';
import { messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { Logger } from '../../base/logger';

export interface PanelParts {
  readonly api: Api;
  readonly log: Logger;
  readonly extensionUri: vscode.Uri;
  readonly workspaceState: vscode.Memento;
}

interface Content<Incoming> {
  /** The bundle in dist/webview. */
  readonly bundle: 'task' | 'report' | 'compare';
  /** Given to the page's script as `document.body.dataset.subject`. */
  readonly subject?: string;
  /** Starts feeding the page, until the signal says that it was hidden, reloaded or closed. Returns its listener. */
  connect(signal: AbortSignal): (message: Incoming) => unknown;
}

/** A webview and its typed messages. VS Code destroys a hidden page, so nothing is done for one. */
export class Page<Incoming extends { type: string }, Outgoing> {
  #connection?: { readonly scope: AbortController; readonly receive: (message: Incoming) => unknown };

  constructor(
    readonly panel: vscode.WebviewPanel,
    private readonly parts: PanelParts,
    content: Content<Incoming>,
  ) {
    const folder = vscode.Uri.joinPath(parts.extensionUri, 'dist');
    const listeners = vscode.Disposable.from(
      panel.webview.onDidReceiveMessage((message: Incoming) => {
        if (message.type !== 'ready') return void this.attempt(() => this.#connection?.receive(message));
        this.#disconnect();
        const scope = new AbortController();
        this.#connection = { scope, receive: content.connect(scope.signal) };
      }),
      panel.onDidChangeViewState(() => panel.visible || this.#disconnect()),
    );
    panel.onDidDispose(() => {
      this.#disconnect();
      listeners.dispose();
    });
    panel.iconPath = vscode.Uri.joinPath(parts.extensionUri, 'media', 'icon.png');
    panel.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [folder] };
    panel.webview.html = document(panel.webview, folder, content);
  }

  get connected(): boolean {
    return this.#connection !== undefined;
  }

  post(message: Outgoing | { type: 'problem'; text: string }): void {
    void this.panel.webview.postMessage(message);
  }

  /** Does something for the page, and shows a fault there. */
  async attempt(work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.parts.log.warn(`A panel could not do what it was asked: ${messageOf(error)}`);
      if (this.connected) this.post({ type: 'problem', text: messageOf(error) });
    }
  }

  #disconnect(): void {
    this.#connection?.scope.abort();
    this.#connection = undefined;
  }
}

export function disposeOnAbort(signal: AbortSignal, ...subscriptions: Subscription[]): void {
  signal.addEventListener('abort', () => subscriptions.forEach((each) => each.dispose()), { once: true });
}

function document(webview: vscode.Webview, folder: vscode.Uri, { bundle, subject = '' }: Content<never>): string {
  const address = (extension: string) =>
    webview.asWebviewUri(vscode.Uri.joinPath(folder, 'webview', `${bundle}.${extension}`)).toString();
  const nonce = crypto.randomUUID();
  // xterm.js colours its cells with inline styles. No text is ever parsed as HTML, so none can add one.
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${webview.cspSource} 'unsafe-inline'; font-src ${webview.cspSource}`;
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Drover ${bundle}</title>
    <link rel="stylesheet" href="${address('css')}">
  </head>
  <body data-subject="${encodeURIComponent(subject)}">
    <script nonce="${nonce}" src="${address('js')}"></script>
  </body>
</html>`;
}

/**
 * Loads now, and returns a function that asks to load again. Loads never overlap and are `pauseMs` apart, however many
 * are asked for, and one always follows the last request.
 */
export function refresher(load: () => Promise<void>, pauseMs: number, signal: AbortSignal): () => void {
  const refresh = coalesce(async () => {
    if (signal.aborted) return;
    await load();
    await sleep(pauseMs, undefined, { signal }).catch(() => undefined);
  });
  void refresh();
  return () => void refresh();
}
