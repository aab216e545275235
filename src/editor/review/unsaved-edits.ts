import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { Api, methods, Subscription } from '../../api/api';
import { DroverError, messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import { nameFiles } from '../../base/text';
import type { TaskView } from '../../core/task/view';
import { notify } from '../commands/dialogs';
import { interceptCalls } from '../connection';
import { allTabs, closeTabs } from '../documents';
import { realPath } from '../folders';
import { inertLine } from '../inert-text';
import { isWithin } from '../paths';
import type { Board } from '../tree/board';

type Document = vscode.TextDocument | vscode.NotebookDocument;

/** Calls that need none of a task's files, or that only stop it. Any other saves first, a new one included. */
const NEEDS_NO_FILES: (keyof typeof methods)[] = [
  'get',
  'timeline',
  'conversation',
  'withdraw',
  'questions',
  'exportTask',
  'checkpoints',
  'fileAt',
  'edit',
  'duplicate',
  'comments',
  'compare',
  'editComment',
  'deleteComment',
  'holdQuestion',
  'prioritise',
  'interrupt',
  'cancel',
];

/** The fields by which a call names a workspace. */
interface Params {
  readonly task?: string;
  readonly tasks?: string[];
  readonly withPredecessors?: boolean;
  readonly question?: string;
  readonly adopt?: string;
}

const unsavedDocuments = (): Document[] =>
  [...vscode.workspace.textDocuments, ...vscode.workspace.notebookDocuments].filter(
    ({ isDirty, uri }) => isDirty && uri.scheme === 'file',
  );

const isIn = (folders: readonly string[], uri: vscode.Uri): boolean =>
  uri.scheme === 'file' &&
  folders.some((folder) => isWithin(folder, uri.fsPath) || isWithin(folder, realPath(uri.fsPath)));

const namesOf = (documents: readonly Document[]): string => nameFiles(documents.map(({ uri }) => basename(uri.fsPath)));

/** The Api for commands and panels. The engine sees only what is on disk, so a call on a workspace saves it first. */
export function savingEditsFirst(api: Api): Api {
  /** The version of each document that the user chose not to save, since one command can make several calls. */
  const declined = new WeakMap<Document, number>();

  async function tasksIn({ task, tasks = [], withPredecessors, question }: Params): Promise<string[]> {
    if (task !== undefined) return [task];
    if (question !== undefined)
      return (await api.questions()).flatMap((open) => (open.id === question ? open.task : []));
    const previews = withPredecessors ? await Promise.all(tasks.map((id) => api.landingPreview({ task: id }))) : [];
    return [...tasks, ...previews.flatMap(({ predecessors }) => predecessors.map(({ id }) => id))];
  }

  /** A task that works in place shares its files with the user's other work, which is not saved unasked. */
  async function agreedTo(documents: readonly Document[]): Promise<readonly Document[]> {
    if (documents.length === 0) return [];
    const detail = 'This task works in your checkout, and sees only what is saved.';
    const question = `Save ${inertLine(namesOf(documents), 300)} first?`;
    const answer = await vscode.window.showWarningMessage(question, { modal: true, detail }, 'Save', "Don't Save");
    if (!answer) throw new DroverError('cancelled', 'Nothing was done.');
    if (answer === 'Save') return documents;
    for (const document of documents) declined.set(document, document.version);
    return [];
  }

  async function saveFor(params: Params): Promise<void> {
    const tasks = await Promise.all((await tasksIn(params)).map((task) => api.get({ task })));
    const rows = tasks.flatMap(({ workspace }) => workspace.inventory);
    const worktrees = rows.flatMap(({ kind, worktree }) => (kind === 'inPlace' ? [] : (worktree ?? [])));
    const checkouts = rows.flatMap(({ kind, repo }) => (kind === 'inPlace' ? repo : []));
    // Saving into a worktree that was deleted by hand would make a stray folder.
    const unsavedIn = (folders: string[]) =>
      unsavedDocuments().filter(({ uri }) => isIn(folders.filter(existsSync), uri));
    const shared = await agreedTo(unsavedIn(checkouts).filter((each) => declined.get(each) !== each.version));
    const documents = [...unsavedIn(worktrees.concat(params.adopt ?? [])), ...shared];

    const failed: Document[] = [];
    for (const document of documents) if (!(await document.save()) && document.isDirty) failed.push(document);
    if (failed.length > 0)
      throw new DroverError(
        'unsaved_edits',
        `Nothing was done, because your edits to ${namesOf(failed)} could not be saved. Save or revert them, then try again.`,
      );
  }

  return interceptCalls(api, NEEDS_NO_FILES, (params?: Params) => {
    const namesWorkspace = params?.task ?? params?.tasks ?? params?.question ?? params?.adopt;
    return params && namesWorkspace && unsavedDocuments().length > 0 ? saveFor(params) : undefined;
  });
}

/** Closes a worktree's files once it has gone, whoever removed it. Saving one would make its folder again. */
export function closeRemovedWorktrees(
  api: Api,
  board: Board,
  closeDiffs: (task: string) => Promise<void>,
  log: Logger,
): Subscription {
  /** By task, since the engine forgets a worktree's path when it removes it. */
  const known = new Map<string, { main: string; all: string[] }>();

  const worktreesOf = async ({ id, repos }: TaskView, main: string): Promise<string[]> =>
    repos.length > 1 ? (await api.get({ task: id })).workspace.inventory.flatMap((row) => row.worktree ?? []) : [main];

  const update = coalesce(async () => {
    for (const [task, entry] of known) {
      if (board.task(task)?.worktree === entry.main) continue;
      const gone = entry.all.filter((folder) => !existsSync(folder));
      if (gone.length === 0) continue;
      entry.all = entry.all.filter((folder) => !gone.includes(folder));
      if (entry.all.length === 0) known.delete(task);
      await closeFilesIn(gone);
      await closeDiffs(task);
    }
    for (const task of board.tasks()) {
      const { id, worktree: main, repos } = task;
      if (main !== null && (known.get(id)?.main !== main || known.get(id)?.all.length !== repos.length))
        known.set(id, { main, all: await worktreesOf(task, main) });
    }
  });
  return board.onChange(() => {
    update().catch((error: unknown) =>
      log.warn(`Could not close the files of a removed worktree: ${messageOf(error)}`),
    );
  });
}

/** Unsaved text moves to an untitled editor, whose Save asks where to put it. */
async function closeFilesIn(folders: readonly string[]): Promise<void> {
  const unsaved = vscode.workspace.textDocuments.filter(({ isDirty, uri }) => isDirty && isIn(folders, uri));
  for (const document of unsaved) {
    const copy = await vscode.workspace.openTextDocument({
      content: document.getText(),
      language: document.languageId,
    });
    await vscode.window.showTextDocument(copy, { preview: false });
    const editor = await vscode.window.showTextDocument(document);
    // The command takes no argument, and must not throw away the edits of some other file.
    if (vscode.window.activeTextEditor === editor)
      await vscode.commands.executeCommand('workbench.action.revertAndCloseActiveEditor');
  }
  await closeTabs(
    allTabs().filter((tab) => {
      const { uri, modified = uri } = (tab.input ?? {}) as { uri?: vscode.Uri; modified?: vscode.Uri };
      return !tab.isDirty && modified !== undefined && isIn(folders, modified);
    }),
  );
  if (unsaved.length === 0) return;
  const message = `The worktree that held ${namesOf(unsaved)} was removed. Your unsaved text is in an untitled editor.`;
  void notify('Warning', message);
}
