// These need root, since they start an sshd and a cluster.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { until } from '../support/until';
import { commands, eventually, startFarSides } from '../systems/executors/fixture';
import { inTurns, median, quantile, timed } from './measure';

const PODS = 40;

const within = (work, value, baseline, limitMs) => ({
  ...{ work, value, baseline },
  ...{ target: `at most ${limitMs} ms more`, met: value - baseline.value <= limitMs },
});

/** From queueing a command task to its first output. */
const startOf = (drover, fields) => async () => {
  const startedAtMs = Date.now();
  const task = await drover.reach(await drover.add(commands(`node -p 'String(Date.now())'`, fields)), 'done');
  await until('its clean-up', async () => !(await drover.get(task.id)).worktree);
  return Number(task.results[0].output) - startedAtMs;
};

async function barePod({ cluster }) {
  const container = { name: 'bare', image: cluster.image, command: ['sleep', '999'] };
  const spec = { terminationGracePeriodSeconds: 0, automountServiceAccountToken: false, containers: [container] };
  const took = await timed(async () => {
    await cluster.kubectl('create', '-f', '-', { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'bare' }, spec });
    await cluster.kubectl('wait', '--for=condition=Ready', 'pod/bare');
    await cluster.kubectl('exec', 'bare', '--', 'true');
  });
  return cluster.kubectl('delete', 'pod/bare').then(() => took);
}

async function echo(drover, far) {
  const id = await drover.add(commands('cat', { executor: 'box' }));
  const { id: session } = (await drover.reach(id, (task) => task.session)).session;
  let shown;
  await new Promise((resolve) => (shown = resolve) && drover.api.view(session, () => shown()));
  const bare = spawn(join(far.host.bin, 'ssh'), ['box', 'cat']);
  const [ours, theirs] = await inTurns(
    200,
    () =>
      timed(() => Promise.all([new Promise((resolve) => (shown = resolve)), drover.api.type({ session, data: 'a' })])),
    () => timed(() => (bare.stdin.write('a'), once(bare.stdout, 'data'))),
  );
  bare.kill();
  await drover.api.cancel({ task: id });
  return within(
    "A key's echo over SSH, p95",
    quantile(ours, 0.95),
    { name: 'the round trip', value: quantile(theirs, 0.95) },
    30,
  );
}

async function crowd(drover, far) {
  const [gate, trace] = [far.gate(), far.trace()];
  const p99 = async (work) => {
    const delays = monitorEventLoopDelay({ resolution: 1 });
    delays.enable();
    await work();
    return delays.percentile(99) / 1e6;
  };
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const task = commands(
    `${trace.add('up')}; (while :; do date; sleep 1; done) & ${gate.wait.replace('0.1', '1')}; touch made`,
    { executor: 'pods' },
  );
  far.cluster.giveWay();
  const whole = await p99(async () => {
    const ids = await drover.submit(Array(PODS).fill(task));
    await until(
      () => `${trace.lines().length} pods`,
      () => trace.lines().length >= PODS,
      900_000,
    );
    await pause(20_000);
    gate.open();
    for (const id of ids)
      await eventually(id, async () => (await pause(200), drover.eventsOf(id).includes('task.completed')));
  });
  return {
    work: `Event loop delay, p99, from queueing ${PODS} tasks in pods to their review`,
    value: whole,
    target: 'under 20 ms',
    met: whole < 20,
  };
}

export async function executors() {
  const far = await startFarSides({ ssh: true, kubernetes: true });
  const drover = await far.start({ executors: { pods: far.pods({ concurrency: PODS }) } });
  try {
    const places = [{}, { executor: 'box' }, { executor: 'pods' }].map((fields) => startOf(drover, fields));
    await places[1]();
    const [local, ssh, pod, bare] = (await inTurns(5, ...places, () => barePod(far))).map(median);
    return [
      within('Task queued → its command runs, on a warm SSH host', ssh, { name: 'the same here', value: local }, 2000),
      within('The same in a pod', pod, { name: 'a bare pod and one exec', value: bare }, 3000),
      await echo(drover, far),
      await crowd(drover, far),
    ];
  } finally {
    await drover.dispose().finally(far.stop);
  }
}
