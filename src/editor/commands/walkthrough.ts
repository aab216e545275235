import * as vscode from 'vscode';
import { closeTabs } from '../documents';

/** VS Code reads extensions' walkthroughs only when it is first asked for one, and that time it shows its own. */
export function walkthroughOpener(id: string): () => Promise<void> {
  const open = () => vscode.commands.executeCommand('workbench.action.openWalkthrough', id);
  let isFirst = true;
  return async () => {
    await open();
    const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
    // A walkthrough's tab has no input of any kind that extensions know.
    if (!isFirst || !tab || tab.input !== undefined) return;
    isFirst = false;
    await closeTabs([tab]);
    await open();
  };
}
