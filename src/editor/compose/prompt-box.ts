import { basename } from 'node:path';
import * as vscode from 'vscode';
import { inertLine } from '../inert-text';
import type { OptionItem, TaskForm } from './task-form';

type Outcome = 'queue' | 'draft' | 'editor';
type Item = OptionItem | (vscode.QuickPickItem & { readonly outcome?: Outcome });

/**
 * The New Task box: the prompt is typed where a filter would be, above the options. It shows before the repository has
 * been read, so that no key is lost. `outcome` is absent if the user left.
 */
export async function askForPrompt(
  loading: Promise<TaskForm>,
  text: string,
): Promise<{ prompt: string; outcome?: Outcome }> {
  const box = vscode.window.createQuickPick<Item>();
  box.title = 'New Task';
  box.placeholder = 'What should the agent do?';
  box.ignoreFocusOut = true;
  box.value = text;
  box.busy = true;
  let options: OptionItem[] = [];

  function draw(): void {
    const prompt = inertLine(box.value, 2000);
    // VS Code puts the best match first. A row that repeats the prompt is that match, whatever is typed.
    const first: Item[] = prompt
      ? [{ label: prompt, iconPath: new vscode.ThemeIcon('play'), description: 'Queue', outcome: 'queue' }]
      : [];
    const draft: Item[] = prompt ? [{ label: '$(save) Save as a Draft', outcome: 'draft' }] : [];
    const editor: Item = { label: '$(edit) Write in an Editor', description: 'for a long prompt', outcome: 'editor' };
    box.items = (prompt ? [...first, ...options, editor, ...draft] : [editor, ...options]).map((item) => ({
      ...item,
      alwaysShow: true,
    }));
  }

  const next = () =>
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
      box.show();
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
  box.onDidChangeValue(draw);

  try {
    for (;;) {
      const item = await next();
      if (!item || !('option' in item)) return { prompt: box.value.trim(), outcome: item?.outcome };
      const form = await loading;
      await form.change(item.option);
      options = form.items();
    }
  } finally {
    box.dispose();
  }
}
