import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import type { Logger } from '../../base/logger';
import type { TaskPageState } from '../../webview/messages/pages';
import { showComparisonIn } from './compare-panel';
import { showReportIn } from './report-panel';
import { TaskPanel } from './task-panel';

export interface Panels {
  /** Shows a task's conversation and terminal, given its whole id. Without a session it follows the one at work. */
  showTask(task: string, session?: string): void;
  showReport(): void;
  /** Given the id of the first candidate. */
  showComparison(task: string): void;
}

const TASK_VIEW = 'drover.task';
const REPORT_VIEW = 'drover.report';
const COMPARE_VIEW = 'drover.compare';

/** There is at most one panel for each task, and one report. */
export function registerPanels(context: vscode.ExtensionContext, api: Api, log: Logger): Panels {
  const parts = { api, log, extensionUri: context.extensionUri, workspaceState: context.workspaceState };
  const tasks = new Map<string, TaskPanel>();
  let report: vscode.WebviewPanel | undefined;

  function adoptTask(panel: vscode.WebviewPanel, task: string): TaskPanel {
    const shown = new TaskPanel(panel, task, parts);
    tasks.set(task, shown);
    panel.onDidDispose(() => tasks.delete(task));
    return shown;
  }

  function adoptReport(panel: vscode.WebviewPanel): void {
    showReportIn((report = panel), parts);
    panel.onDidDispose(() => (report = undefined));
  }

  const comparisons = new Map<string, vscode.WebviewPanel>();
  function adoptComparison(panel: vscode.WebviewPanel, task: string): void {
    comparisons.get(task)?.dispose();
    comparisons.set(task, panel);
    showComparisonIn(panel, task, parts);
    panel.onDidDispose(() => comparisons.delete(task));
  }

  // VS Code restores a background tab only when it is first shown, by when the same panel may have been opened anew.
  context.subscriptions.push(
    vscode.window.registerWebviewPanelSerializer(TASK_VIEW, {
      deserializeWebviewPanel(panel, state: TaskPageState | undefined) {
        if (state) tasks.get(state.task)?.page.panel.dispose();
        if (state) adoptTask(panel, state.task);
        else panel.dispose();
        return Promise.resolve();
      },
    }),
    vscode.window.registerWebviewPanelSerializer(COMPARE_VIEW, {
      deserializeWebviewPanel(panel, state: { task: string } | undefined) {
        if (state) adoptComparison(panel, state.task);
        else panel.dispose();
        return Promise.resolve();
      },
    }),
    vscode.window.registerWebviewPanelSerializer(REPORT_VIEW, {
      deserializeWebviewPanel(panel) {
        report?.dispose();
        adoptReport(panel);
        return Promise.resolve();
      },
    }),
  );

  const create = (type: string, title: string) =>
    vscode.window.createWebviewPanel(type, title, vscode.ViewColumn.Active, {
      enableFindWidget: type === REPORT_VIEW,
    });

  return {
    showTask(task, session) {
      const shown = tasks.get(task) ?? adoptTask(create(TASK_VIEW, 'Task'), task);
      shown.page.panel.reveal();
      if (session) shown.select(session);
    },
    showComparison(task) {
      if (comparisons.has(task)) comparisons.get(task)?.reveal();
      else adoptComparison(create(COMPARE_VIEW, 'Compare'), task);
    },
    showReport() {
      if (report) report.reveal();
      else adoptReport(create(REPORT_VIEW, 'Drover Report'));
    },
  };
}
