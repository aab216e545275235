// A real one-node Kubernetes, in namespaces of its own and with no route out.
import { execFile, execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findCluster } from '../../../scripts/programs/far-sides.js';
import { scratch, writeFiles } from '../../support/scratch';
import { until } from '../../support/until';
import { IMAGE, loadImages, PAUSE_IMAGE } from './images';
import { asRoot, kill, startNamespaces, SYSTEM_PATH, writeScript } from './namespaces';

const NODE_ADDRESS = '10.88.0.1';
const READY_LIMIT_MS = 240_000;
/** A kubelet would set these for the whole machine. It is shown files that already have its values instead. */
const KERNEL_SETTINGS = {
  ...{ 'vm/overcommit_memory': 1, 'vm/panic_on_oom': 0, 'kernel/panic': 10, 'kernel/panic_on_oops': 1 },
  ...{ 'kernel/keys/root_maxkeys': 1_000_000, 'kernel/keys/root_maxbytes': 25_000_000 },
};

/** The version 1 hierarchies that this process is in. */
const hierarchies = () =>
  [...readFileSync('/proc/self/cgroup', 'utf8').matchAll(/^\d+:([^:]+):(.*)$/gm)].map(([, options, path]) => ({
    options: options.startsWith('name=') ? `none,${options}` : options,
    mount: `/sys/fs/cgroup/${options.replace('name=', '')}`,
    path,
  }));

export const forCluster = {
  needs: `${asRoot.needs}, on version 1 of cgroups`,
  probe() {
    asRoot.probe();
    if (!hierarchies().some(({ options }) => options === 'memory')) throw new Error('the memory hierarchy is missing');
  },
};

/** Below this process's own, so that its limits bind the pods too. */
function makeGroups() {
  return hierarchies().map(({ mount, path, options }) => {
    const group = join(mount, path, `drover-${process.pid}`);
    mkdirSync(group);
    for (const name of options === 'cpuset' ? ['cpuset.cpus', 'cpuset.mems'] : [])
      writeFileSync(join(group, name), readFileSync(join(group, '..', name)));
    return group;
  });
}

function removeGroup(group) {
  try {
    for (const entry of readdirSync(group, { withFileTypes: true }))
      if (entry.isDirectory()) removeGroup(join(group, entry.name));
    rmdirSync(group);
  } catch {
    // Its last processes are still going.
  }
  return !existsSync(group);
}

function writeSettings(folder, runtime) {
  const tokens = { admin: randomUUID(), developer: randomUUID() };
  const kubeconfig = (token) => ({
    ...{ apiVersion: 'v1', kind: 'Config', 'current-context': 'farm' },
    contexts: [{ name: 'farm', context: { cluster: 'farm', user: 'me' } }],
    clusters: [
      { name: 'farm', cluster: { server: 'https://127.0.0.1:6443', 'certificate-authority': `${folder}/tls.crt` } },
    ],
    users: [{ name: 'me', user: { token } }],
  });
  const ipam = { type: 'host-local', ranges: [[{ subnet: '10.88.0.0/24', gateway: NODE_ADDRESS }]] };
  const json = {
    admin: kubeconfig(tokens.admin),
    developer: kubeconfig(tokens.developer),
    'cni/pods.conflist': { cniVersion: '1.0.0', name: 'pods', plugins: [{ type: 'bridge', bridge: 'pods', ipam }] },
    'kubelet.json': {
      ...{ apiVersion: 'kubelet.config.k8s.io/v1beta1', kind: 'KubeletConfiguration' },
      containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
      authentication: {
        anonymous: { enabled: false },
        webhook: { enabled: false },
        x509: { clientCAFile: `${folder}/tls.crt` },
      },
      authorization: { mode: 'AlwaysAllow' },
      ...{ cgroupDriver: 'cgroupfs', failCgroupV1: false, failSwapOn: false, protectKernelDefaults: true },
      // Root may lack the right to raise either.
      ...{ oomScoreAdj: 0, maxOpenFiles: Number(execFileSync('sh', ['-c', 'ulimit -Hn'])) },
      ...{ makeIPTablesUtilChains: false, resolvConf: '', volumePluginDir: `${folder}/plugins` },
      // An image that was collected could not be pulled again.
      ...{ imageGCHighThresholdPercent: 100, evictionHard: { 'memory.available': '100Mi' } },
    },
  };
  writeFiles(folder, {
    ...Object.fromEntries(Object.entries(json).map(([name, value]) => [name, JSON.stringify(value)])),
    tokens: `${tokens.admin},admin,1,system:masters\n${tokens.developer},developer,2\n`,
    'containerd.toml': `version = 2
root = "${folder}/containerd"
plugins."io.containerd.internal.v1.opt".path = "${folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni.bin_dir = "${runtime}/usr/lib/cni"
cni.conf_dir = "${folder}/cni"
`,
  });
}

const startScript = (folder) => `hostname node
for each in /run /var/lib /var/log; do mount -t tmpfs tmpfs $each; done
mount -t sysfs sysfs /sys; mount -t tmpfs tmpfs /sys/fs/cgroup
${hierarchies()
  .map(({ mount, options }) => `mkdir ${mount}; mount -t cgroup -o ${options} cgroup ${mount}`)
  .join('\n')}
${Object.entries(KERNEL_SETTINGS)
  .map(([name, value], index) => `echo ${value} > /run/${index}; mount --bind -o ro /run/${index} /proc/sys/${name}`)
  .join('\n')}
mount --make-rshared /
ip link set lo up; ip link add pods address 02:00:00:00:00:01 type bridge; ip address add ${NODE_ADDRESS}/24 dev pods; ip link set pods up
etcd --data-dir /run/etcd --unsafe-no-fsync > etcd.log 2>&1 &
containerd --config containerd.toml > containerd.log 2>&1 &
kube-apiserver --etcd-servers=http://localhost:2379 --advertise-address=${NODE_ADDRESS} --service-cluster-ip-range=10.96.0.0/24 \\
  --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens --authorization-mode=RBAC \\
  --service-account-issuer=https://farm.test --service-account-key-file=tls.key --service-account-signing-key-file=tls.key \\
  --kubelet-client-certificate=tls.crt --kubelet-client-key=tls.key --kubelet-preferred-address-types=InternalIP > api.log 2>&1 &
until kubectl --kubeconfig=admin get --raw /readyz > /dev/null 2>&1; do sleep 0.5; done
common='--kubeconfig=admin --leader-elect=false --secure-port=0'
kube-controller-manager $common --controllers=serviceaccount,resourcequota,nodelifecycle --node-monitor-grace-period=1h > controllers.log 2>&1 &
kube-scheduler $common > scheduler.log 2>&1 &
kubelet --config=kubelet.json --kubeconfig=admin --root-dir=${folder}/kubelet --cert-dir=${folder}/certificates --node-ip=${NODE_ADDRESS} > kubelet.log 2>&1 &`;

/** `bin` has a `kubectl` that reaches it, as its administrator unless KUBECONFIG names `developer`. */
export async function startCluster(model) {
  const { kubernetes, runtime } = await findCluster();
  const folder = scratch('k');
  const own = ['usr/bin', 'usr/sbin', 'bin'].map((name) => join(runtime, name));
  const env = { PATH: [kubernetes, ...own.slice(0, 2), SYSTEM_PATH, own[2]].join(':'), HOME: folder };
  const names = `subjectAltName=IP:127.0.0.1,IP:${NODE_ADDRESS}`;
  const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=farm', '-addext', names];
  execFileSync('openssl', [...request, '-keyout', 'tls.key', '-out', 'tls.crt'], { cwd: folder, env, stdio: 'pipe' });
  writeSettings(folder, runtime);

  const groups = makeGroups();
  const before = groups.map((group) => `echo $$ > ${group}/cgroup.procs`).join('\n');
  const script = startScript(folder);
  const inside = await startNamespaces({ folder, env, before, script, kinds: ['ipc', 'uts', 'cgroup'] });
  const stop = async () => {
    await inside.stop();
    await until('its cgroups to be removed', () => groups.map(removeGroup).every(Boolean));
  };

  const bin = join(folder, 'bin');
  mkdirSync(bin);
  const variables = `KUBECONFIG=\${KUBECONFIG:-${folder}/admin} KUBECACHEDIR=${folder}/cache`;
  writeScript(
    join(bin, 'kubectl'),
    `${variables} exec /usr/bin/nsenter -t ${inside.pid} -n ${kubernetes}/kubectl "$@"`,
  );
  /** A last argument that is an object is given as its input. */
  const kubectl = (...args) =>
    new Promise((resolve, reject) => {
      const input = typeof args.at(-1) === 'object' ? JSON.stringify(args.pop()) : '';
      const done = (error, stdout) => (error ? reject(error) : resolve(stdout));
      execFile(join(bin, 'kubectl'), args, { env, maxBuffer: 1e8 }, done)
        .stdin.on('error', () => {})
        .end(input);
    });
  const works = (...args) =>
    until(
      () => `kubectl ${args.join(' ')}\n${inside.log()}`,
      () => kubectl(...args).catch(() => new Promise((resolve) => setTimeout(resolve, 500))),
      READY_LIMIT_MS,
    );

  try {
    const socket = `/proc/${inside.pid}/root/run/containerd/containerd.sock`;
    await until(inside.log, () => existsSync(socket), READY_LIMIT_MS);
    await loadImages({ folder, runtime, pid: inside.pid, env });
    await works('wait', '--for=condition=Ready', 'node/node', '--timeout=30s');
    await works('get', 'serviceaccount', 'default');
    await until(
      'its taints to be lifted',
      async () => !(await kubectl('get', 'node/node', '-o=jsonpath={.spec.taints}')),
      READY_LIMIT_MS,
    );
  } catch (error) {
    await stop();
    throw error;
  }

  const server = () => inside.processes().find(({ command }) => command.startsWith('kube-apiserver')).pid;
  return {
    bin,
    stop,
    kubectl,
    image: IMAGE,
    developer: join(folder, 'developer'),
    modelUrl: await inside.relayModel(NODE_ADDRESS, model),
    pods: async () => JSON.parse(await kubectl('get', 'pods', '--all-namespaces', '-o=json')).items,
    /** What runs in pods. */
    processes: () =>
      inside
        .processes()
        .filter(({ command }) => /\/drover\b/.test(command.replaceAll(folder, '')) && !command.includes('containerd')),
    /** Gives it only the processor time that this side leaves, as if it had machines of its own. */
    giveWay() {
      for (const path of groups.map((group) => join(group, 'cpu.shares')).filter(existsSync)) writeFileSync(path, '2');
    },
    freeze: () => kill(server(), 'SIGSTOP'),
    thaw: () => kill(server(), 'SIGCONT'),
  };
}
