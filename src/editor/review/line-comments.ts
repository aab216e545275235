import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import { findQuote, quoteLines, type LineComment } from '../../core/review/comments';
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
  /** By document and first comment, so that a thread that moves keeps what is being typed in it. */
  readonly threads: Map<string, vscode.CommentThread>;
}

const THREAD_LABELS = {
  pending: 'Goes to the agent with Request Changes',
  sent: 'Sent to the agent',
  theirs: 'From the pull request',
  finding: "The reviewer's finding: send it with Request Changes, or dismiss it",
};

/** Shows the stored comments of each opened diff as comment threads. */
export class LineComments implements vscode.Disposable {
  readonly #controller = vscode.comments.createCommentController('drover.review', 'Drover Review');
  readonly #tasks = new Map<string, TaskComments>();
  readonly #moved = new Set<string>();
  /** A file that was saved, reverted or reloaded has the lines that the engine knows again. */
  readonly #watch = vscode.workspace.onDidChangeTextDocument(({ document }) => {
    const task = !document.isDirty && this.#locate(document.uri)?.task;
    if (task) this.follow(task);
  });

  constructor(
    private readonly api: Api,
    commands: Commands,
    private readonly log: Logger,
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
      await this.#stopEditing(comment as ShownComment);
    });
    commands.add('cancelCommentEdit', (comment) => this.#stopEditing(comment as ShownComment));
    for (const name of ['deleteComment', 'dismissFinding'])
      commands.add(name, async (comment) => {
        const { task, stored } = comment as ShownComment;
        await api.deleteComment({ task, comment: stored.id });
        await this.refresh(task);
      });
  }

  /** Lets the files of a diff take comments. A comment's lines are those of the base or of the files as they are now. */
  async attach({ task, repos }: TaskChanges, { from, to, against }: DiffSpan): Promise<void> {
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
          ...(status === 'added' || from !== 'base' || against ? [] : [document('old', oldPath)]),
        ];
      }),
    );
    const known = this.#tasks.get(task) ?? { documents: [], threads: new Map<string, vscode.CommentThread>() };
    const isReplaced = (old: Commentable) =>
      documents.some(({ repo, path, side }) => repo === old.repo && path === old.path && side === old.side);
    const hasNew = documents.some(({ uri }) => !this.#locate(uri));
    known.documents = [...documents, ...known.documents.filter((old) => !isReplaced(old))];
    this.#tasks.set(task, known);
    // That rebuilds every open thread, and takes the focus if one has a reply in the making.
    if (hasNew) this.#offerRanges();
    await this.refresh(task);
  }

  detach(task: string): void {
    for (const thread of this.#tasks.get(task)?.threads.values() ?? []) thread.dispose();
    if (this.#tasks.delete(task)) this.#offerRanges();
  }

  /** Moves a task's threads to where their lines now are, in the background. */
  follow(task: string): void {
    this.#moved.add(task);
    this.#followMoved().catch((error: unknown) => this.log.warn(`Could not move the comments: ${messageOf(error)}`));
  }

  readonly #followMoved = coalesce(async () => {
    const tasks = [...this.#moved];
    this.#moved.clear();
    await Promise.all(tasks.map((task) => this.refresh(task)));
  });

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
      const key = `${uri.toString()} ${stored.line} ${stored.endLine} ${stored.author ? 'theirs' : 'own'}`;
      const group = groups.get(key) ?? {
        uri,
        range: new vscode.Range(stored.line - 1, 0, stored.endLine - 1, 0),
        comments: [],
      };
      group.comments.push(shownOf(task, stored));
      groups.set(key, group);
    }
    const wanted = new Map(
      [...groups.values()].map((group) => [`${group.uri.toString()} ${group.comments[0]?.stored.id}`, group]),
    );
    for (const [key, thread] of threads) if (!wanted.has(key) && threads.delete(key)) thread.dispose();
    for (const [key, group] of wanted) {
      const thread = threads.get(key) ?? this.#controller.createCommentThread(group.uri, group.range, group.comments);
      const isPending = group.comments.some(({ stored }) => !stored.sent);
      const isTheirs = group.comments.some(({ stored }) => stored.author);
      const isFinding = group.comments.some(({ stored }) => stored.reviewer && !stored.sent);
      const status = isTheirs ? 'theirs' : isFinding ? 'finding' : isPending ? 'pending' : 'sent';
      if (thread.contextValue !== status)
        thread.collapsibleState = isPending
          ? vscode.CommentThreadCollapsibleState.Expanded
          : vscode.CommentThreadCollapsibleState.Collapsed;
      place(thread, group.range);
      if (contentOf(thread.comments as ShownComment[]) !== contentOf(group.comments)) thread.comments = group.comments;
      thread.contextValue = status;
      thread.label = THREAD_LABELS[status];
      thread.state = isPending ? vscode.CommentThreadState.Unresolved : vscode.CommentThreadState.Resolved;
      threads.set(key, thread);
    }
  }

  dispose(): void {
    this.#watch.dispose();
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
    const { line, endLine } = await this.#linesOnceSaved(task, thread, thread.range);
    await this.api.addComment({ task, repo, path, side, line, endLine, text });
    if (thread.comments.length === 0) thread.dispose();
    await this.refresh(task);
  }

  /** A comment's lines are those on disk, so this saves the task's edits first. */
  async #linesOnceSaved(task: string, thread: vscode.CommentThread, { start, end }: vscode.Range) {
    const shown = { line: start.line + 1, endLine: end.line + 1 };
    const document = unsavedDocument(thread.uri);
    const quote = document && quoteLines(document.getText(), shown.line, shown.endLine);
    if (document) await this.api.changes({ task });

    // VS Code keeps the range of a new thread up to date, but not that of one with comments.
    const [first] = thread.comments as ShownComment[];
    if (first) return (await this.api.comments({ task })).find(({ id }) => id === first.stored.id) ?? shown;
    // Formatting on save can move the line.
    const line = (document && quote ? findQuote(document.getText(), quote, shown.line) : undefined) ?? shown.line;
    return { line, endLine: line + shown.endLine - shown.line };
  }

  #threadOf(comment: ShownComment): vscode.CommentThread | undefined {
    return [...(this.#tasks.get(comment.task)?.threads.values() ?? [])].find(({ comments }) =>
      comments.includes(comment),
    );
  }

  #stopEditing(comment: ShownComment): Promise<void> {
    const thread = this.#threadOf(comment);
    if (thread)
      thread.comments = thread.comments.map((each) =>
        each === comment ? shownOf(comment.task, comment.stored) : each,
      );
    return this.refresh(comment.task);
  }

  #startEditing(comment: ShownComment): void {
    const thread = this.#threadOf(comment);
    if (!thread) return;
    comment.mode = vscode.CommentMode.Editing;
    comment.body = comment.stored.text;
    thread.comments = [...thread.comments];
  }
}

const unsavedDocument = (file: vscode.Uri): vscode.TextDocument | undefined =>
  vscode.workspace.textDocuments.find(({ uri, isDirty }) => isDirty && uri.toString() === file.toString());

/** The engine's lines are those on disk. While a file has unsaved edits, VS Code moves its threads along with them. */
function place(thread: vscode.CommentThread, range: vscode.Range): void {
  if (unsavedDocument(thread.uri)) return;
  // VS Code does not say that it has moved a thread, and ignores the range that it was last given.
  thread.range = range.with({ end: range.end.translate(0, 1) });
  thread.range = range;
}

/** Comments are replaced only when this changes, since that ends the editing of one. */
const contentOf = (comments: readonly ShownComment[]): string =>
  JSON.stringify(comments.map(({ stored: { id, text, sent } }) => [id, text, sent]));

const shownOf = (task: string, stored: LineComment): ShownComment => ({
  task,
  stored,
  body: new vscode.MarkdownString(inertMarkdown(stored.text)),
  mode: vscode.CommentMode.Preview,
  author: { name: stored.reviewer ? `${stored.reviewer} (reviewer)` : (stored.author ?? 'You') },
  label: stored.sent ? 'sent' : stored.author ? 'not sent' : (stored.severity ?? 'pending'),
  contextValue: stored.author ? 'theirs' : stored.sent ? 'sent' : stored.reviewer ? 'finding' : 'pending',
  timestamp: new Date(stored.atMs),
});
