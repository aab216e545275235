import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import type { LineComment } from '../../core/review/comments';
import type { DiffSpan, TaskChanges } from '../../core/review/review';
import type { Commands } from '../commands/commands';
import { inertMarkdown } from '../inert-text';
import { sideUri } from './revisions';

/** A document that takes comments: one side of a file in a task's diff. */
interface Commentable extends Pick<LineComment, 'repo' | 'path' | 'side'> {
  readonly uri: vscode.Uri;
}

interface ShownComment extends vscode.Comment {
  readonly task: string;
  readonly stored: LineComment;
}

interface TaskComments {
  documents: readonly Commentable[];
  /** By document and lines, so that comments on the same lines share a thread. */
  readonly threads: Map<string, vscode.CommentThread>;
}

/** Shows the stored comments of each opened diff as comment threads. */
export class LineComments implements vscode.Disposable {
  readonly #controller = vscode.comments.createCommentController('drover.review', 'Drover Review');
  readonly #tasks = new Map<string, TaskComments>();

  constructor(
    private readonly api: Api,
    commands: Commands,
  ) {
    this.#controller.options = {
      prompt: 'Comment for the agent…',
      placeHolder: 'Request Changes sends all your comments together',
    };
    commands.targets.recognise(
      (argument) =>
        [...this.#tasks].find(([, { threads }]) => [...threads.values()].some((each) => each === argument))?.[0],
    );

    commands.add('addComment', (reply) => this.#add(reply as vscode.CommentReply));
    commands.add('editComment', (comment) => this.#startEditing(comment as ShownComment));
    commands.add('saveComment', async (comment) => {
      const { task, stored, body } = comment as ShownComment;
      await api.editComment({ task, comment: stored.id, text: typeof body === 'string' ? body : body.value });
      await this.refresh(task);
    });
    commands.add('cancelCommentEdit', (comment) => this.refresh((comment as ShownComment).task));
    commands.add('deleteComment', async (comment) => {
      const { task, stored } = comment as ShownComment;
      await api.deleteComment({ task, comment: stored.id });
      await this.refresh(task);
    });
  }

  /** Lets the files of a diff take comments. A comment's lines are those of the base or of the files as they are now. */
  async attach({ task, repos }: TaskChanges, { from, to }: DiffSpan): Promise<void> {
    if (to !== 'now') return;
    const documents = repos.flatMap((changes) =>
      changes.files.flatMap(({ path, oldPath = path, status }) => {
        const document = (side: Commentable['side'], at: string): Commentable => ({
          repo: changes.repo,
          path: at,
          side,
          uri: sideUri(task, changes, at, side),
        });
        return [
          ...(status === 'deleted' ? [] : [document('new', path)]),
          ...(status === 'added' || from !== 'base' ? [] : [document('old', oldPath)]),
        ];
      }),
    );
    const known = this.#tasks.get(task) ?? { documents: [], threads: new Map<string, vscode.CommentThread>() };
    const isReplaced = (old: Commentable) =>
      documents.some(({ repo, path, side }) => repo === old.repo && path === old.path && side === old.side);
    known.documents = [...documents, ...known.documents.filter((old) => !isReplaced(old))];
    this.#tasks.set(task, known);
    this.#offerRanges();
    await this.refresh(task);
  }

  detach(task: string): void {
    for (const thread of this.#tasks.get(task)?.threads.values() ?? []) thread.dispose();
    if (this.#tasks.delete(task)) this.#offerRanges();
  }

  async refresh(task: string): Promise<void> {
    if (!this.#tasks.has(task)) return;
    const comments = await this.api.comments({ task });
    const { documents, threads } = this.#tasks.get(task) ?? {};
    if (!documents || !threads) return;

    const groups = new Map<string, { uri: vscode.Uri; range: vscode.Range; comments: ShownComment[] }>();
    for (const stored of comments) {
      const uri = documents.find(
        ({ repo, path, side }) => repo === stored.repo && path === stored.path && side === stored.side,
      )?.uri;
      if (!uri) continue;
      const key = `${uri.toString()} ${stored.line} ${stored.endLine}`;
      const group = groups.get(key) ?? {
        uri,
        range: new vscode.Range(stored.line - 1, 0, stored.endLine - 1, 0),
        comments: [],
      };
      group.comments.push(shownOf(task, stored));
      groups.set(key, group);
    }
    for (const [key, thread] of threads) if (!groups.has(key) && threads.delete(key)) thread.dispose();
    for (const [key, group] of groups) {
      const thread = threads.get(key) ?? this.#controller.createCommentThread(group.uri, group.range, group.comments);
      const isPending = group.comments.some(({ stored }) => !stored.sent);
      const status = isPending ? 'pending' : 'sent';
      if (thread.contextValue !== status)
        thread.collapsibleState = isPending
          ? vscode.CommentThreadCollapsibleState.Expanded
          : vscode.CommentThreadCollapsibleState.Collapsed;
      thread.comments = group.comments;
      thread.contextValue = status;
      thread.label = isPending ? 'Goes to the agent with Request Changes' : 'Sent to the agent';
      thread.state = isPending ? vscode.CommentThreadState.Unresolved : vscode.CommentThreadState.Resolved;
      threads.set(key, thread);
    }
  }

  dispose(): void {
    this.#controller.dispose();
  }

  #locate(uri: vscode.Uri): { task: string; document: Commentable } | undefined {
    for (const [task, { documents }] of this.#tasks) {
      const document = documents.find((each) => each.uri.toString() === uri.toString());
      if (document) return { task, document };
    }
    return undefined;
  }

  /** Setting the provider anew is what makes VS Code ask again about the documents that are open. */
  #offerRanges(): void {
    this.#controller.commentingRangeProvider = {
      provideCommentingRanges: ({ uri, lineCount }) =>
        this.#locate(uri) ? [new vscode.Range(0, 0, lineCount - 1, 0)] : [],
    };
  }

  async #add({ thread, text }: vscode.CommentReply): Promise<void> {
    const found = this.#locate(thread.uri);
    if (!found || !thread.range) return;
    const { task, document } = found;
    const { repo, path, side } = document;
    await this.api.addComment({
      task,
      repo,
      path,
      side,
      line: thread.range.start.line + 1,
      endLine: thread.range.end.line + 1,
      text,
    });
    if (thread.comments.length === 0) thread.dispose();
    await this.refresh(task);
  }

  #startEditing(comment: ShownComment): void {
    const thread = [...(this.#tasks.get(comment.task)?.threads.values() ?? [])].find(({ comments }) =>
      comments.includes(comment),
    );
    if (!thread) return;
    comment.mode = vscode.CommentMode.Editing;
    comment.body = comment.stored.text;
    thread.comments = [...thread.comments];
  }
}

const shownOf = (task: string, stored: LineComment): ShownComment => ({
  task,
  stored,
  body: new vscode.MarkdownString(inertMarkdown(stored.text)),
  mode: vscode.CommentMode.Preview,
  author: { name: 'You' },
  label: stored.sent ? 'sent' : 'pending',
  contextValue: stored.sent ? 'sent' : 'pending',
  timestamp: new Date(stored.atMs),
});
