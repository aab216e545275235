import * as vscode from 'vscode';
import { oneLine } from '../../base/text';
import { pageActions, type FromComparePage, type ToComparePage } from '../../webview/messages/pages';
import { disposeOnAbort, Page, refresher, type PanelParts } from './page';

/** Candidates that are at work change with each thing that their agents do. */
const REFRESH_PAUSE_MS = 1000;

export function showComparisonIn(panel: vscode.WebviewPanel, task: string, parts: PanelParts): void {
  const page = new Page<FromComparePage, ToComparePage>(panel, parts, { bundle: 'compare', subject: task, connect });

  function connect(signal: AbortSignal) {
    async function load(): Promise<void> {
      const candidates = await parts.api.compare({ task });
      if (signal.aborted) return;
      panel.title = `Compare: ${oneLine(candidates[0]?.title ?? '', 30)}`;
      page.post({ type: 'candidates', candidates });
    }
    const refresh = refresher(() => page.attempt(load), REFRESH_PAUSE_MS, signal);
    const watching = parts.api.watch(({ tasks, reset }) => {
      if (reset || tasks.some(({ candidate }) => candidate?.of.includes(task))) refresh();
    });
    disposeOnAbort(signal, watching);

    return (message: FromComparePage) =>
      message.type === 'diff'
        ? vscode.commands.executeCommand('drover.diffCandidates', message.task, message.against)
        : vscode.commands.executeCommand(pageActions[message.action].command, message.task);
  }
}
