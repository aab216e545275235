import { writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import * as vscode from 'vscode';

const PAGE = '<script>requestAnimationFrame(() => acquireVsCodeApi().postMessage("shown"))</script>';

it('opens webviews that hold nothing', async () => {
  await setTimeout(6000);
  const times = [];
  while (times.length < 5) {
    const startedAt = performance.now();
    const panel = vscode.window.createWebviewPanel('empty', 'Empty', vscode.ViewColumn.Active, { enableScripts: true });
    panel.webview.html = PAGE;
    await new Promise((resolve) => panel.webview.onDidReceiveMessage(resolve));
    times.push(performance.now() - startedAt);
    panel.dispose();
    await setTimeout(500);
  }
  writeFileSync(process.env.FIGURES, JSON.stringify(times));
});
