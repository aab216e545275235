// Runs before anything is installed, so it imports only what Node has.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));

/** Runs `npm ci` in a folder, unless what is there came from this very lockfile. */
function install(folder, ...flags) {
  const stamp = join(folder, 'node_modules', '.installed-from');
  const lockfile = createHash('sha256')
    .update(readFileSync(join(folder, 'package-lock.json')))
    .digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === lockfile) return;
  const { status } = spawnSync('npm', ['ci', ...flags], {
    cwd: folder,
    stdio: 'inherit',
    shell: process.platform === 'win32',
  });
  if (status !== 0) throw new Error(`npm ci failed in ${folder}.`);
  writeFileSync(stamp, lockfile);
}

/** Installs the project's packages and, with `clis`, the pinned agent CLIs. */
export function ensureInstalled({ clis = false } = {}) {
  // node-pty and esbuild come prebuilt, so no install script has to run.
  install(root, '--ignore-scripts');
  if (clis) install(join(root, 'test', 'clis'));
}
