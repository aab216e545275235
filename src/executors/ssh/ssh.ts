import { posix } from 'node:path';
import { shortHash } from '../remote/paths';
import type { Address, Site } from '../remote/site';

const DEFAULT_FOLDER = '~/.drover-worker';

/** Whatever else the user's configuration says applies: jump hosts, keys, known hosts and shared connections. */
const OPTIONS = [
  // Nobody is there to answer a prompt.
  'BatchMode=yes',
  'ConnectTimeout=10',
  // If this becomes the master of a shared connection, it must not outlast a cut.
  ...['ServerAliveInterval=5', 'ServerAliveCountMax=3'],
  // These are for the user's own logins. A task gets neither their keys nor their ports.
  ...['RemoteCommand=none', 'ClearAllForwardings=yes', 'ForwardAgent=no', 'ForwardX11=no', 'PermitLocalCommand=no'],
];

const LASTING =
  /Host key verification failed|Permission denied|Too many authentication failures|Could not resolve hostname .*: (Name or service|nodename)|Bad (configuration|owner)|account is currently not available/;

/** A host is simply there, so nothing is made or deleted but the folders that its worker keeps. */
export function sshSite(owner: string): Site {
  const keyOf = ({ settings: { ssh = '', folder = DEFAULT_FOLDER } }: Address) => shortHash(owner, ssh, folder);
  return {
    address: (settings) => Promise.resolve({ settings }),
    keyOf,
    route: (address, env) => ({
      command: {
        command: 'ssh',
        args: ['-T', ...OPTIONS.flatMap((option) => ['-o', option]), '--', address.settings.ssh ?? '', 'sh'],
        // A jump host's ssh does not get the options, and would ask in a window.
        env: { ...env, SSH_ASKPASS_REQUIRE: 'never' },
      },
      folder: posix.join(address.settings.folder ?? DEFAULT_FOLDER, keyOf(address)),
    }),
    provide: () => Promise.resolve(),
    mayPass: (reason) => !LASTING.test(reason),
    howGone: () => Promise.resolve(undefined),
    remove: () => Promise.resolve(),
  };
}
