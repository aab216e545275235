import * as vscode from 'vscode';
import { oneLine } from '../../base/text';
import type { QuestionView } from '../../core/question/question';
import { blankSheet, type Sheet } from './answer-sheet';
import { CHOOSE, commentsOf, kindWords, replyHint } from './wording';

export interface Place {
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
    readonly place: Place,
    private readonly asker: string,
  ) {
    this.sheet = blankSheet(question.parts);
    this.thread = controller.createCommentThread(
      place.uri,
      new vscode.Range(place.line, 0, place.line, 0),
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
      ({ document }) => document.uri.toString() === this.place.uri.toString(),
    );
  }

  async reveal(options: vscode.TextDocumentShowOptions): Promise<void> {
    const { uri, line } = this.place;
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
    return commentsOf(this.question, this.sheet, this.place.isDocument).map((markdown) => {
      const body = new vscode.MarkdownString(markdown);
      body.isTrusted = { enabledCommands: [CHOOSE] };
      return { body, mode: vscode.CommentMode.Preview, author: { name: this.asker } };
    });
  }
}
