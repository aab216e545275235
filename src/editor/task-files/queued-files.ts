import { createHash } from 'node:crypto';
import type * as vscode from 'vscode';

const KEY = 'queuedFiles';
const MAX_FILES = 50;

interface Queueing {
  readonly uri: string;
  readonly digest: string;
  readonly tasks: number;
  readonly atMs: number;
}

const digestOf = (text: string) => createHash('sha256').update(text).digest('hex');

/** What was last queued from each file. It outlasts a reload, so that a night is not paid for twice by mistake. */
export class QueuedFiles {
  constructor(private readonly state: vscode.Memento) {}

  /** Nothing, if the text has changed since. */
  last(document: vscode.TextDocument): Queueing | undefined {
    const last = this.#all.find(({ uri }) => uri === document.uri.toString());
    return last && last.digest === digestOf(document.getText()) ? last : undefined;
  }

  async note(file: vscode.Uri, text: string, tasks: number): Promise<void> {
    const uri = file.toString();
    const others = this.#all.filter((each) => each.uri !== uri);
    await this.state.update(
      KEY,
      [...others, { uri, digest: digestOf(text), tasks, atMs: Date.now() }].slice(-MAX_FILES),
    );
  }

  get #all(): Queueing[] {
    return this.state.get<Queueing[]>(KEY, []);
  }
}
