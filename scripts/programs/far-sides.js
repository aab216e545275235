// The servers that the executors' suites start: sshd, and all that a one-node Kubernetes is made of.
import { join } from 'node:path';
import { fromCondaForge, fromDebian, installOnce } from './sources.js';

const KUBERNETES = '1.34.3';
const whole = (folder) => folder;

const debian = (program, packages) =>
  installOnce(
    program,
    [{ name: 'debian', command: whole, install: (folder) => fromDebian(folder, ...packages) }],
    "These suites take it from Debian's packages.",
  );

/** The folder that OpenSSH and its libraries are unpacked in. */
export const findOpenSsh = () => debian('openssh', ['openssh-server', 'openssh-client', 'iproute2']);

/** The folders with Kubernetes' own programs, and with etcd, containerd, runc, the CNI plugins and busybox. */
export async function findCluster() {
  const names = ['server', 'client'].map((part) => `kubernetes-${part}=${KUBERNETES}`);
  const install = (folder) => fromCondaForge(folder, ...names);
  const [kubernetes, runtime] = await Promise.all([
    installOnce('kubernetes', [{ name: 'conda-forge', command: whole, install }], 'Put micromamba on PATH.'),
    debian('containerd', [
      'containerd',
      'runc',
      'containernetworking-plugins',
      'etcd-server',
      'busybox-static',
      'iproute2',
      'openssl',
    ]),
  ]);
  return { kubernetes: join(kubernetes, 'bin'), runtime };
}
