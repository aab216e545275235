import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import type { Api, Subscription } from '../../api/api';
import { DroverError, messageOf } from '../../base/errors';
import { oneLine } from '../../base/text';
import { answerOf } from '../../core/question/answer-sheet';
import type { Frame } from '../../core/session/session';
import type { TaskView } from '../../core/task/view';
import { pageActions, type FromTaskPage, type TerminalLook, type ToTaskPage } from '../../webview/messages/pages';
import { disposeOnAbort, Page, refresher, type PanelParts } from './page';

/** Quick enough to look live beside the terminal, without reading the task again for every tool call. */
const REFRESH_PAUSE_MS = 300;
/** A streamed reply grows in steps of this long. */
const STREAM_PAUSE_MS = 100;
const AFTER_FAULT_MS = 5000;

export class TaskPanel {
  readonly page: Page<FromTaskPage, ToTaskPage>;
  readonly #links = new FileLinks();
  #feed?: TerminalFeed;
  /** The session to select once the page is ready. */
  #wantedSession?: string;

  constructor(
    panel: vscode.WebviewPanel,
    private readonly task: string,
    private readonly parts: PanelParts,
  ) {
    this.page = new Page(panel, parts, { bundle: 'task', subject: task, connect: (signal) => this.#connect(signal) });
  }

  select(session: string): void {
    if (this.page.connected) this.page.post({ type: 'select', session });
    else this.#wantedSession = session;
  }

  #connect(signal: AbortSignal) {
    const { api } = this.parts;
    const postLook = () => this.page.post({ type: 'look', look: terminalLook() });
    const refresh = refresher(() => this.page.attempt(() => this.#load(signal)), REFRESH_PAUSE_MS, signal);
    disposeOnAbort(
      signal,
      api.watch(({ tasks, reset }) => (reset || tasks.some(({ id }) => id === this.task)) && refresh()),
      api.subscribe(({ task }) => task === this.task && refresh()),
      vscode.workspace.onDidChangeConfiguration(postLook),
      { dispose: () => this.#feed?.dispose() },
    );
    postLook();
    if (this.#wantedSession) this.page.post({ type: 'select', session: this.#wantedSession });
    this.#wantedSession = undefined;
    void this.#followConversation(signal);
    return (message: FromTaskPage) => this.#receive(message);
  }

  async #load(signal: AbortSignal): Promise<void> {
    const task = await this.parts.api.get({ task: this.task });
    if (signal.aborted) return;
    this.#links.task = task;
    this.page.panel.title = oneLine(task.title, 40);
    this.page.post({ type: 'task', task });
  }

  async #followConversation(signal: AbortSignal): Promise<void> {
    let after: string | undefined;
    let lastFault: string | undefined;
    const next = async (): Promise<number> => {
      const news = await this.parts.api.conversation({ task: this.task, after, wait: true }, signal);
      signal.throwIfAborted();
      this.page.post({ type: 'conversation', news });
      [after, lastFault] = [news.cursor, undefined];
      return news.more ? 0 : STREAM_PAUSE_MS;
    };
    const onFault = (error: unknown): number => {
      if (!signal.aborted && lastFault !== messageOf(error))
        this.page.post({ type: 'problem', text: messageOf(error) });
      lastFault = messageOf(error);
      return AFTER_FAULT_MS;
    };
    while (!signal.aborted) await sleep(await next().catch(onFault), undefined, { signal }).catch(() => undefined);
  }

  #settle(id: string, call: Promise<unknown>): Promise<void> {
    return call.then(
      () => this.page.post({ type: 'settled', id }),
      (error: unknown) => this.page.post({ type: 'settled', id, problem: messageOf(error) }),
    );
  }

  #receive(message: FromTaskPage): unknown {
    const { api } = this.parts;
    const session = this.#feed?.session;
    switch (message.type) {
      case 'view':
        return this.#view(message.session, message.view);
      case 'drawn':
        return this.#feed?.view === message.view && this.#feed.drawn();
      case 'keys':
        return session && api.type({ session, data: message.data });
      case 'resize':
        return session && api.resize({ session, cols: message.cols, rows: message.rows });
      case 'send':
        return api.send({ task: this.task, text: message.text }).then(
          () => this.page.post({ type: 'sent' }),
          (error: unknown) => this.page.post({ type: 'sent', problem: messageOf(error) }),
        );
      case 'withdraw':
        return this.#settle(message.id, api.withdraw({ task: this.task, followUp: message.id }));
      case 'answer': {
        const answer = typeof message.answer === 'string' ? message.answer : answerOf(message.answer);
        return this.#settle(message.id, api.answer({ question: message.id, answer }));
      }
      case 'files':
        return this.#links.existing(message.paths).then((paths) => this.page.post({ type: 'files', paths }));
      case 'open':
        return this.#links.open(message.path, message.line);
      case 'browse':
        return /^https?:\/\//i.test(message.url) && vscode.env.openExternal(vscode.Uri.parse(message.url));
      case 'act': {
        const target = message.action === 'terminal' ? [this.task, session] : [this.task];
        return vscode.commands.executeCommand(pageActions[message.action].command, ...target);
      }
    }
  }

  #view(session: string, view: number): void {
    this.#feed?.dispose();
    this.#feed = new TerminalFeed(this.parts.api, session, view, (frame) =>
      this.page.post({ type: 'frame', view, frame }),
    );
  }
}

function terminalLook(): TerminalLook {
  const settings = vscode.workspace.getConfiguration();
  const terminalFont = settings.get('terminal.integrated.fontFamily', '');
  return {
    fontFamily: `${[terminalFont, settings.get('editor.fontFamily', '')].find(Boolean) ?? 'monospace'}, monospace`,
    fontSize: settings.get('terminal.integrated.fontSize', 13),
    // Its default on Linux leaves room for underscores, which xterm.js would clip. xterm.js refuses less than 1.
    lineHeight: Math.max(1, settings.get('terminal.integrated.lineHeight', 1)),
    screenReader: settings.get<string>('editor.accessibilitySupport') === 'on',
  };
}

/** Enough frames on their way to hide a remote window's round trip, and few enough that a flood cannot pile up. */
const FRAMES_IN_FLIGHT = 8;

/** One session's frames on their way to a page. A page that is slow to draw holds back its own frames, not the agent. */
class TerminalFeed {
  readonly #subscription: Subscription;
  #undrawn = 0;
  #resume?: () => void;

  constructor(
    api: Api,
    readonly session: string,
    readonly view: number,
    post: (frame: Frame) => void,
  ) {
    this.#subscription = api.view(session, (frame) => {
      post(frame);
      if (++this.#undrawn < FRAMES_IN_FLIGHT) return undefined;
      return new Promise((resolve) => (this.#resume = resolve));
    });
  }

  drawn(): void {
    this.#undrawn--;
    this.#resume?.();
  }

  dispose(): void {
    this.#subscription.dispose();
    this.#resume?.();
  }
}

/** Each costs a look at the disk. */
const MOST_PATHS = 1000;

/** Finds the files that a task's output names: in its worktree, or in the checkout once that is gone. */
class FileLinks {
  task?: TaskView;

  /** Which of these paths are files. */
  async existing(paths: readonly string[]): Promise<string[]> {
    const latest = paths.slice(-MOST_PATHS);
    const files = await Promise.all(latest.map((path) => this.#locate(path)));
    return latest.filter((_, index) => files[index]);
  }

  async open(path: string, line = 1): Promise<void> {
    const file = await this.#locate(path);
    if (!file) throw new DroverError('file_missing', `There is no file ${path} in this task's workspace.`);
    const position = new vscode.Position(Math.max(0, line - 1), 0);
    const options = { selection: new vscode.Range(position, position), viewColumn: vscode.ViewColumn.Beside };
    await vscode.commands.executeCommand('vscode.open', vscode.Uri.file(file), options);
  }

  async #locate(path: string): Promise<string | undefined> {
    const { worktree, repos = [] } = this.task ?? {};
    for (const folder of worktree ? [worktree] : repos) {
      const file = resolve(folder, path);
      if ((await stat(file).catch(() => undefined))?.isFile()) return file;
    }
    return undefined;
  }
}
