import * as vscode from 'vscode';
import { reportMarkdown } from '../../core/report/markdown';
import type { Report } from '../../core/report/report';
import { pageActions, type FromReportPage, type ReportScope, type ToReportPage } from '../../webview/messages/pages';
import { foldersIfAny } from '../folders';
import { disposeOnAbort, Page, refresher, type PanelParts } from './page';

/** A report reads every listed task's timeline, so a busy queue redraws it no more often than this. */
const REFRESH_PAUSE_MS = 3000;

export class ReportPanel {
  readonly page: Page<FromReportPage, ToReportPage>;

  constructor(
    panel: vscode.WebviewPanel,
    private readonly parts: PanelParts,
  ) {
    this.page = new Page(panel, parts, { bundle: 'report', connect: (signal) => this.#connect(signal) });
  }

  #connect(signal: AbortSignal) {
    let report: Report | undefined;
    let following = new AbortController();
    signal.addEventListener('abort', () => following.abort());

    return async (message: FromReportPage): Promise<void> => {
      switch (message.type) {
        case 'load':
          following.abort();
          following = new AbortController();
          return this.#follow(message.scope, following.signal, (latest) => (report = latest));
        case 'copy':
          if (!report) return;
          await vscode.env.clipboard.writeText(reportMarkdown(report));
          return this.page.post({ type: 'copied' });
        case 'act':
          await vscode.commands.executeCommand(pageActions[message.action].command, message.task);
      }
    };
  }

  #follow({ hours, everywhere }: ReportScope, signal: AbortSignal, onReport: (report: Report) => void): void {
    const { api } = this.parts;
    const load = async () => {
      const report = await api.report({ hours, folders: everywhere ? undefined : foldersIfAny() });
      if (signal.aborted) return;
      onReport(report);
      this.page.post({ type: 'report', report });
    };
    disposeOnAbort(signal, api.watch(refresher(() => this.page.attempt(load), REFRESH_PAUSE_MS, signal)));
  }
}
