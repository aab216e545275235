import { basename, relative, sep } from 'node:path';
import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import type { Commands } from '../commands/commands';
import { nameOf, sayDone, warnOfWaits, withSpinner } from '../commands/dialogs';
import { checkoutOf, currentFolder, realPath } from '../folders';
import { codeBlock, inertLine } from '../inert-text';
import type { Drafts } from './drafts';
import { windowFolderIn } from './folders-at-hand';
import { flattened, Pastes } from './pastes';
import { setUpRepository, withFirstTimeSetUp } from './repository-setup';
import { TaskForm, type OptionItem } from './task-form';

export function registerNewTask(commands: Commands, api: Api, drafts: Drafts, state: vscode.Memento): void {
  const formFor = (folder: string) => TaskForm.open(api, state, folder);
  /** A prompt that was typed but not queued. The next New Task starts from it. */
  let unsent = '';

  async function submit({ facts, options }: TaskForm, prompt: string, draft = false): Promise<boolean> {
    const request = { folder: windowFolderIn(facts.root), source: { value: { ...options, prompt } }, draft };
    const tasks = await withFirstTimeSetUp(api, facts.root, () => withSpinner('Queueing', () => api.submit(request)));
    if (!tasks) return false;
    warnOfWaits(tasks);
    sayDone(`${draft ? 'Saved' : 'Queued'} ${nameOf(tasks)}`);
    return true;
  }

  const openPrompt = drafts.define<{ folder: string }>('prompt', {
    action: 'Queue Task',
    submit: async (text, { folder }) => submit(await formFor(folder), text.trim()),
    lenses: ({ folder }) => [
      { title: '$(settings-gear) Options', command: 'drover.changeTaskOptions', arguments: [folder] },
    ],
  });

  async function writePrompt(folder: string, typed: string, below = ''): Promise<void> {
    const editor = await openPrompt('New Task.md', typed + below, { folder });
    const end = editor.document.positionAt(typed.length);
    editor.selection = new vscode.Selection(end, end);
  }

  commands.add('newTask', async () => {
    const loading = formFor(currentFolder());
    const { prompt, destination } = await askForPrompt(loading, unsent);
    unsent = prompt;
    if (destination === undefined) return;
    const form = await loading;
    if (destination === 'editor') await writePrompt(form.facts.root, prompt);
    else if (!(await submit(form, prompt, destination === 'draft'))) return;
    if (unsent === prompt) unsent = '';
  });

  commands.add('newTaskInEditor', async () => writePrompt((await formFor(currentFolder())).facts.root, ''));

  commands.add('newTaskFromSelection', async () => {
    const editor = vscode.window.activeTextEditor;
    if (!editor || editor.selection.isEmpty)
      throw new DroverError('no_selection', 'Nothing is selected. Select the code that the task is about.');
    const quotes = editor.selections
      .filter(({ isEmpty }) => !isEmpty)
      .map((selection) => quote(editor.document, selection));
    await writePrompt((await formFor(currentFolder())).facts.root, '', `\n\n${quotes.join('\n\n')}\n`);
  });

  commands.add('changeTaskOptions', async (folder) => {
    const form = await formFor(typeof folder === 'string' ? folder : currentFolder());
    const title = `Options for New Tasks in ${inertLine(basename(form.facts.root))}`;
    for (;;) {
      const picked = await vscode.window.showQuickPick(form.items(), {
        title,
        placeHolder: 'They are remembered. Press Escape when done',
      });
      if (!picked) return;
      await form.change(picked.option);
    }
  });

  commands.add('setUpRepository', () => setUpRepository(api, currentFolder()));
}

/** The path is from the top of the repository, since the agent works in a worktree and not in this checkout. */
function quote(document: vscode.TextDocument, selection: vscode.Selection): string {
  const code = codeBlock(document.getText(selection), document.languageId);
  const root = document.uri.scheme === 'file' ? checkoutOf(document.uri.fsPath) : undefined;
  if (root === undefined) return code;
  const first = selection.start.line + 1;
  const last = selection.end.character === 0 ? selection.end.line : selection.end.line + 1;
  const path = relative(root, realPath(document.uri.fsPath)).replaceAll(sep, '/');
  return `In ${path}, ${first === last ? `line ${first}` : `lines ${first} to ${last}`}:\n\n${code}`;
}

type Destination = 'queue' | 'draft' | 'editor';
type Item = OptionItem | (vscode.QuickPickItem & { readonly destination?: Destination });

/**
 * The New Task box: the prompt is typed where a filter would be, above the options. It shows before the repository has
 * been read, so that no key is lost. `destination` is absent if the user left.
 */
async function askForPrompt(
  loading: Promise<TaskForm>,
  text: string,
): Promise<{ prompt: string; destination?: Destination }> {
  const box = vscode.window.createQuickPick<Item>();
  box.title = 'New Task';
  box.placeholder = 'What should the agent do?';
  box.ignoreFocusOut = true;
  box.value = flattened(text);
  box.busy = true;
  const pastes = new Pastes(text);
  let options: OptionItem[] = [];

  function draw(): void {
    const prompt = inertLine(box.value, 2000);
    // VS Code puts the best match first. A row that repeats the prompt is that match, whatever is typed.
    const first: Item[] = prompt
      ? [{ label: prompt, iconPath: new vscode.ThemeIcon('play'), description: 'Queue', destination: 'queue' }]
      : [];
    const draft: Item[] = prompt ? [{ label: '$(save) Save as a Draft', destination: 'draft' }] : [];
    const editor: Item = {
      label: '$(edit) Write in an Editor',
      description: 'for a long prompt',
      destination: 'editor',
    };
    box.items = (prompt ? [...first, ...options, editor, ...draft] : [editor, ...options]).map((item) => ({
      ...item,
      alwaysShow: true,
    }));
  }

  const next = (typed?: string) =>
    new Promise<Item | undefined>((resolve, reject) => {
      const listeners = vscode.Disposable.from(
        box.onDidAccept(() => {
          listeners.dispose();
          resolve(box.selectedItems[0] ?? box.items[0]);
        }),
        box.onDidHide(() => {
          listeners.dispose();
          resolve(undefined);
        }),
      );
      loading.catch(reject);
      draw();
      // Showing the box selects all its text, and the next key would replace it. A text that is set afterwards is not.
      if (typed) box.value = '';
      box.show();
      if (typed) box.value = typed;
    });

  void loading.then(
    (form) => {
      box.title = `New Task in ${inertLine(basename(form.facts.root))}`;
      box.busy = false;
      options = form.items();
      draw();
    },
    () => undefined,
  );
  box.onDidChangeValue((value) => {
    void pastes.changedTo(value);
    draw();
  });

  try {
    for (let typed: string | undefined; ;) {
      const item = await next(typed);
      typed = box.value;
      if (!item || !('option' in item))
        return { prompt: pastes.withLineBreaks(typed).trim(), destination: item?.destination };
      const form = await loading;
      await form.change(item.option);
      options = form.items();
    }
  } finally {
    box.dispose();
  }
}
