import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import {
  HOOK_RUNTIME_VARIABLE as RUNTIME,
  HOOK_SCRIPT_VARIABLE as SCRIPT,
  HOOK_SECRET_HEADER as HEADER,
  HOOK_SECRET_VARIABLE as SECRET,
  HOOK_URL_VARIABLE as URL,
} from '../wire/hooks';

// An agent waits for its hooks, and curl starts in a fraction of Node's time. The secret goes by descriptor, because
// anyone can read a command line.
const SHELL_SCRIPT = `#!/bin/sh
# Written by Drover. "note CHANNEL" or "hold CHANNEL" posts stdin to the session's keeper and prints the reply.
[ -n "$${URL}" ] || exit 0
if command -v curl >/dev/null 2>&1; then
  curl -q --silent --fail --noproxy '*' --config /dev/fd/3 --data-binary @- "$${URL}/$1/$2" 3<<END
header = "${HEADER}: $${SECRET}"
header = "content-type: application/json"
header = "expect:"
END
  exit 0
fi
NODE_OPTIONS= ELECTRON_RUN_AS_NODE=1 exec "$${RUNTIME}" "$${SCRIPT}" "$@"
`;

const BATCH_SCRIPT = [
  '@echo off',
  `if not defined ${URL} exit /b 0`,
  'setlocal',
  'set NODE_OPTIONS=',
  'set ELECTRON_RUN_AS_NODE=1',
  `"%${RUNTIME}%" "%${SCRIPT}%" %*`,
  '',
].join('\r\n');

const onWindows = process.platform === 'win32';
const scriptPath = (home: string) => join(home, 'hooks', onWindows ? 'hook.cmd' : 'hook');

/** It never varies, because Codex asks the user to review each new command. */
export function hookCommand(home: string): string {
  // Agents on Windows run hooks in cmd, PowerShell or bash. All three take forward slashes.
  const path = onWindows ? scriptPath(home).replaceAll('\\', '/') : scriptPath(home);
  if (/^[\w./:-]+$/.test(path)) return path;
  return onWindows ? `"${path}"` : `'${path.replaceAll("'", String.raw`'\''`)}'`;
}

export async function installHookCommand(home: string): Promise<void> {
  const [path, script] = [scriptPath(home), onWindows ? BATCH_SCRIPT : SHELL_SCRIPT];
  if ((await readFile(path, 'utf8').catch(() => '')) === script) return;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  // A hook may be running it. write-file-atomic would leave signal handlers of its own in the editor's process.
  const draft = `${path}.${randomUUID()}`;
  try {
    await writeFile(draft, script, { mode: 0o700 });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}
