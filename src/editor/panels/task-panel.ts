import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import * as vscode from 'vscode';
import type { Api, Subscription } from '../../api/api';
import { DroverError, messageOf } from '../../base/errors';
import { oneLine } from '../../base/text';
import type { Frame } from '../../core/session/session';
import type { TimelineEntry } from '../../core/task/timeline';
import type { TaskView } from '../../core/task/view';
import { pageActions, type FromTaskPage, type TerminalLook, type ToTaskPage } from '../../webview/messages/pages';
import { pathsIn } from '../../webview/messages/paths';
import { disposeOnAbort, Page, refresher, type PanelParts } from './page';

/** Quick enough to look live beside the terminal, without rereading the timeline for every tool call. */
const REFRESH_PAUSE_MS = 300;
const TIMELINE_PAGE = 500;
const MOST_TIMELINE_ENTRIES = 20_000;

export class TaskPanel {
  readonly page: Page<FromTaskPage, ToTaskPage>;
  readonly #links = new FileLinks();
  #timelineLimit = TIMELINE_PAGE;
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
    return (message: FromTaskPage) => this.#receive(message, refresh);
  }

  async #load(signal: AbortSignal): Promise<void> {
    const { api } = this.parts;
    const limit = this.#timelineLimit;
    const [task, questions, timeline] = await Promise.all([
      api.get({ task: this.task }),
      api.questions({ task: this.task }),
      api.timeline({ task: this.task, limit }),
    ]);
    const files = await this.#links.existing(task, timeline);
    if (signal.aborted) return;
    this.page.panel.title = oneLine(task.title, 40);
    const earlier = timeline.length === limit && limit < MOST_TIMELINE_ENTRIES;
    this.page.post({ type: 'content', task, questions, timeline, earlier, files });
  }

  #receive(message: FromTaskPage, refresh: () => void): unknown {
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
      case 'earlier':
        this.#timelineLimit = Math.min(this.#timelineLimit * 4, MOST_TIMELINE_ENTRIES);
        return refresh();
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

/** Each costs a look at the disk, so only the latest paths, from the start of each text, are considered. */
const MOST_PATHS = 200;
const TEXT_SEARCHED = 4000;

/** Finds the files that a task's output names: in its worktree, or in the checkout once that is gone. */
class FileLinks {
  #folders: readonly string[] = [];
  #found = new Set<string>();

  /** Which of the paths that the timeline names are files. */
  async existing(task: TaskView, timeline: readonly TimelineEntry[]): Promise<string[]> {
    this.#folders = task.worktree ? [task.worktree] : task.repos;
    const mentions = timeline.flatMap(({ text, detail = '' }) => pathsIn(`${text} ${detail.slice(0, TEXT_SEARCHED)}`));
    const paths = [...new Set(mentions.map(({ path }) => path).reverse())].slice(0, MOST_PATHS);
    const exists = await Promise.all(paths.map(async (path) => this.#found.has(path) || (await this.#locate(path))));
    this.#found = new Set(paths.filter((_, index) => exists[index]));
    return [...this.#found];
  }

  async open(path: string, line = 1): Promise<void> {
    const file = await this.#locate(path);
    if (!file) throw new DroverError('file_missing', `There is no file ${path} in this task's workspace.`);
    const position = new vscode.Position(Math.max(0, line - 1), 0);
    const options = { selection: new vscode.Range(position, position), viewColumn: vscode.ViewColumn.Beside };
    await vscode.commands.executeCommand('vscode.open', vscode.Uri.file(file), options);
  }

  async #locate(path: string): Promise<string | undefined> {
    for (const folder of this.#folders) {
      const file = resolve(folder, path);
      if ((await stat(file).catch(() => undefined))?.isFile()) return file;
    }
    return undefined;
  }
}
