import { basename, join } from 'node:path';
import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { DroverError } from '../../base/errors';
import { count } from '../../base/text';
import { decodeTaskFile } from '../../core/task-file/decode';
import type { Problem } from '../../core/task-file/problem';
import type { Commands } from '../commands/commands';
import { askForLine, confirm, nameOf, sayDone, warnOfWaits, withCancel, withSpinner } from '../commands/dialogs';
import type { Drafts } from '../compose/drafts';
import { withFirstTimeSetUp } from '../compose/repository-setup';
import { currentFolder } from '../folders';
import { fileNameOf } from '../inert-text';
import { offerCompletion } from './completion';
import { TaskFileDiagnostics, taskFiles } from './diagnostics';
import { QueuedFiles } from './queued-files';

/** Longer than any double click. */
const SAME_CLICK_MS = 1500;

const TEMPLATE = `# Ctrl+Space lists the fields.
defaults:
  permissions: edits
tasks:
  - id: first
    prompt: |
      Say what the agent is to do, and how it will know that it is done.
  - after: first
    prompt: |
      This one starts from the work of the first.
`;

export function registerTaskFiles(
  commands: Commands,
  api: Api,
  drafts: Drafts,
  state: vscode.Memento,
): vscode.Disposable {
  const folderOf = async (uri: vscode.Uri): Promise<string> =>
    drafts.purposeOf(uri) === undefined
      ? currentFolder(uri)
      : ((await drafts.aboutOf(uri)) as { folder: string }).folder;
  const diagnostics = new TaskFileDiagnostics(api, folderOf);

  /** Hands a file to the engine, and marks in it what the engine refuses. */
  async function offer(
    uri: vscode.Uri,
    call: (source: { text: string; name: string }) => Promise<void>,
  ): Promise<void> {
    const document = await vscode.workspace.openTextDocument(uri);
    const name = basename(uri.path);
    // The editor guesses at encodings, and a wrong guess would garble a prompt.
    const text = document.isDirty ? document.getText() : decodeTaskFile(await vscode.workspace.fs.readFile(uri), name);
    await withSpinner('Queueing', () => call({ text, name })).catch((error: unknown) => {
      if (error instanceof DroverError && error.code === 'invalid_task')
        diagnostics.show(
          document,
          ((error.data.problems ?? []) as Problem[]).filter(({ file }) => file === name),
        );
      throw error;
    });
  }

  const queued = new QueuedFiles(state);
  const queueing = new Set<string>();
  const lensesChanged = new vscode.EventEmitter<void>();

  /** The second click of two would run every task again, and pay for it. */
  async function queueOnce(uri: vscode.Uri): Promise<void> {
    const key = uri.toString();
    if (queueing.has(key)) return;
    queueing.add(key);
    try {
      const { atMs = 0 } = queued.last(await vscode.workspace.openTextDocument(uri)) ?? {};
      if (Date.now() - atMs > SAME_CLICK_MS) await queue(uri);
    } finally {
      queueing.delete(key);
    }
  }

  async function queue(uri: vscode.Uri): Promise<boolean> {
    const folder = await folderOf(uri);
    const text = (await vscode.workspace.openTextDocument(uri)).getText();
    const submit = async (source: { text: string; name: string }) => {
      const tasks = await api.submit({ folder, source });
      await queued.note(uri, text, tasks.length);
      lensesChanged.fire();
      sayDone(`Queued ${nameOf(tasks)}`);
      warnOfWaits(tasks);
    };
    return (await withFirstTimeSetUp(api, folder, () => offer(uri, submit).then(() => true))) ?? false;
  }

  const openNew = drafts.define<{ folder: string }>('tasks', {
    action: 'Queue',
    submit: (_text, _about, uri) => queue(uri),
  });
  const openStored = drafts.define<{ folder: string; task: string; openedAs?: string }>('edit', {
    action: 'Update Task',
    async submit(_text, { task, openedAs }, uri) {
      const hasChanged = openedAs !== undefined && openedAs !== (await api.exportTask({ task }));
      const detail = 'Updating it undoes that change, such as a new priority, unless this text has it too.';
      if (hasChanged && !(await confirm('The task has changed since you opened it.', detail, 'Update Anyway')))
        return false;
      return offer(uri, async (source) => sayDone(`Updated ${nameOf([await api.edit({ task, source })])}`));
    },
  });

  commands.add('queueFile', (argument) => {
    const uri = fileOf(argument);
    return drafts.purposeOf(uri) === undefined
      ? queueOnce(uri)
      : vscode.commands.executeCommand('drover.submitDraft', uri);
  });

  commands.add('newTaskFile', () => saveTaskFile(currentFolder(), 'tonight', TEMPLATE));

  commands.forTask('exportTask', async ({ id, title, repos }) =>
    saveTaskFile(repos[0] ?? currentFolder(), title, await api.exportTask({ task: id })),
  );

  commands.forTask('editTask', async ({ id: task, title, repos }) => {
    const [openedAs, folder] = [await api.exportTask({ task }), repos[0] ?? currentFolder()];
    await openStored(`${fileNameOf(title)}.drover.yaml`, openedAs, { task, folder, openedAs });
  });

  commands.add('elaborateTask', async () => {
    const { root: folder } = await api.inspectFolder({ folder: currentFolder() });
    const prompt = 'A model turns one line into a task file, for you to read before it is queued.';
    const line = await askForLine({ title: 'Elaborate Task', prompt });
    if (!line) return;
    const text = await withCancel('Elaborating the task', (signal) => api.elaborate({ folder, line }, signal));
    await openNew(`${fileNameOf(line)}.drover.yaml`, text, { folder });
  });

  commands.add('validateTask', async (argument) => {
    const document = await vscode.workspace.openTextDocument(fileOf(argument));
    const request = { folder: await folderOf(document.uri), text: document.getText() };
    const unclear = await withCancel('Asking a model what is unclear', (signal) => api.validate(request, signal));
    diagnostics.show(
      document,
      unclear.map((message) => ({ field: '', message })),
      vscode.DiagnosticSeverity.Information,
    );
    if (unclear.length > 0) await vscode.commands.executeCommand('workbench.action.problems.focus');
    else void vscode.window.showInformationMessage('The model found nothing unclear.');
  });

  function provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const tasks = diagnostics.countOf(document);
    const lens = (title: string, command: string) =>
      new vscode.CodeLens(new vscode.Range(0, 0, 0, 0), { title, command, arguments: [document.uri] });
    if (tasks === 0) return [];
    const last = queued.last(document);
    const action = last
      ? `$(check) Queued ${count(last.tasks, 'task')}. Queue again`
      : `$(play) Queue ${count(tasks, 'task')}`;
    const preflight = lens('$(rocket) Pre-flight', 'drover.preflight');
    const validate = lens('$(checklist) Validate', 'drover.validateTask');
    return drafts.purposeOf(document.uri) === undefined
      ? [lens(action, 'drover.queueFile'), preflight, validate]
      : [validate];
  }

  return vscode.Disposable.from(
    diagnostics,
    offerCompletion(),
    lensesChanged,
    diagnostics.onDidCheck(() => lensesChanged.fire()),
    vscode.languages.registerCodeLensProvider(taskFiles, {
      provideCodeLenses,
      onDidChangeCodeLenses: lensesChanged.event,
    }),
  );
}

function fileOf(argument: unknown): vscode.Uri {
  const uri = argument instanceof vscode.Uri ? argument : vscode.window.activeTextEditor?.document.uri;
  if (!uri) throw new DroverError('no_task_file', 'No task file is open. Open one, or run "Drover: New Task File".');
  return uri;
}

async function saveTaskFile(folder: string, name: string, text: string): Promise<void> {
  const defaultUri = vscode.Uri.file(join(folder, `${fileNameOf(name)}.drover.yaml`));
  const uri = await vscode.window.showSaveDialog({ defaultUri, title: 'Save Task File' });
  if (!uri) return;
  await vscode.workspace.fs.writeFile(uri, Buffer.from(text));
  await vscode.window.showTextDocument(uri);
}
