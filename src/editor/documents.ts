import * as vscode from 'vscode';
import { inertSource } from './inert-text';

export const allTabs = (): vscode.Tab[] => vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs);

export const tabsOf = (uri: vscode.Uri): vscode.Tab[] =>
  allTabs().filter(({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === uri.toString());

/** Leaves the focus where it is. A tab that the user has closed meanwhile is no fault. */
export async function closeTabs(tabs: readonly vscode.Tab[]): Promise<void> {
  if (tabs.length > 0) await vscode.window.tabGroups.close(tabs, true).then(undefined, () => false);
}

const SCHEME = 'drover';

/** Documents that Drover writes and the user only reads: a question with no file to sit in, a diagnosis. */
export class ReadOnlyDocuments implements vscode.Disposable {
  readonly #documents = new Map<string, { uri: vscode.Uri; text: string }>();
  readonly #changed = new vscode.EventEmitter<vscode.Uri>();
  readonly #registration = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    onDidChange: this.#changed.event,
    // A tab can outlive its text, as across a reload.
    provideTextDocumentContent: (uri) => this.#documents.get(uri.query)?.text ?? 'There is nothing here any more.\n',
  });

  write(key: string, name: string, text: string): vscode.Uri {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${name}`, query: key });
    this.#documents.set(key, { uri, text: inertSource(text) });
    this.#changed.fire(uri);
    return uri;
  }

  async remove(key: string): Promise<void> {
    const uri = this.#documents.get(key)?.uri;
    this.#documents.delete(key);
    if (uri) await closeTabs(tabsOf(uri));
  }

  dispose(): void {
    this.#registration.dispose();
    this.#changed.dispose();
  }
}
