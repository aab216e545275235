import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { oneLine, paragraphs, plainText, tail } from '../../base/text';
import type { DiffSpan, TaskChanges } from '../../core/review/review';
import { actionWords } from '../../core/task/actions';
import type { TaskView } from '../../core/task/view';
import { withSpinner } from '../commands/dialogs';
import { setContext } from '../context-keys';
import { allTabs, closeTabs } from '../documents';
import { codeBlock, inertSource } from '../inert-text';
import type { Board } from '../tree/board';
import { joined, sizeWords } from '../tree/wording';
import type { LineComments } from './line-comments';
import { serveRevisions, sideUri, summaryUri } from './revisions';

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
    const { repos } = await withSpinner('Comparing', () => this.#load(task.id, span));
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

  dispose(): void {
    this.#subscriptions.dispose();
  }

  async #load(task: string, span: DiffSpan): Promise<TaskChanges> {
    const changes = await this.api.changes({ task, ...span });
    await this.comments.attach(changes, span);
    return changes;
  }
}

/** Enough of a failed check's output to see why. Its log has the rest. */
const OUTPUT_CHARACTERS = 2000;

const standingWords = { passed: '✓ Check passed', failed: '✗ Check failed', stale: '⚠ Changed since its check' };

/** The page that heads a task's diff. */
function summaryOf({ title, summary, assumptions, check, stale, size }: TaskChanges): string {
  const blocks = [
    `# ${oneLine(title, 200)}\n${joined(check ? `${standingWords[check.standing]}: ${oneLine(check.command)}` : 'Not checked', sizeWords(size))}`,
    stale && '⚠ A task that this one follows has changed since it started.',
    summary && plainText(summary).trim(),
    assumptions.length > 0 &&
      ['## Decided without you', ...assumptions.map((text) => `- ${oneLine(text, 2000)}`)].join('\n'),
    check?.standing === 'failed' && `## Output of the check\n${codeBlock(tail(check.output, OUTPUT_CHARACTERS))}`,
  ];
  return inertSource(`${paragraphs(...blocks)}\n`);
}
