import { join } from 'node:path';
import * as vscode from 'vscode';
import { VERSION } from '../../api/protocol';
import { compareVersions } from '../../base/versions';

/** What VS Code has from 1.101 on. Drover also runs in 1.100, where it is only proposed, and a call throws. */
interface McpApi {
  readonly McpStdioServerDefinition?: new (
    label: string,
    command: string,
    args: string[],
    env: object,
    version: string,
  ) => object;
  readonly lm?: {
    registerMcpServerDefinitionProvider?(
      id: string,
      provider: { onDidChangeMcpServerDefinitions: vscode.Event<void>; provideMcpServerDefinitions(): object[] },
    ): vscode.Disposable;
  };
}

/** Offers `drover mcp` to the editor's chat, for each of the window's folders once it is trusted. */
export function offerToChat(context: vscode.ExtensionContext): void {
  const { McpStdioServerDefinition: Definition, lm } = vscode as McpApi;
  if (compareVersions(vscode.version, '1.101') < 0 || !Definition || !lm?.registerMcpServerDefinitionProvider) return;
  const changed = new vscode.EventEmitter<void>();
  const script = context.asAbsolutePath(join('dist', 'drover.cjs'));
  const { DROVER_HOME } = process.env;
  const env = { ELECTRON_RUN_AS_NODE: '1', ...(DROVER_HOME && { DROVER_HOME }) };

  function provideMcpServerDefinitions(): object[] {
    const folders = (vscode.workspace.isTrusted && vscode.workspace.workspaceFolders) || [];
    return folders.flatMap(({ name, uri }) => {
      const label = folders.length > 1 ? `Drover (${name})` : 'Drover';
      return Definition && uri.scheme === 'file'
        ? new Definition(label, process.execPath, [script, 'mcp', '--folder', uri.fsPath], env, VERSION)
        : [];
    });
  }

  context.subscriptions.push(
    changed,
    vscode.workspace.onDidChangeWorkspaceFolders(() => changed.fire()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => changed.fire()),
    lm.registerMcpServerDefinitionProvider('drover.mcp', {
      onDidChangeMcpServerDefinitions: changed.event,
      provideMcpServerDefinitions,
    }),
  );
}
