import which from 'which';
import type { Environment } from '../base/environment';
import { DroverError } from '../base/errors';
import { absoluteEntries } from './mounts';

export const noSandbox = (why: string, cure?: string): DroverError =>
  new DroverError(
    'sandbox_unavailable',
    `There is no sandbox here: ${why}. ${cure ? `${cure}, or set` : 'Set'} "sandbox: false" to run the task with your own access to this machine.`,
  );

/** The path of bubblewrap. Throws `sandbox_unavailable`, naming the way out. */
export function findBubblewrap(env: Environment, platform = process.platform): string {
  if (platform !== 'linux')
    throw noSandbox(
      'Drover has one only on Linux',
      `Open the repository in ${platform === 'win32' ? 'WSL 2' : 'a Linux machine or virtual machine'}`,
    );
  const path = [...absoluteEntries(env.PATH ?? process.env.PATH), '/usr/bin'].join(':');
  const found = which.sync('bwrap', { path, nothrow: true });
  if (found) return found;
  throw noSandbox('bubblewrap is not installed', 'Install it ("sudo apt-get install bubblewrap" on Debian or Ubuntu)');
}
