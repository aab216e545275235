import * as vscode from 'vscode';

export const allTabs = (): vscode.Tab[] => vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs);

export const tabsOf = (uri: vscode.Uri): vscode.Tab[] =>
  allTabs().filter(({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === uri.toString());

/** Leaves the focus where it is. A tab that the user has closed meanwhile is no fault. */
export async function closeTabs(tabs: readonly vscode.Tab[]): Promise<void> {
  if (tabs.length > 0) await vscode.window.tabGroups.close(tabs, true).then(undefined, () => false);
}
