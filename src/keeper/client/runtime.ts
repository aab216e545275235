import { createHash, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import {
  HOOK_RUNTIME_VARIABLE as RUNTIME,
  HOOK_SCRIPT_VARIABLE as SCRIPT,
  HOOK_SECRET_HEADER as HEADER,
  HOOK_SECRET_VARIABLE as SECRET,
  HOOK_URL_VARIABLE as URL,
} from '../hook/names';

const SCRIPTS = ['keeper.cjs', 'hook.cjs'];
const PTY_PARTS = ['package.json', 'lib', join('prebuilds', `${process.platform}-${process.arch}`)];

/** A copy of what keepers and hooks run. An update deletes the extension's own folder while they still need it. */
export interface Runtime {
  readonly folder: string;
  readonly keeper: string;
  readonly hook: string;
}

/** The copy is named for its content, so versions that run side by side never touch each other's. */
export async function installRuntime(home: string, dist: string): Promise<Runtime> {
  const hash = createHash('sha256').update(process.arch);
  for (const name of [...SCRIPTS, 'node-pty/package.json']) hash.update(await readFile(join(dist, name)));
  const folder = join(home, 'runtime', hash.digest('hex').slice(0, 16));
  const runtime = { folder, keeper: join(folder, 'keeper.cjs'), hook: join(folder, 'hook.cjs') };
  if (existsSync(runtime.keeper)) return runtime;

  const draft = `${folder}.${randomUUID()}`;
  try {
    await mkdir(draft, { recursive: true, mode: 0o700 });
    for (const name of SCRIPTS) await cp(join(dist, name), join(draft, name));
    for (const part of PTY_PARTS) {
      await cp(join(dist, 'node-pty', part), join(draft, 'node_modules', 'node-pty', part), { recursive: true });
    }
    if (!existsSync(runtime.keeper)) await rm(folder, { recursive: true, force: true });
    await rename(draft, folder);
  } catch (error) {
    // Another process may have made the same copy meanwhile.
    if (!existsSync(runtime.keeper)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return runtime;
}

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
