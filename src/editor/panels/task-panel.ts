import * as vscode from 'vscode';
import { messageOf } from '../../base/errors';
import { oneLine } from '../../base/text';
import { pageActions } from '../../webview/messages/actions';
import type { FromTaskPage, TerminalLook, ToTaskPage } from '../../webview/messages/pages';
import { FileLinks } from './file-links';
import { disposeOnAbort, Page, type PanelParts } from './page';
import { refresher } from './refresher';
import { TerminalFeed } from './terminal-feed';

/** Quick enough to look live beside the terminal, without rereading the timeline for every tool call. */
const REFRESH_REST_MS = 300;
const TIMELINE_PAGE = 500;
const MOST_TIMELINE_ENTRIES = 20_000;

export class TaskPanel {
  readonly page: Page<FromTaskPage, ToTaskPage>;
  readonly #links = new FileLinks();
  #timelineLimit = TIMELINE_PAGE;
  #feed?: TerminalFeed;
  /** Asked for before the page could hear it. */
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
    const refresh = refresher(() => this.page.attempt(() => this.#load(signal)), REFRESH_REST_MS, signal);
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
    this.page.post({ type: 'picture', task, questions, timeline, earlier, files });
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
