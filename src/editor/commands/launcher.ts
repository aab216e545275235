import { posix, win32 } from 'node:path';

/** Tells Drover's launcher from a file of the user's with the same name. */
export const MARK = 'Written by the Drover extension, which keeps it up to date.';

type Editor = Pick<NodeJS.Process, 'platform' | 'execPath' | 'env'>;

/** A launcher that runs the extension's own command on the editor's own Node, in a folder that is usually on PATH. */
export function launcherFor(editor: Editor, home: string, script: string): { path: string; text: string } {
  if (editor.platform === 'win32') {
    const local = editor.env.LOCALAPPDATA ?? win32.join(home, 'AppData', 'Local');
    return { path: win32.join(local, 'Microsoft', 'WindowsApps', 'drover.cmd'), text: batchFile(editor, script) };
  }
  const quote = (path: string) => `'${path.replaceAll("'", `'\\''`)}'`;
  const text = `#!/bin/sh\n# ${MARK}\nELECTRON_RUN_AS_NODE=1 exec ${quote(editor.execPath)} ${quote(script)} "$@"\n`;
  return { path: posix.join(home, '.local', 'bin', 'drover'), text };
}

/**
 * cmd.exe reads each line in the console's code page, which is seldom UTF-8. So the user's own folders are named by
 * their variables. If other letters than ASCII remain, the code page is UTF-8 for as long as that line is being read.
 */
function batchFile({ execPath, env }: Editor, script: string): string {
  const run = `"${batchPath(execPath, env)}" "${batchPath(script, env)}" %*`;
  // chcp would swallow the command's input.
  const inUtf8 = [
    `for /f "tokens=2 delims=:." %%p in ('chcp ^<nul') do set DROVER_CODE_PAGE=%%p`,
    'chcp 65001 <nul >nul',
    `chcp %DROVER_CODE_PAGE% <nul >nul & ${run}`,
  ];
  const start = ['@echo off', `rem ${MARK}`, 'setlocal DisableDelayedExpansion', 'set ELECTRON_RUN_AS_NODE=1'];
  return [...start, ...(isAscii(run) ? [run] : inUtf8), 'exit /b %errorlevel%', ''].join('\r\n');
}

const isAscii = (text: string) => /^[ -~]*$/.test(text);

function batchPath(path: string, env: Editor['env']): string {
  const escape = (text: string) => text.replaceAll('%', '%%');
  for (const name of isAscii(path) ? [] : ['LOCALAPPDATA', 'USERPROFILE']) {
    const folder = env[name];
    if (folder && path.toLowerCase().startsWith(`${folder.toLowerCase()}\\`))
      return `%${name}%${escape(path.slice(folder.length))}`;
  }
  return escape(path);
}
