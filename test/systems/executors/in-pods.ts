import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { findingsOf } from '../../../src/core/report/diagnosis';
import { held, turn } from '../../support/model';
import { git } from '../../support/scratch';
import { commands, eventually } from './fixture';

const shipped = (name) =>
  parseAllDocuments(readFileSync(join(import.meta.dirname, '../../../docs/kubernetes', name), 'utf8')).map((each) =>
    each.toJSON(),
  );

export function inPods(far) {
  const inPod = (run, fields) => commands(run, { executor: 'pods', ...fields });
  const noPods = () =>
    eventually(
      async () => JSON.stringify(await far.cluster.pods()),
      async () => (await far.cluster.pods()).length === 0,
    );
  const create = (object) => far.cluster.kubectl('create', '-f', '-', object);
  const bare = (more) => ({ kubernetes: { image: far.cluster.image, ...more } });

  async function namespace(name) {
    await far.cluster.kubectl('create', 'namespace', name);
    await far.cluster.kubectl('wait', '--for=create', '-n', name, 'serviceaccount/default', '--timeout=120s');
  }

  it('has a pod with no rights and no secret in its spec, for only as long as it runs', async () => {
    const drover = await far.start({
      env: { NAMED: 'named-value' },
      executors: { pods: far.pods({ env: ['NAMED'] }) },
    });
    const [gate, trace] = [far.gate(), far.trace()];
    const look =
      'id -u; grep CapEff /proc/self/status; ls /var/run/secrets 2>&1 | grep -c No; echo $NAMED ${#OWN}; touch made';
    const id = await drover.add(inPod(`${look}; ${trace.add('began')}; ${gate.wait}`, { env: { OWN: 'own-value' } }));
    await eventually(
      () => drover.describe(id),
      () => trace.lines().length > 0,
    );
    const [pod, ...others] = await far.cluster.pods();
    assert.deepEqual([pod.metadata.labels['drover/task'], others], [id, []]);
    assert.match(pod.metadata.labels['drover/owner'], /^\w{16}$/);
    assert.doesNotMatch(JSON.stringify([pod, far.cluster.processes()]), /named-value|own-value/);

    gate.open();
    const task = await drover.reach(id, 'review');
    assert.match(task.results[0].output, /^1000\nCapEff:\s+0+\n1\nnamed-value 9$/);
    assert.equal(task.spec.permissions, 'bypass');
    await noPods();
    await drover.api.land({ tasks: [id] });
    assert.equal((await drover.reach(id, 'done')).sessions.length, 1);
  });

  it('needs only an image and the rights that are shipped, and says when those are lacking', async () => {
    await namespace('drover');
    const executors = { pods: bare({ namespace: 'drover' }), box: bare({ context: 'no-such' }) };
    const drover = await far.start({ executors, env: { KUBECONFIG: far.cluster.developer } });
    const id = await drover.add(inPod('touch made'));
    assert.match(
      (await drover.reach(id, 'failed')).detail,
      /you lack a right.*Forbidden.*cannot create resource "pods"/,
    );

    const [role, binding] = shipped('rbac.yaml');
    for (const object of [role, { ...binding, subjects: [{ kind: 'User', name: 'developer' }] }]) await create(object);
    await far.cluster.kubectl('create', '--dry-run=server', '-f', '-', ...shipped('network-policy.yaml'));
    await drover.api.retry({ task: id });
    await drover.reach(id, ({ state, attempts }) => attempts === 2 && state === 'review');

    const found = findingsOf(await drover.api.doctor()).filter(({ subject }) => subject.startsWith('Executor'));
    const said = found.map(({ subject, level, text }) => `${subject} ${level} ${text}`).join('\n');
    assert.match(said, /box error .*no-such.*\n.*pods ok .*no agent\.\n.*pods warning .*NetworkPolicy/);
    await noPods();
  });

  it('refuses a mistyped field of the pod', async () => {
    const drover = await far.start({ executors: { pods: far.pods({ pod: { resource: { limits: { cpu: 1 } } } }) } });
    const { detail } = await drover.reach(await drover.add(inPod('true')), 'failed');
    assert.match(detail, /unknown field "spec\.resource"/);
  });

  it('queues a task that has no node or no quota, and fails one that has no image', async () => {
    await namespace('tight');
    await create({
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'few', namespace: 'tight' },
      spec: { hard: { pods: '0' } },
    });
    await far.cluster.kubectl(
      'wait',
      '-n',
      'tight',
      '--for=jsonpath={.status.used.pods}',
      'quota/few',
      '--timeout=120s',
    );
    const executors = {
      pods: bare({ pod: { nodeSelector: { pasture: 'green' } } }),
      quota: bare({ namespace: 'tight' }),
      image: bare({ image: 'images.test/none:1', pod: { imagePullPolicy: 'Never' } }),
    };
    const drover = await far.start({ executors });
    const [node, quota, image] = await drover.submit(
      Object.keys(executors).map((executor) => inPod('true', { executor })),
    );
    const waits =
      (pattern) =>
      ({ state, detail }) =>
        state === 'queued' && pattern.test(detail);
    await drover.reach(node, waits(/no node has room \(Unschedulable/));
    await drover.reach(quota, waits(/at its quota \(exceeded quota: few/));
    assert.match((await drover.reach(image, 'failed')).detail, /image could not be pulled \(ErrImageNeverPull/);

    await far.cluster.kubectl('label', 'node', 'node', 'pasture=green');
    await far.cluster.kubectl('delete', '-n', 'tight', 'quota/few');
    for (const id of [node, quota]) assert.equal((await drover.reach(id, 'done')).attempts, 1);
    await noPods();
  });

  it('says that a process was killed for its memory', async () => {
    const drover = await far.start({
      executors: { pods: bare({ pod: { resources: { limits: { memory: '500Mi' } } } }) },
    });
    const id = await drover.add(inPod('node -e "for (const all = []; ; ) all.push(Buffer.alloc(5e7, 1))"'));
    await drover.reach(id, 'failed');
    assert.match(await drover.notes(id), /OOMKilled/);
  });

  it('does the turn again with a recap when its pod is evicted, and keeps what was checkpointed', async () => {
    const stuck = held();
    let tries = 0;
    const second = turn({ shell: 'echo two >> log.txt' }, () => (++tries === 1 ? stuck.reply : 'Both.'));
    const drover = await far.start({
      script: (request) =>
        (request.prompt === 'One' ? turn({ shell: 'echo one >> log.txt' }, 'One.') : second)(request),
    });
    const id = await drover.add({ steps: [{ prompt: 'One' }, { prompt: 'Add the second line' }], executor: 'pods' });
    await eventually(
      () => drover.describe(id),
      () => tries === 1,
    );
    const [
      {
        metadata: { name },
      },
    ] = await far.cluster.pods();
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
    await far.cluster.kubectl(
      'create',
      '--raw',
      `/api/v1/namespaces/default/pods/${name}/eviction`,
      '-f',
      '-',
      eviction,
    );

    const task = await drover.reach(id, 'review');
    assert.deepEqual([await drover.read(id, 'log.txt'), task.attempts], ['one\ntwo\n', 1]);
    assert.match(await drover.notes(id), /its pod was (evicted|deleted).*may be lost[^]*with a recap/);
    assert.match(drover.model.requests.at(-1).prompt, /One[^]*Add the second line/);
  });

  it('ends by itself when no engine has come for as long as "keep", and an orphan is swept', async () => {
    const drover = await far.start({ executors: { pods: far.pods({ keep: '20s' }) } });
    const [gate, trace] = [far.gate(), far.trace()];
    const id = await drover.add(inPod(`${trace.add('began')}; ${gate.wait}`));
    await eventually(
      () => drover.describe(id),
      () => trace.lines().length > 0,
    );
    await drover.stop();
    const [{ metadata, spec }] = await far.cluster.pods();
    const orphan = { name: 'orphan', labels: metadata.labels };
    await create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: orphan,
      spec: { ...spec, nodeName: undefined, nodeSelector: { a: 'b' } },
    });
    await far.cluster.kubectl(
      'wait',
      '--for=jsonpath={.status.phase}=Succeeded',
      `pod/${metadata.name}`,
      '--timeout=140s',
    );

    gate.open();
    await drover.start();
    await drover.reach(id, 'done');
    assert.match(await drover.notes(id), /no engine for as long as "keep"/);
    await noPods();
  });

  it('has Gemini CLI do a task', async () => {
    const drover = await far.start({ script: turn({ write: { path: 'flock.txt', content: 'twelve\n' } }, 'Counted.') });
    const task = await drover.reach(await drover.add({ agent: 'gemini', prompt: 'Count', executor: 'pods' }), 'review');
    assert.deepEqual([task.summary, git(drover.repo, 'show', `${task.branch}:flock.txt`)], ['Counted.', 'twelve']);
    await noPods();
  });
}
