import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { oneLine } from '../../base/text';
import type { TaskChanges, DiffSpan } from '../../core/review/review';
import { actionWords } from '../../core/task/actions';
import type { TaskView } from '../../core/task/view';
import { whileBusy } from '../commands/dialogs';
import { setContext } from '../context-keys';
import { holds } from '../paths';
import { allTabs, closeTabs } from '../tabs';
import type { Board } from '../tree/board';
import type { LineComments } from './line-comments';
import { serveRevisions, sideUri, summaryUri } from './revisions';
import { summaryOf } from './summary';

/** The stable API shows nothing of a multi-file diff but its tab's label, so the label names the task. */
const taskIn = (tab: vscode.Tab | undefined): string | undefined =>
  tab?.input instanceof vscode.TabInputText ? undefined : /.* · task ([\w-]+)/.exec(tab?.label ?? '')?.[1];

/** Shows tasks' changes in the multi-file diff. */
export class Diffs implements vscode.Disposable {
  readonly #subscriptions: vscode.Disposable;

  constructor(
    private readonly api: Api,
    board: Board,
    private readonly comments: LineComments,
  ) {
    const track = () => {
      const task = board.task(this.taskInFront ?? '');
      setContext('reviewActions', task ? actionWords([task]) : '');
    };
    this.#subscriptions = vscode.Disposable.from(
      serveRevisions(async (address) => {
        // Reading the summary is also how a diff that was restored after a reload gets its comments back.
        if ('span' in address) return Buffer.from(summaryOf(await this.#load(address.task, address.span)));
        const file = await api.fileAt(address);
        return file ? Buffer.from(file.base64, 'base64') : undefined;
      }),
      vscode.window.tabGroups.onDidChangeTabs(track),
      vscode.window.tabGroups.onDidChangeTabGroups(track),
      board.onChange((changed) => {
        track();
        for (const id of changed) if (!board.task(id)?.worktree) comments.detach(id);
      }),
    );
  }

  get taskInFront(): string | undefined {
    return taskIn(vscode.window.tabGroups.activeTabGroup.activeTab);
  }

  async show(task: TaskView, span: DiffSpan, heading: string): Promise<void> {
    await this.saveEdits(task);
    const { repos } = await whileBusy('Comparing', () => this.#load(task.id, span));
    const summary = summaryUri(task.id, span);
    const files = repos.flatMap((changes) =>
      changes.files.map(({ path, oldPath = path, status }) => {
        const before = sideUri(task.id, changes, oldPath, 'old');
        const after = sideUri(task.id, changes, path, 'new');
        return [after, status === 'added' ? undefined : before, status === 'deleted' ? undefined : after];
      }),
    );
    await this.close(task.id);
    const title = `${heading}: ${oneLine(task.title, 40)} · task ${task.id}`;
    await vscode.commands.executeCommand('vscode.changes', title, [[summary, undefined, summary], ...files]);
  }

  close(task: string): Promise<void> {
    return closeTabs(allTabs().filter((tab) => taskIn(tab) === task && !tab.isDirty));
  }

  /** The user's own edits are part of the work, and the engine sees only what is on disk. */
  async saveEdits({ id }: TaskView): Promise<void> {
    const edited = vscode.workspace.textDocuments.filter(({ isDirty, uri }) => isDirty && uri.scheme === 'file');
    if (edited.length === 0) return;
    const { inventory } = (await this.api.get({ task: id })).workspace;
    const isOfTask = (path: string) =>
      inventory.some(({ repo, worktree = repo }) => worktree !== repo && holds(worktree, path));
    for (const document of edited) if (isOfTask(document.uri.fsPath)) await document.save();
  }

  dispose(): void {
    this.#subscriptions.dispose();
  }

  async #load(task: string, span: DiffSpan): Promise<TaskChanges> {
    const changes = await this.api.changes({ task, ...span });
    await this.comments.attach(changes, span);
    return changes;
  }
}
