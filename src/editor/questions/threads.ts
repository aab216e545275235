import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import { oneLine } from '../../base/text';
import type { QuestionView } from '../../core/question/question';
import { allTabs, closeTabs, tabsOf, type ReadOnlyDocuments } from '../documents';
import { fileNameOf } from '../inert-text';
import { editorSetting } from '../settings';
import type { Board } from '../tree/board';
import { blankSheet, type Sheet } from '../../core/question/answer-sheet';
import { likelyLocations, lineChangedBy } from './location';
import { CHOOSE, commentsOf, documentOf, kindWords, needsDocument, replyHint } from './wording';

/** Where a thread is shown. */
interface Anchor {
  readonly uri: vscode.Uri;
  readonly line: number;
  /** It is the question's own read-only document, not a file. */
  readonly isDocument: boolean;
}

/** An open question as a comment thread, with the answer that is being put together in it. */
export class QuestionThread {
  readonly thread: vscode.CommentThread;
  sheet: Sheet;

  constructor(
    controller: vscode.CommentController,
    public question: QuestionView,
    readonly anchor: Anchor,
    private readonly asker: string,
  ) {
    this.sheet = blankSheet(question.parts);
    this.thread = controller.createCommentThread(
      anchor.uri,
      new vscode.Range(anchor.line, 0, anchor.line, 0),
      this.#comments(),
    );
    this.thread.state = vscode.CommentThreadState.Unresolved;
    this.thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    this.#drawFrame();
  }

  update({ question = this.question, sheet = this.sheet }: { question?: QuestionView; sheet?: Sheet }): void {
    if (JSON.stringify([question, sheet]) === JSON.stringify([this.question, this.sheet])) return;
    this.question = question;
    this.sheet = sheet;
    this.thread.comments = this.#comments();
    this.#drawFrame();
  }

  get isInView(): boolean {
    return vscode.window.visibleTextEditors.some(
      ({ document }) => document.uri.toString() === this.anchor.uri.toString(),
    );
  }

  async reveal(options: vscode.TextDocumentShowOptions): Promise<void> {
    const { uri, line } = this.anchor;
    this.thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    const editor = await vscode.window.showTextDocument(uri, { preview: true, ...options });
    editor.revealRange(new vscode.Range(line, 0, line, 0), vscode.TextEditorRevealType.AtTop);
  }

  #drawFrame(): void {
    const hint = replyHint(this.question, this.sheet);
    // VS Code escapes a label for HTML and then shows it as text, so these would read as "&lt;".
    const title = oneLine(this.question.title, 80).replaceAll('<', '‹').replaceAll('>', '›').replaceAll('&', '＆');
    this.thread.canReply = hint !== undefined;
    this.thread.label = `${kindWords[this.question.kind]}: ${title}${hint ? ` (${hint})` : ''}`;
  }

  #comments(): vscode.Comment[] {
    return commentsOf(this.question, this.sheet, this.anchor.isDocument).map((markdown) => {
      const body = new vscode.MarkdownString(markdown);
      body.isTrusted = { enabledCommands: [CHOOSE] };
      return { body, mode: vscode.CommentMode.Preview, author: { name: this.asker } };
    });
  }
}

/** Shows each open question as a comment thread, until it is answered here or elsewhere. */
export class QuestionThreads implements vscode.Disposable {
  readonly #controller = vscode.comments.createCommentController('drover.questions', 'Drover Questions');
  readonly #threads = new Map<string, QuestionThread>();
  /** Threads whose file Drover opened, and so closes again. */
  readonly #opened = new WeakSet<QuestionThread>();
  readonly #subscriptions: vscode.Disposable;
  /** Questions asked before this time are not brought to the front by themselves. */
  readonly #sinceMs = Date.now();

  constructor(
    private readonly api: Api,
    private readonly board: Board,
    private readonly documents: ReadOnlyDocuments,
    private readonly log: Logger,
  ) {
    this.#controller.options = { prompt: 'Answer in your own words…', placeHolder: 'Your answer' };
    this.#subscriptions = vscode.Disposable.from(
      this.#controller,
      board.onChange((changed) => {
        const isAsking = (id: string) => Boolean(board.task(id)?.questions) || this.ofTask(id) !== undefined;
        if (changed.length === 0 || changed.some(isAsking)) void this.refresh();
      }),
    );
  }

  readonly refresh = coalesce(() =>
    this.#project().catch((error: unknown) => this.log.error(`Could not show the questions: ${messageOf(error)}`)),
  );

  /** The oldest first. */
  all(): QuestionThread[] {
    return [...this.#threads.values()];
  }

  ofTask(task: string): QuestionThread | undefined {
    return this.all().find(({ question }) => question.task === task);
  }

  /** Brings a thread to the front, in the column that has it if one does. */
  async reveal(shown: QuestionThread, { unasked = false } = {}): Promise<void> {
    const [tab] = tabsOf(shown.anchor.uri);
    if (!tab) this.#opened.add(shown);
    const [other] = this.all().flatMap((each) => (each.isInView ? tabsOf(each.anchor.uri) : []));
    // A thread that the user did not ask for must not cover what they are looking at.
    const aside =
      (tab && (tab.isActive || !tab.group.isActive) ? tab.group.viewColumn : undefined) ??
      (allTabs().length > 0 ? vscode.ViewColumn.Beside : undefined);
    await shown.reveal({ viewColumn: unasked ? aside : (tab ?? other)?.group.viewColumn, preserveFocus: unasked });
  }

  documentFor(question: QuestionView): vscode.Uri {
    return this.documents.write(
      question.id,
      `${kindWords[question.kind]} – ${fileNameOf(question.title)}.md`,
      documentOf(question),
    );
  }

  dispose(): void {
    this.#subscriptions.dispose();
  }

  async #project(): Promise<void> {
    const open = (await this.api.questions()).filter(({ task }) => this.board.task(task));
    for (const shown of this.all()) if (!open.some(({ id }) => id === shown.question.id)) await this.#withdraw(shown);

    let fresh: QuestionThread | undefined;
    for (const question of open) {
      const known = this.#threads.get(question.id);
      known?.update({ question });
      if (known) continue;
      const asker = question.session === undefined ? 'Drover' : (this.board.task(question.task)?.agent ?? 'Agent');
      const shown = new QuestionThread(this.#controller, question, await this.#anchorOf(question), asker);
      this.#threads.set(question.id, shown);
      if (question.askedAtMs >= this.#sinceMs && !this.#isWatched(question)) fresh ??= shown;
    }
    // One at a time: a question must not slide under the pointer of someone who is answering another.
    if (fresh && editorSetting('revealQuestions') && !this.all().some(({ isInView }) => isInView))
      await this.reveal(fresh, { unasked: true });
  }

  /** The user who drives a session sees its questions in its terminal. */
  #isWatched({ task }: QuestionView): boolean {
    return this.board.task(task)?.interactive === true;
  }

  async #anchorOf(question: QuestionView): Promise<Anchor> {
    const { task, detail } = question;
    const locations = needsDocument(question) ? [] : likelyLocations(question, this.board.task(task)?.worktree);
    for (const { file, line } of locations) {
      // The file may be one that the agent is about to create, or not be text.
      const document = await vscode.workspace.openTextDocument(vscode.Uri.file(file)).then(undefined, () => undefined);
      if (!document) continue;
      const number =
        line ?? (detail?.format === 'diff' ? lineChangedBy(detail.text, document.getText()) : undefined) ?? 1;
      return { uri: document.uri, line: Math.max(0, Math.min(number, document.lineCount) - 1), isDocument: false };
    }
    return { uri: this.documentFor(question), line: 0, isDocument: true };
  }

  async #withdraw(shown: QuestionThread): Promise<void> {
    const { question, anchor } = shown;
    this.#threads.delete(question.id);
    shown.thread.dispose();
    await this.documents.remove(question.id);
    const isShared = this.all().some((other) => other.anchor.uri.toString() === anchor.uri.toString());
    if (this.#opened.has(shown) && !isShared) await closeTabs(tabsOf(anchor.uri).filter(({ isPreview }) => isPreview));
  }
}
