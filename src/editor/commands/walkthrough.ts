import * as vscode from 'vscode';
import { closeTabs } from '../documents';

/** VS Code reads extensions' walkthroughs only when it is first asked for one, and that time it shows its own. */
export async function openWalkthrough(id: string): Promise<void> {
  const open = () => vscode.commands.executeCommand('workbench.action.openWalkthrough', id);
  await open();
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
  if (!tab || tab.input !== undefined || tab.label.includes('Drover')) return;
  await closeTabs([tab]);
  await open();
}
