import { mkdir, readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join, relative } from 'node:path';
import type * as vscode from 'vscode';
import writeFileAtomic from 'write-file-atomic';
import { DroverError, unlessMissing } from '../../base/errors';
import type { Commands } from './commands';
import { notify } from './dialogs';
import { launcherFor, MARK } from './launcher';

/** Resolves once a launcher installed earlier points at this version, since an update deletes the folder of the last. */
export async function registerCommandLine(commands: Commands, context: vscode.ExtensionContext): Promise<void> {
  const script = context.asAbsolutePath(join('dist', 'drover.cjs'));
  const { path, text } = launcherFor(process, homedir(), script);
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
