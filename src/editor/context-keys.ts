import * as vscode from 'vscode';

/** The `drover.*` keys that the manifest's `when` clauses read. */
interface ContextKeys {
  /** Which welcome the tree shows when it has no rows. */
  readonly view: 'empty' | 'filtered' | 'failed';
  readonly filtered: boolean;
  readonly needsYou: boolean;
  readonly inReview: boolean;
  /** Stop All has something to stop. */
  readonly stoppable: boolean;
  readonly paused: boolean;
  readonly held: boolean;
  /** A `drover serve` keeps the queue moving. */
  readonly served: boolean;
  /** The actions that some task allows, and those of the task whose changes are in front. */
  readonly actions: string;
  readonly reviewActions: string;
}

const sent = new Map<string, unknown>();

/** Each call crosses to the window, so a value that has not changed is not sent again. */
export function setContext<Key extends keyof ContextKeys>(key: Key, value: ContextKeys[Key]): void {
  if (sent.get(key) === value) return;
  sent.set(key, value);
  void vscode.commands.executeCommand('setContext', `drover.${key}`, value);
}
