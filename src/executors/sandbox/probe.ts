import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readlink, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../base/errors';
import { lastLine } from '../../base/text';
import { noSandbox } from '../../processes/bubblewrap';
import { runProgram } from '../../processes/run-program';
import { confined } from './launch';

const PROBE_LIMIT_MS = 60_000;
const SCRIPT = ': > written; { true > ../escaped; } 2> /dev/null; [ -e ../hidden ] || readlink /proc/self/ns/net';
const NAMESPACES_CURE =
  'Let bubblewrap make user namespaces (on Ubuntu 24.04 with an AppArmor profile for it, in a container with a seccomp profile that allows them)';

/** Runs a command in a sandbox, and rejects with `sandbox_unavailable` unless that ran and was confined. */
export async function probe(bubblewrap: string, dist: string, scratch: string): Promise<void> {
  await mkdir(scratch, { recursive: true, mode: 0o700 });
  const folder = await mkdtemp(join(scratch, 'probe-'));
  try {
    const cwd = join(folder, 'workspace');
    await Promise.all([mkdir(cwd), mkdir(join(folder, 'hidden'))]);
    const nothing = { network: [], unreported: [], ownPorts: [], links: [], logins: [] };
    const command = confined(
      dist,
      { ...nothing, bubblewrap, mounts: [{ kind: 'write', path: cwd }], allowedFile: '', blockedFile: '' },
      { command: '/bin/sh', args: ['-c', SCRIPT], cwd, env: { PATH: '/usr/bin:/bin' } },
    );
    const { code, stdout, stderr } = await runProgram({ ...command, timeoutMs: PROBE_LIMIT_MS }).catch(
      (error: unknown) => ({ code: null, stdout: '', stderr: messageOf(error) }),
    );
    if (code !== 0) {
      const cause = lastLine(stderr).replace(/\.$/, '') || 'it gave no reason';
      throw noSandbox(`bubblewrap could not make one (${cause})`, NAMESPACES_CURE);
    }
    const hasOwnNetwork = stdout.startsWith('net:') && stdout.trim() !== (await readlink('/proc/self/ns/net'));
    if (!hasOwnNetwork || !existsSync(join(cwd, 'written')) || existsSync(join(folder, 'escaped')))
      throw noSandbox(`${bubblewrap} did not confine a trial command`, "Install your system's own bubblewrap");
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
