// Runs before anything is installed, so it imports only what Node has.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));

/** npm hands its own flags down to the scripts that it runs, so those of `npm install --global` have to be undone. */
const INTO_THE_FOLDER = ['--global=false', '--location=project', '--include=dev', '--dry-run=false'];

/** Runs `npm ci` in a folder, unless what is there came from this very lockfile. */
async function install(folder, ...flags) {
  const stamp = join(folder, 'node_modules', '.installed-from');
  const lockfile = createHash('sha256')
    .update(readFileSync(join(folder, 'package-lock.json')))
    .digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === lockfile) return;
  const npm = spawn('npm', ['ci', ...INTO_THE_FOLDER, '--no-audit', '--no-fund', ...flags], {
    cwd: folder,
    stdio: 'inherit',
    shell: process.platform === 'win32',
  });
  const [status] = await once(npm, 'exit');
  if (status !== 0) throw new Error(`npm ci failed in ${folder}.`);
  writeFileSync(stamp, lockfile);
}

/** Installs the project's packages and, with `clis` and `acpClis`, the two sets of pinned agent CLIs. */
export async function ensureInstalled({ clis = false, acpClis = false } = {}) {
  // node-pty and esbuild come prebuilt, so no install script has to run.
  await install(root, '--ignore-scripts');
  if (clis) await install(join(root, 'test', 'clis'));
  if (acpClis) await install(join(root, 'test', 'acp-clis'));
}
