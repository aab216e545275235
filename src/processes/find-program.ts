// Given a bare name, Windows looks first in the working folder, where a repository could put a git.exe. So does the
// `which` package. Drover therefore starts programs there by their whole path.
import { posix, win32 } from 'node:path';
import which from 'which';
import { variable, type Environment } from '../base/environment';

/** The paths that a command may have. For a bare name, none depends on the working folder. */
export function placesToLook(platform: NodeJS.Platform, command: string, env: Environment): string[] {
  const paths = platform === 'win32' ? win32 : posix;
  if (paths.basename(command) !== command) return [command];
  const listed = variable(platform, env, 'PATH');
  const folders = platform === 'win32' ? (listed ?? '').replaceAll('"', '') : (listed ?? '/usr/bin:/bin');
  return folders
    .split(paths.delimiter)
    .filter((folder) => paths.isAbsolute(folder))
    .map((folder) => paths.join(folder, command));
}

/** `pathExt` lists the endings to try on Windows. */
export function findExecutable(command: string, env: Environment, pathExt?: string): string | undefined {
  for (const place of placesToLook(process.platform, command, env)) {
    const found = which.sync(place, { pathExt, nothrow: true });
    if (found) return found;
  }
  return undefined;
}

export const windowsProgram = (name: string): string =>
  win32.join(process.env.SystemRoot ?? String.raw`C:\Windows`, 'System32', name);

export const POWERSHELL = windowsProgram('WindowsPowerShell/v1.0/powershell.exe');

/** With the module path that PowerShell 7 leaves to its children, Windows PowerShell cannot load its own commands. */
export const withOwnModules = (script: string): string =>
  String.raw`$env:PSModulePath = $PSHOME + '\Modules'; ${script}`;
