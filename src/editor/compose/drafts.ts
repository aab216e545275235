import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import * as vscode from 'vscode';
import { DroverError } from '../../base/errors';
import { DAY_MS } from '../../base/time';
import type { Commands } from '../commands/commands';
import { allTabs, closeTabs, tabsOf } from '../documents';
import { isWithin } from '../paths';

/** How long an abandoned text is kept: long enough to outlast a holiday. */
const KEPT_MS = 30 * DAY_MS;
const ABOUT_FILE = 'about.json';

const aboutPathOf = (uri: vscode.Uri): string => join(dirname(uri.fsPath), ABOUT_FILE);

interface Purpose<About> {
  /** What submitting does, as the words of a button. */
  readonly action: string;
  /** Returning false keeps the text open, as does an error. */
  readonly submit: (text: string, about: About, uri: vscode.Uri) => Promise<unknown>;
  readonly lenses?: (about: About) => vscode.Command[];
}

/**
 * Texts that are written in an editor and then submitted: a prompt, a follow-up, a commit message. Each is a file in
 * the extension's storage, `PURPOSE/ID/NAME`, so it survives a reload.
 */
export class Drafts implements vscode.Disposable {
  readonly #purposes = new Map<string, Purpose<never>>();
  readonly #submitting = new Set<string>();
  readonly #lensProvider: vscode.Disposable;

  constructor(
    private readonly root: string,
    commands: Commands,
  ) {
    commands.add('submitDraft', (uri) =>
      this.#submit(uri instanceof vscode.Uri ? uri : vscode.window.activeTextEditor?.document.uri),
    );
    this.#lensProvider = vscode.languages.registerCodeLensProvider(
      { scheme: 'file', pattern: '**/drafts/*/*/*' },
      { provideCodeLenses: ({ uri }) => this.#lenses(uri) },
    );
  }

  /** Gives the function that opens a text for this purpose. `about` is stored with it, as JSON. */
  define<About>(
    name: string,
    purpose: Purpose<About>,
  ): (file: string, text: string, about: About) => Promise<vscode.TextEditor> {
    this.#purposes.set(name, purpose);
    return async (file, text, about) => {
      const folder = join(this.root, name, randomUUID());
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await writeFile(join(folder, ABOUT_FILE), JSON.stringify(about));
      await writeFile(join(folder, file), text);
      return vscode.window.showTextDocument(vscode.Uri.file(join(folder, file)), { preview: false });
    };
  }

  purposeOf(uri: vscode.Uri | undefined): string | undefined {
    return uri?.scheme === 'file' && isWithin(this.root, uri.fsPath) && existsSync(aboutPathOf(uri))
      ? relative(this.root, uri.fsPath).split(sep)[0]
      : undefined;
  }

  async aboutOf(uri: vscode.Uri): Promise<unknown> {
    return JSON.parse(await readFile(aboutPathOf(uri), 'utf8'));
  }

  /** Deletes texts that were submitted, or abandoned long ago. */
  async sweep(): Promise<void> {
    // A window that reloads just after a tab has closed brings it back.
    const isSubmitted = (uri: vscode.Uri) => isWithin(this.root, uri.fsPath) && this.purposeOf(uri) === undefined;
    await closeTabs(
      allTabs().filter(
        ({ input, isDirty }) => input instanceof vscode.TabInputText && isSubmitted(input.uri) && !isDirty,
      ),
    );
    for (const name of this.#purposes.keys())
      for (const entry of await readdir(join(this.root, name), { withFileTypes: true }).catch(() => [])) {
        if (!entry.isDirectory()) continue;
        const folder = join(this.root, name, entry.name);
        const times = await Promise.all((await readdir(folder)).map((file) => stat(join(folder, file))));
        if (!existsSync(join(folder, ABOUT_FILE)) || times.every(({ mtimeMs }) => mtimeMs < Date.now() - KEPT_MS))
          await rm(folder, { recursive: true, force: true });
      }
  }

  dispose(): void {
    this.#lensProvider.dispose();
  }

  async #lenses(uri: vscode.Uri): Promise<vscode.CodeLens[]> {
    const purpose = this.#purposes.get(this.purposeOf(uri) ?? '');
    if (!purpose) return [];
    const keys = process.platform === 'darwin' ? '⌘Enter' : 'Ctrl+Enter';
    const submit = { title: `$(send) ${purpose.action} (${keys})`, command: 'drover.submitDraft', arguments: [uri] };
    const others = purpose.lenses?.((await this.aboutOf(uri)) as never) ?? [];
    return [submit, ...others].map((command) => new vscode.CodeLens(new vscode.Range(0, 0, 0, 0), command));
  }

  async #submit(uri: vscode.Uri | undefined): Promise<void> {
    const purpose = this.#purposes.get(this.purposeOf(uri) ?? '');
    if (!uri || !purpose)
      throw new DroverError(
        'not_a_draft',
        'This text is not one that Drover opened, or it has been submitted already.',
      );
    if (this.#submitting.has(uri.fsPath)) return;
    this.#submitting.add(uri.fsPath);
    try {
      const document = await vscode.workspace.openTextDocument(uri);
      const text = document.getText();
      if (!text.trim()) throw new DroverError('empty_text', 'The text is empty. Write it first, or close it.');
      await document.save();
      if ((await purpose.submit(text, (await this.aboutOf(uri)) as never, uri)) === false) return;
      await closeTabs(tabsOf(uri));
      // VS Code still holds the text, and would open it again as unsaved if its file went now. `sweep` takes it.
      await rm(aboutPathOf(uri));
    } finally {
      this.#submitting.delete(uri.fsPath);
    }
  }
}
