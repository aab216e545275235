import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withBubblewrap } from '../../support/bubblewrap';
import { startDrover } from '../../support/engine';
import { pinned } from '../../support/model/pinned';
import { scratch } from '../../support/scratch';
import { until } from '../../support/until';
import { startCluster } from './cluster';
import { startHost } from './host';

/** Several suites share two cores with a cluster. */
export const PATIENCE_MS = 150_000;
export const eventually = (what, probe) => until(what, probe, PATIENCE_MS);

const clis = join(import.meta.dirname, '../../clis');

export const commands = (run, fields = {}) => ({
  continueOnFailure: false,
  steps: [run].flat().map((run) => ({ run })),
  ...fields,
});

/** A host as the executor `box`, a cluster as `pods`, or both, and engines that know them. */
export async function startFarSides({ ssh = false, kubernetes = false }) {
  let current;
  const model = () => current.model;
  const host = ssh ? await startHost(model) : undefined;
  const cluster = kubernetes ? await startCluster(model) : undefined;
  /** A folder that commands on either can write in, to show what ran, and look in, to be let go on. */
  const witness = host ? join(host.folder, 'home') : scratch('witness');
  const prepare = (name, home) => pinned[name].prepare({ home, url: cluster.modelUrl, trust: [], hooks: true });

  if (cluster) {
    chmodSync(witness, 0o777);
    // Claude Code has nothing in a pod but this Secret, as on a first run.
    const stringData = { ...prepare('claude', scratch()), CLAUDE_CONFIG_DIR: undefined };
    await cluster.kubectl('create', '-f', '-', {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'model' },
      stringData,
    });
  }

  /** The executor `pods`. `pod` and the rest are laid over it. */
  function pods({ pod = {}, kubernetes: more = {}, ...settings } = {}) {
    const home = scratch('pod-home');
    chmodSync(home, 0o755);
    const variables = {
      ...prepare('codex', home),
      ...prepare('gemini', home),
      GEMINI_CLI_HOME: '/settings',
      CODEX_HOME: '/settings/.codex',
    };
    const mounts = { clis: ['/clis', clis], witness: [witness, witness], settings: ['/settings', home] };
    const usual = {
      imagePullPolicy: 'Never',
      envFrom: [{ secretRef: { name: 'model' } }],
      env: Object.entries(variables).map(([name, value]) => ({ name, value })),
      volumeMounts: Object.entries(mounts).map(([name, [mountPath]]) => ({
        name,
        mountPath,
        readOnly: name !== 'witness',
      })),
      volumes: Object.entries(mounts).map(([name, [, path]]) => ({ name, hostPath: { path } })),
    };
    return { kubernetes: { image: cluster.image, pod: { ...usual, ...pod }, ...more }, ...settings };
  }

  const withPrograms = (env) => ({ ...env, PATH: [host?.bin, cluster?.bin, env.PATH].filter(Boolean).join(':') });
  let serial = 0;

  return {
    host,
    cluster,
    pods,
    withPrograms,

    /** Takes the options of `startDrover`, and `executors` to add. */
    async start({ executors, settings, env, ...options } = {}) {
      const all = { ...(host && { box: { ssh: 'box' } }), ...(cluster && { pods: pods() }), ...executors };
      const drover = await startDrover({
        ...options,
        settings: { executors: all, ...settings },
        env: (usual) => ({ ...withPrograms(withBubblewrap(usual)), ...env }),
      });
      const { reach, dispose } = drover;
      return (current = Object.assign(drover, {
        reach: (task, wanted) => reach(task, wanted, PATIENCE_MS),
        notes: async (task) => (await drover.api.timeline({ task })).map(({ text }) => text).join('\n'),
        /** Nothing of one test may go on running into the next. */
        async dispose() {
          await host?.mend();
          cluster?.thaw();
          for (const { id } of await drover.api.list({ rescan: false }))
            await eventually(`${id} to be discarded`, () => drover.api.discard({ task: id }).catch(() => undefined));
          await dispose();
        },
      }));
    },

    /** A command on a far side that waits until `open()` is called. */
    gate() {
      const file = join(witness, `gate-${++serial}`);
      return { wait: `while [ ! -e ${file} ]; do sleep 0.1; done`, open: () => writeFileSync(file, '') };
    },

    /** A file that commands on a far side append to. */
    trace() {
      const file = join(witness, `trace-${++serial}`);
      writeFileSync(file, '');
      chmodSync(file, 0o666);
      return {
        add: (text) => `echo ${text} >> ${file}`,
        lines: () => readFileSync(file, 'utf8').split('\n').filter(Boolean),
      };
    },

    async stop() {
      await host?.stop();
      await cluster?.stop();
    },
  };
}

/** Call inside `describe`. The far sides last for the suite, and each engine for its test. */
export function useFarSides(which) {
  const [far, started] = [{}, []];
  before(async function () {
    this.timeout(900_000);
    const sides = await startFarSides(which);
    Object.assign(far, sides, { start: async (options) => started[started.push(await sides.start(options)) - 1] });
  });
  afterEach(async function () {
    for (const drover of started.splice(0)) await drover.dispose().catch((error) => this.test.error(error));
  });
  after(() => far.stop?.());
  return far;
}
