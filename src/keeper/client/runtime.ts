import { createHash, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, cp, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { whenReleased } from '../../processes/held-files';
import {
  HOOK_RUNTIME_VARIABLE as RUNTIME,
  HOOK_SCRIPT_VARIABLE as SCRIPT,
  HOOK_SECRET_HEADER as HEADER,
  HOOK_SECRET_VARIABLE as SECRET,
  HOOK_URL_VARIABLE as URL,
} from '../hook/names';
import { hookCommandFor, hookScriptPath } from '../platform';
import { copyEditor, EDITOR_COPY, needsCopy, type Host } from './editor-copy';

const SCRIPTS = ['keeper.cjs', 'hook.cjs', 'acp.cjs'];

/** A copy of what keepers and hooks run. An update deletes the extension's own folder while they still need it. */
export interface Runtime {
  readonly folder: string;
  /** The program that runs the scripts. */
  readonly node: string;
  readonly keeper: string;
  readonly hook: string;
}

/** The copy is named for its content, so versions that run side by side never touch each other's. */
export async function installRuntime(home: string, dist: string, host: Host = process): Promise<Runtime> {
  const hash = createHash('sha256').update(host.arch);
  if (needsCopy(host)) hash.update(host.versions.electron ?? '');
  for (const name of [...SCRIPTS, 'node-pty/package.json']) hash.update(await readFile(join(dist, name)));
  const folder = join(home, 'runtime', hash.digest('hex').slice(0, 16));
  const keeper = join(folder, 'keeper.cjs');

  if (!existsSync(keeper)) {
    const draft = `${folder}.${randomUUID()}`;
    try {
      await copyRuntime(dist, draft, host);
      if (!existsSync(keeper)) await rm(folder, { recursive: true, force: true });
      await whenReleased(() => rename(draft, folder));
    } catch (error) {
      // Another process may have made the same copy meanwhile.
      if (!existsSync(keeper)) throw error;
    } finally {
      await rm(draft, { recursive: true, force: true });
    }
  }
  const copy = join(folder, EDITOR_COPY);
  return { folder, node: existsSync(copy) ? copy : host.execPath, keeper, hook: join(folder, 'hook.cjs') };
}

/** The program for another process that has to outlive the editor. */
export async function lastingNode(home: string, dist: string, host: Host = process): Promise<string> {
  const staysPut = !needsCopy(host) || basename(host.execPath) === EDITOR_COPY;
  return staysPut ? host.execPath : (await installRuntime(home, dist, host)).node;
}

async function copyRuntime(dist: string, folder: string, host: Host): Promise<void> {
  const pty = join(folder, 'node_modules', 'node-pty');
  const prebuild = join('prebuilds', `${host.platform}-${host.arch}`);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  for (const name of SCRIPTS) await cp(join(dist, name), join(folder, name));
  for (const part of ['package.json', 'lib', prebuild]) {
    await cp(join(dist, 'node-pty', part), join(pty, part), { recursive: true });
  }
  // Every session on macOS starts through this program, and a package that was made on Windows has no modes.
  if (host.platform === 'darwin') await chmod(join(pty, prebuild, 'spawn-helper'), 0o755);
  if (needsCopy(host)) await copyEditor(host.execPath, folder);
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

export const hookCommand = (home: string): string => hookCommandFor(process.platform, home);

export async function installHookCommand(home: string): Promise<void> {
  const path = hookScriptPath(process.platform, home);
  const script = process.platform === 'win32' ? BATCH_SCRIPT : SHELL_SCRIPT;
  if ((await readFile(path, 'utf8').catch(() => '')) === script) return;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  // A hook may be running it. write-file-atomic would leave signal handlers of its own in the editor's process.
  const draft = `${path}.${randomUUID()}`;
  try {
    await writeFile(draft, script, { mode: 0o700 });
    await whenReleased(() => rename(draft, path));
  } finally {
    await rm(draft, { force: true });
  }
}
