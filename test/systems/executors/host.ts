import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findOpenSsh } from '../../../scripts/programs/far-sides.js';
import { bubblewrap } from '../../support/bubblewrap';
import { pinned } from '../../support/model/pinned';
import { scratch, writeFiles } from '../../support/scratch';
import { until } from '../../support/until';
import { startNamespaces, SYSTEM_PATH, writeScript } from './namespaces';

const ADDRESS = '10.77.0.2';
const project = realpathSync(join(import.meta.dirname, '../../..'));

/**
 * A real sshd, as `box`. Of this side's files it sees the system's and its own `folder`: the project, the homes and the
 * other scratch folders are hidden. `bin` has an `ssh` that reaches it. `model` gives the scripted model of the moment.
 */
export async function startHost(model) {
  const unpacked = await findOpenSsh();
  const [near, folder] = [scratch('ssh'), scratch('far')];
  const [home, bin] = [join(folder, 'home'), join(near, 'bin')];
  for (const path of [home, bin, ...['bin', 'node_modules', 'openssh'].map((name) => join(folder, name))])
    mkdirSync(path);
  copyFileSync(bubblewrap, join(folder, 'bin/bwrap'));
  const libraries = (root) =>
    ['lib', 'usr/lib']
      .map((name) => join(root, name, `${process.arch === 'x64' ? 'x86_64' : 'aarch64'}-linux-gnu`))
      .join(':');
  const env = { PATH: `${SYSTEM_PATH}:${unpacked}/bin:${unpacked}/usr/bin`, LD_LIBRARY_PATH: libraries(unpacked) };
  for (const key of [join(folder, 'host-key'), join(near, 'key')])
    execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key], { env });

  const farPath = `${folder}/bin:${folder}/node_modules/.bin:/usr/bin:/bin`;
  writeFiles(folder, {
    authorized: readFileSync(join(near, 'key.pub')),
    passwd: `root:*:0:0::${home}:/bin/bash\nsshd:*:100:65534::/run/sshd:/bin/false\n`,
    'bin/node': '',
    sshd_config: [
      ...[`ListenAddress ${ADDRESS}:22`, `HostKey ${folder}/host-key`, `AuthorizedKeysFile ${folder}/authorized`],
      ...['StrictModes no', 'UsePAM no', 'PidFile none', 'MaxStartups 100', `SetEnv PATH=${farPath}`, ''],
    ].join('\n'),
  });
  const hostKey = readFileSync(join(folder, 'host-key.pub'), 'utf8');
  writeFiles(near, {
    known: `box ${hostKey}`,
    config: `Host box
  HostKeyAlias box
Host switched-off
  Port 23
Host *
  HostName ${ADDRESS}
  User root
  IdentityFile ${near}/key
  IdentityAgent none
  UserKnownHostsFile ${near}/known
  GlobalKnownHostsFile /dev/null
`,
  });

  const hidden = [...new Set([dirname(dirname(folder)), '/tmp', '/home', '/root', project])];
  const inside = await startNamespaces({
    folder: near,
    env,
    script: `ip link set lo up; ip address add ${ADDRESS}/32 dev lo
mount --bind ${process.execPath} ${folder}/bin/node
mount --bind ${project}/test/clis/node_modules ${folder}/node_modules
mount --bind ${unpacked} ${folder}/openssh
mount --bind ${folder}/passwd /etc/passwd
mount -t tmpfs -o mode=755 tmpfs /run; mkdir /run/sshd /run/far; mount --rbind ${folder} /run/far
cd /
for each in ${hidden.join(' ')}; do [ ! -d $each ] || mount -t tmpfs tmpfs $each; done
mkdir -p ${folder}; mount --rbind /run/far ${folder}
LD_LIBRARY_PATH=${libraries(join(folder, 'openssh'))} ${folder}/openssh/usr/sbin/sshd -D -e -f ${folder}/sshd_config &`,
  });
  await until(inside.log, () => inside.log().includes('Server listening'));
  const ssh = `${unpacked}/usr/bin/ssh -F ${near}/config`;
  writeScript(
    join(bin, 'ssh'),
    `LD_LIBRARY_PATH=${env.LD_LIBRARY_PATH} exec /usr/bin/nsenter -t ${inside.pid} -n ${ssh} "$@"`,
  );
  const url = await inside.relayModel('127.0.0.1', model);

  const host = {
    folder,
    home,
    bin,
    stop: inside.stop,
    /** What runs there, but for sshd. */
    processes: () => inside.processes().filter(({ command }) => !/^\S*sshd/.test(command)),
    /** Drover's folders there, one for each home that has used it. */
    roots: () => readdirSync(join(home, '.drover-worker')).map((name) => join(home, '.drover-worker', name)),
    /** A silent cut: nothing is refused or closed, and nothing arrives. */
    cut: () => inside.inNetwork('ip', 'address', 'del', `${ADDRESS}/32`, 'dev', 'lo'),
    mend: () => inside.inNetwork('ip', 'address', 'replace', `${ADDRESS}/32`, 'dev', 'lo'),

    /** Logs the account there in to the scripted model, by its own start-up file. */
    logIn(trust = []) {
      const prepared = Object.values(pinned).map((cli) =>
        cli.prepare({ home, url, trust, hooks: true, subscription: false }),
      );
      const variables = { PATH: farPath, LANG: 'C.UTF-8', ...Object.assign({}, ...prepared) };
      const lines = Object.entries(variables).map(([name, value]) => `export ${name}='${value}'\n`);
      writeFiles(home, { '.bash_profile': `echo Welcome\n${lines.join('')}`, '.bashrc': 'printf "No mail"\n' });
    },
  };
  host.logIn();
  return host;
}
