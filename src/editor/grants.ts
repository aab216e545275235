import { basename } from 'node:path';
import * as vscode from 'vscode';
import type { Api } from '../api/api';
import { count, oneLine, plainText } from '../base/text';
import type { GrantView } from '../core/permission/grants';
import type { Commands } from './commands/commands';
import { runs, sayDone } from './commands/dialogs';
import { inertLine } from './inert-text';
import type { Board } from './tree/board';

/** Tasks at work change many times a second, and their grants hardly ever. */
const REFRESH_MS = 1000;

const holderOf = ({ repo, title }: GrantView): string =>
  title === undefined ? `always in ${basename(repo)}` : `for "${oneLine(title, 60)}"`;

const isGrant = (argument: unknown): argument is GrantView =>
  typeof argument === 'object' && argument !== null && 'text' in argument && 'repo' in argument;

function rowOf(grant: GrantView): vscode.TreeItem {
  const { id, name, text, repo, prefix, subject = text } = grant;
  // The sidebar is narrow, and the icon already says that it is a command.
  const command = prefix === undefined ? subject : `${prefix} …`;
  return Object.assign(new vscode.TreeItem(inertLine(name === 'shell' ? command : text, 200)), {
    id,
    accessibilityInformation: { label: oneLine(`${text}, ${holderOf(grant)}`, 300) },
    description: inertLine(holderOf(grant)),
    tooltip: plainText(`${text}\n\nAllowed ${holderOf(grant)}\n${repo}`),
    iconPath: new vscode.ThemeIcon(name === 'shell' ? 'terminal' : name === 'edit' ? 'edit' : 'tools'),
  });
}

/** The Standing Permissions view, for the repositories that the tree shows. It reads nothing while it is hidden. */
export function showGrants(commands: Commands, api: Api, board: Board): vscode.Disposable {
  const changed = new vscode.EventEmitter<undefined>();
  const read = () => api.grants({ folders: board.filter.folders && [...board.filter.folders] });
  let shown: string | undefined;
  let timer: NodeJS.Timeout | undefined;

  const view = vscode.window.createTreeView<GrantView>('drover.grants', {
    canSelectMany: true,
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: rowOf,
      async getChildren() {
        const grants = await read();
        shown = JSON.stringify(grants);
        return grants;
      },
    },
  });

  /** Redrawing closes a tooltip, so it is done only for a difference. A failed read is shown by the redraw. */
  async function refresh(): Promise<void> {
    timer = undefined;
    if (view.visible && JSON.stringify(await read().catch(() => null)) !== shown) changed.fire(undefined);
  }

  async function pick(): Promise<GrantView[]> {
    const items = (await read()).map((grant) => ({
      label: inertLine(grant.text, 200),
      description: inertLine(holderOf(grant)),
      grant,
    }));
    if (items.length === 0) sayDone('There are no standing permissions');
    const options = { title: 'Revoke Standing Permissions', canPickMany: true } as const;
    const picked = items.length > 0 ? await vscode.window.showQuickPick(items, options) : undefined;
    return picked?.map(({ grant }) => grant) ?? [];
  }

  commands.add('showGrants', runs('drover.grants.focus'));
  commands.add('revokeGrant', async (row, selection) => {
    const rows = Array.isArray(selection) && selection.includes(row) ? selection : [row];
    const grants = isGrant(row) ? rows.filter(isGrant) : await pick();
    for (const { id } of grants) await api.revokeGrant({ grant: id });
    if (grants.length > 0) sayDone(`Revoked ${count(grants.length, 'standing permission')}`);
    await refresh();
  });

  return vscode.Disposable.from(
    board.onChange(() => {
      if (view.visible) timer ??= setTimeout(() => void refresh(), REFRESH_MS);
    }),
    view.onDidChangeVisibility(refresh),
    { dispose: () => clearTimeout(timer) },
    view,
    changed,
  );
}
