import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import type { QuestionView } from '../../core/question/question';
import { fileNameOf } from '../inert-text';
import type { ReadOnlyDocuments } from '../documents';
import { editorSetting } from '../settings';
import { allTabs, closeTabs, tabsOf } from '../tabs';
import type { Board } from '../tree/board';
import { type Place, QuestionThread } from './thread';
import { lineChangedBy, whereabouts } from './location';
import { documentOf, kindWords, needsDocument } from './wording';

/** Projects the open questions of the window's tasks onto comment threads. An answer anywhere takes the thread away. */
export class InlineQuestions implements vscode.Disposable {
  readonly #controller = vscode.comments.createCommentController('drover.questions', 'Drover Questions');
  readonly #threads = new Map<string, QuestionThread>();
  /** Threads whose file Drover opened, and so closes again. */
  readonly #opened = new WeakSet<QuestionThread>();
  readonly #subscriptions: vscode.Disposable;
  /** Questions from before the window opened wait to be gone to. */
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
    const [tab] = tabsOf(shown.place.uri);
    if (!tab) this.#opened.add(shown);
    const [other] = this.all().flatMap((each) => (each.isInView ? tabsOf(each.place.uri) : []));
    // Unasked, it must not cover what the user is looking at.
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
      const shown = new QuestionThread(this.#controller, question, await this.#mainWorktreeOf(question), asker);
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

  async #mainWorktreeOf(question: QuestionView): Promise<Place> {
    const { task, detail } = question;
    const places = needsDocument(question) ? [] : whereabouts(question, this.board.task(task)?.worktree);
    for (const { file, line } of places) {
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
    const { question, place } = shown;
    this.#threads.delete(question.id);
    shown.thread.dispose();
    await this.documents.remove(question.id);
    const isShared = this.all().some((other) => other.place.uri.toString() === place.uri.toString());
    if (this.#opened.has(shown) && !isShared) await closeTabs(tabsOf(place.uri).filter(({ isPreview }) => isPreview));
  }
}
