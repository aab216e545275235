import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { count, oneLine } from '../../base/text';
import type { DiffSpan, TaskChanges } from '../../core/review/review';
import { actionWords } from '../../core/task/actions';
import type { TaskView } from '../../core/task/view';
import { withSpinner } from '../commands/dialogs';
import { setContext } from '../context-keys';
import { allTabs, closeTabs } from '../documents';
import type { Board } from '../tree/board';
import type { LineComments } from './line-comments';
import { serveRevisions, sideUri, summaryUri } from './revisions';
import { summaryOf } from './wording';

/** The stable API shows nothing of a multi-file diff but its tab's label, so the label names the task. */
const taskIn = (tab: vscode.Tab | undefined): string | undefined =>
  tab?.input instanceof vscode.TabInputText ? undefined : /.* · task ([\w-]+)/.exec(tab?.label ?? '')?.[1];

/** Shows tasks' changes in the multi-file diff. */
export class Diffs implements vscode.Disposable {
  readonly #subscriptions: vscode.Disposable;

  /** `engine` saves no edits, which a summary that is redrawn by itself must not do. */
  constructor(
    private readonly api: Api,
    engine: Api,
    board: Board,
    private readonly comments: LineComments,
  ) {
    const track = () => {
      const task = board.task(this.taskInFront ?? '');
      setContext('reviewActions', task ? actionWords([task]) : '');
    };
    const revisions = serveRevisions(async (address) => {
      if ('span' in address) {
        // Reading the summary is also how a diff that was restored after a reload gets its comments back.
        const changes = await this.#load(engine, address.task, address.span);
        const task = await engine.get({ task: address.task });
        return Buffer.from(summaryOf(task, changes, task.opinion && (await engine.comments({ task: task.id }))));
      }
      const file = await api.fileAt(address);
      return file ? Buffer.from(file.base64, 'base64') : undefined;
    });
    this.#subscriptions = vscode.Disposable.from(
      revisions,
      vscode.window.tabGroups.onDidChangeTabs(track),
      vscode.window.tabGroups.onDidChangeTabGroups(track),
      board.onChange((changed) => {
        track();
        for (const id of changed) {
          const task = board.task(id);
          if (!task?.worktree) comments.detach(id);
          // A running task changes with each thing that its agent does.
          else if (task.state !== 'running') {
            revisions.redrawSummaries(id);
            comments.follow(id);
          }
        }
      }),
    );
  }

  get taskInFront(): string | undefined {
    return taskIn(vscode.window.tabGroups.activeTabGroup.activeTab);
  }

  async show(task: TaskView, span: DiffSpan, heading: string): Promise<void> {
    const { repos } = await withSpinner('Comparing', () => this.#load(this.api, task.id, span));
    const summary = summaryUri(task.id, span);
    const files = repos.flatMap((changes) =>
      changes.files.map(({ path, oldPath = path, status }) => {
        const before = sideUri(task.id, changes, oldPath, 'old');
        const after = sideUri(task.id, changes, path, 'new');
        return [after, status === 'added' ? undefined : before, status === 'deleted' ? undefined : after];
      }),
    );
    await this.close(task.id);
    // VS Code ends the label with a count of its own, which has the summary in it.
    const title = `${heading}: ${oneLine(task.title, 40)} · task ${task.id} · ${count(files.length, 'change')} + summary`;
    await vscode.commands.executeCommand('vscode.changes', title, [[summary, undefined, summary], ...files]);
  }

  isOpen(task: string): boolean {
    return allTabs().some((tab) => taskIn(tab) === task);
  }

  close(task: string): Promise<void> {
    return closeTabs(allTabs().filter((tab) => taskIn(tab) === task && !tab.isDirty));
  }

  dispose(): void {
    this.#subscriptions.dispose();
  }

  async #load(api: Api, task: string, span: DiffSpan): Promise<TaskChanges> {
    const changes = await api.changes({ task, ...span });
    await this.comments.attach(changes, span);
    return changes;
  }
}
