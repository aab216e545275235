import * as vscode from 'vscode';
import { Scope } from '../../base/scope';
import { reportMarkdown } from '../../core/report/markdown';
import type { Report } from '../../core/report/report';
import { pageActions, type FromReportPage, type ReportScope, type ToReportPage } from '../../webview/messages/pages';
import { foldersIfAny } from '../folders';
import { disposeOnAbort, Page, refresher, type PanelParts } from './page';

/** A report reads every listed task's timeline, so a busy queue redraws it no more often than this. */
const REFRESH_PAUSE_MS = 3000;

export function showReportIn(panel: vscode.WebviewPanel, parts: PanelParts): void {
  const page = new Page<FromReportPage, ToReportPage>(panel, parts, { bundle: 'report', connect });

  function connect(connected: AbortSignal) {
    let report: Report | undefined;
    let following: Scope | undefined;

    function follow({ hours, everywhere }: ReportScope): void {
      following?.end();
      const { signal } = (following = new Scope(connected));
      const load = async () => {
        const latest = await parts.api.report({
          hours,
          folders: everywhere ? undefined : foldersIfAny(parts.workspaceState),
        });
        if (!signal.aborted) page.post({ type: 'report', report: (report = latest) });
      };
      disposeOnAbort(signal, parts.api.watch(refresher(() => page.attempt(load), REFRESH_PAUSE_MS, signal)));
    }

    return async (message: FromReportPage): Promise<unknown> => {
      if (message.type === 'load') return follow(message.scope);
      if (message.type === 'act')
        return vscode.commands.executeCommand(pageActions[message.action].command, message.task);
      if (!report) return undefined;
      await vscode.env.clipboard.writeText(reportMarkdown(report));
      return page.post({ type: 'copied' });
    };
  }
}
