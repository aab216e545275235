import { readFile } from 'node:fs/promises';
import { win32 } from 'node:path';
import { DroverError } from '../base/errors';

/**
 * The program and arguments to start for `path`. npm installs a `.cmd` file on Windows, which only cmd.exe can run,
 * and cmd.exe would read a prompt as syntax. So what the file points at is started in its place.
 */
export async function unshimmed(path: string): Promise<{ command: string; args: string[] }> {
  if (!/\.(cmd|bat)$/i.test(path)) return { command: path, args: [] };
  const targets = [...(await readFile(path, 'utf8')).matchAll(/"%~?dp0%?\\([^"]+)"\s+%\*/gi)];
  const relative = targets.at(-1)?.[1];
  if (!relative)
    throw new DroverError(
      'agent_missing',
      `${path} is a batch file, to which a prompt cannot be passed safely. Name the program itself in drover.agentPaths.`,
    );
  const target = win32.join(win32.dirname(path), relative);
  return /\.exe$/i.test(target) ? { command: target, args: [] } : { command: 'node.exe', args: [target] };
}
