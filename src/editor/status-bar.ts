import * as vscode from 'vscode';
import type { Board } from './tree/board';
import { overviewOf } from './tree/overview';

export function showStatusBar(board: Board): vscode.Disposable {
  const item = vscode.window.createStatusBarItem('drover.status', vscode.StatusBarAlignment.Left);
  item.name = 'Drover';
  let shown = '';

  const listener = board.onChange(() => {
    const { needsYou, text, lines } = overviewOf(board);
    const tooltip = lines.join('\n');
    if (tooltip === shown) return;
    shown = item.tooltip = tooltip;
    item.text = `$(${needsYou > 0 ? 'bell-dot' : 'hubot'}) ${text || 'Drover'}`;
    item.accessibilityInformation = { label: lines.join(' '), role: 'button' };
    item.backgroundColor = needsYou > 0 ? new vscode.ThemeColor('statusBarItem.warningBackground') : undefined;
    item.command = needsYou > 0 ? 'drover.nextWaiting' : 'drover.tasks.focus';
    item.show();
  });
  return vscode.Disposable.from(listener, item);
}
