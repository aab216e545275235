import { mkdir, readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join, relative } from 'node:path';
import * as vscode from 'vscode';
import writeFileAtomic from 'write-file-atomic';
import { DroverError, unlessMissing } from '../../base/errors';
import type { Commands } from './commands';
import { notify } from './dialogs';

/** Tells Drover's launcher from a file of the user's with the same name. */
const MARK = 'Written by the Drover extension, which keeps it up to date.';

/** A launcher that runs the extension's own command on the editor's own Node, in a folder that is usually on PATH. */
function launcherFor(script: string): { path: string; text: string } {
  if (process.platform === 'win32') {
    const quote = (path: string) => `"${path.replaceAll('%', '%%')}"`;
    const lines = [
      '@echo off',
      `rem ${MARK}`,
      'setlocal',
      'set ELECTRON_RUN_AS_NODE=1',
      `${quote(process.execPath)} ${quote(script)} %*`,
      '',
    ];
    const apps = join(process.env.LOCALAPPDATA ?? join(homedir(), 'AppData', 'Local'), 'Microsoft', 'WindowsApps');
    return { path: join(apps, 'drover.cmd'), text: lines.join('\r\n') };
  }
  const quote = (path: string) => `'${path.replaceAll("'", `'\\''`)}'`;
  const text = `#!/bin/sh\n# ${MARK}\nELECTRON_RUN_AS_NODE=1 exec ${quote(process.execPath)} ${quote(script)} "$@"\n`;
  return { path: join(homedir(), '.local', 'bin', 'drover'), text };
}

/** Resolves once a launcher installed earlier points at this version, since an update deletes the folder of the last. */
export async function registerCommandLine(commands: Commands, context: vscode.ExtensionContext): Promise<void> {
  const { path, text } = launcherFor(context.asAbsolutePath(join('dist', 'drover.cjs')));
  const folder = dirname(path);
  const isOnPath = (process.env.PATH ?? '')
    .split(delimiter)
    .some((entry) => entry !== '' && relative(entry, folder) === '');

  const installed = () => unlessMissing(readFile(path, 'utf8'));

  async function install(): Promise<void> {
    await mkdir(folder, { recursive: true });
    await writeFileAtomic(path, text, { mode: 0o755 });
    if (!isOnPath) context.environmentVariableCollection.append('PATH', delimiter + folder);
  }

  commands.add('installCommandLine', async () => {
    if ((await installed())?.includes(MARK) === false)
      throw new DroverError(
        'command_exists',
        `${path} exists and is not Drover's launcher. Move it away, then install again.`,
      );
    await install();
    const reach = isOnPath
      ? 'Try "drover --help" in a terminal.'
      : `New terminals in the editor find it. For others, add ${folder} to your PATH.`;
    void notify('Information', `Installed ${path}. ${reach}`);
  });

  const current = await installed();
  if (current?.includes(MARK) && current !== text) await install();
}
