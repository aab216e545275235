import assert from 'node:assert/strict';
import { schedule } from '../../src/core/scheduling/schedule';
import { settingsSchema } from '../../src/core/settings';
import { exportTask } from '../../src/core/task-file/export-task';
import { readTasks } from '../../src/core/task-file/read-tasks';
import { noRepoConfig } from '../../src/core/task-file/repo-config';
import { newTask } from '../../src/core/task/task';
import { manifestOf } from '../../src/executors/kubernetes/manifest';
import { podSchema, refusalIn, standingOf } from '../../src/executors/kubernetes/status';
import { copyFiles, disk, isPlainFile } from '../../src/executors/remote/disk';
import { scratch, writeFiles } from '../support/scratch';

const kubernetes = { image: 'worker' };
const settings = settingsSchema.parse({
  concurrency: 1,
  executors: {
    box: { ssh: 'box', concurrency: 1 },
    vault: { ssh: 'vault', sandbox: true },
    pods: { kubernetes },
    closed: { kubernetes, networkRestricted: true },
  },
});
const context = { config: noRepoConfig, defaultAgent: 'claude', nowMs: 0, executors: settings.executors };
const specsOf = (value) => readTasks({ value }, context).map(({ spec }) => spec);
const specOf = (fields) => specsOf({ prompt: 'Work', ...fields })[0];

describe('the field "executor"', () => {
  it('bypasses permissions only where every choice confines the task', () => {
    const choices = ['box', 'Pods', ['pods', 'closed'], ['pods', 'box'], 'vault', 'local'];
    const permissions = choices.map((executor) => specOf({ executor }).permissions);
    assert.deepEqual(permissions, ['edits', 'bypass', 'bypass', 'edits', 'bypass', 'edits']);
  });

  it('is inherited by a follower, unless that says "local"', () => {
    const tasks = [{ id: 'a', executor: 'box' }, { after: 'a' }, { after: 'a', executor: 'local' }];
    const specs = specsOf(tasks.map((task) => ({ prompt: 'Work', ...task })));
    assert.deepEqual(
      specs.map(({ executor }) => executor),
      [['box'], ['box'], undefined],
    );
  });

  it('reads back from an export as it was', () => {
    for (const fields of [{ executor: 'pods', permissions: 'edits' }, { executor: ['box', 'vault'] }]) {
      const text = exportTask(specOf(fields), [], []);
      assert.deepEqual(readTasks({ text, name: 'task.yaml' }, context)[0].spec, specOf(fields));
    }
  });

  it('refuses what cannot be honoured, and names the cure', () => {
    const refused = [
      [{ executor: 'bax' }, /"bax" is not in the setting drover.executors.*box/],
      [{ executor: ['box', 'local'] }, /Take "local" out/],
      [{ executor: 'box', isolation: 'none' }, /works on a copy/],
      [{ executor: 'pods', sandbox: true }, /cannot stand in for this task's sandbox/],
      [{ executor: 'vault', sandbox: false }, /runs every task in a sandbox/],
    ];
    for (const [fields, reason] of refused) assert.throws(() => specOf(fields), reason);
    assert.ok(specOf({ executor: 'closed', sandbox: true }).sandbox);
    for (const wrong of [{}, { ssh: '-oProxyCommand=x' }, { ssh: 'a', kubernetes }, { ssh: 'a', keep: '1d' }])
      assert.equal(settingsSchema.safeParse({ executors: { wrong } }).success, false);
  });
});

describe('scheduling on executors', () => {
  const task = (id, executor, account = 'claude@box', more = {}) => {
    const seed = { id, spec: specOf({ executor }), status: { state: 'queued' }, batch: { key: id }, after: [] };
    return {
      ...newTask(
        { ...seed, agent: { name: 'claude', account }, fallbacks: [], workspace: { repos: [], inventory: [] } },
        0,
      ),
      ...more,
    };
  };
  const plan = (tasks, holds = []) =>
    schedule({ tasks, holds, settings, nowMs: 0, spentTodayUsd: 0, lookUp: () => undefined });
  const where = ({ start, placed }) => start.map((id) => `${id} ${placed.get(id)?.placement.executor ?? 'here'}`);

  it('counts each against its own cap, and not against the local one', () => {
    const tasks = [task('a'), task('b'), task('c', 'box'), task('d', 'box'), task('e', ['box', 'pods'])];
    assert.deepEqual(where(plan(tasks)), ['a here', 'c box', 'e pods']);
  });

  it('holds only the executor whose own login is at its limit, and every one for a key that is sent', () => {
    const held = ['claude@box', 'claude:key'].map((account) => ({ account, text: 'At a limit', untilMs: 1 }));
    const tasks = [
      task('a', 'box'),
      task('b', ['box', 'pods']),
      task('c', 'pods', 'claude:key'),
      task('d', undefined, 'claude'),
    ];
    const planned = plan(tasks, held);
    assert.deepEqual(where(planned), ['b pods', 'd here']);
    assert.equal(planned.placed.get('b').agent.account, 'claude@pods');
  });

  it('keeps a task on the executor that has it, and moves on from one that has refused it', () => {
    const on = (refusal) => ({ placement: { executor: 'closed', settings: settings.executors.closed, refusal } });
    const tasks = [task('a', ['pods', 'closed'], '', on()), task('b', ['closed', 'pods'], '', on('No room'))];
    assert.deepEqual(where(plan(tasks)), ['a closed', 'b pods']);
  });
});

describe('a pod', () => {
  it("takes the user's fields into its own spec and container", () => {
    const pod = {
      metadata: { annotations: { a: 'b' } },
      resources: { limits: { cpu: 2 } },
      securityContext: { runAsUser: 2000, fsGroup: null },
      volumes: [{ name: 'drover', emptyDir: { sizeLimit: '9Gi' } }, { name: 'cache' }],
      containers: [
        { name: 'main', workingDir: '/' },
        { name: 'database', image: 'postgres' },
      ],
    };
    const { metadata, spec } = JSON.parse(
      JSON.stringify(manifestOf({ kubernetes: { ...kubernetes, pod } }, 'p', { owner: 'o', task: 't' })),
    );
    assert.deepEqual([metadata.annotations, metadata.labels['drover/owner']], [{ a: 'b' }, 'o']);
    const { runAsUser, runAsNonRoot, fsGroup } = spec.securityContext;
    assert.deepEqual([runAsUser, runAsNonRoot, fsGroup, spec.volumes], [2000, true, undefined, pod.volumes]);
    const [own, other] = spec.containers;
    assert.deepEqual(
      [own.image, own.resources, own.workingDir, other],
      ['worker', pod.resources, '/', pod.containers[1]],
    );
  });

  // The test cluster has no registry and no pressure on its node, and kills single processes for their memory.
  it('reads as what Kubernetes says of it', () => {
    const standing = (status) => Object.values(standingOf(podSchema.parse({ metadata: {}, status }))).join(' ');
    const container = (state) => ({ containerStatuses: [{ name: 'task', state }] });
    const pull = (message) => standing(container({ waiting: { reason: 'ErrImagePull', message } }));
    assert.match(
      standing({ phase: 'Failed', ...container({ terminated: { reason: 'OOMKilled' } }) }),
      /^gone .*OOMKilled/,
    );
    assert.match(
      standing({ phase: 'Failed', reason: 'Evicted', message: 'Low on disk' }),
      /^gone .*evicted.*Low on disk/,
    );
    assert.match(pull('429 toomanyrequests'), /^refused .* true$/);
    assert.match(pull('manifest unknown'), /^refused .* false$/);
    assert.equal(refusalIn('Unable to connect to the server: dial tcp: i/o timeout').passing, true);
    assert.equal(refusalIn('Unable to connect to the server: x509: certificate has expired').passing, false);
  });
});

describe('copying files between machines', () => {
  it('sends only the end of a file that has grown, and the whole of one that has changed', async () => {
    const [from, to, sent] = [scratch(), scratch(), []];
    const noting = { ...disk, readChunk: (chunk) => (sent.push(chunk.length), disk.readChunk(chunk)) };
    writeFiles(from, { grown: 'one two', changed: 'new', same: 'same' });
    writeFiles(to, { grown: 'one ', changed: 'a longer one', same: 'same' });
    await copyFiles({ disk: noting, folder: from }, { disk, folder: to }, await disk.list({ folder: from }));
    assert.deepEqual(
      [sent, await disk.list({ folder: to }).then((files) => files.map(({ size }) => size))],
      [
        [3, 3],
        [3, 7, 4],
      ],
    );
  });

  it('takes home nothing that leads out of its folder', () => {
    const files = [{ name: 'a/b.jsonl' }, { name: '../b' }, { name: '/etc/b' }, { name: 'b', link: '/etc' }];
    assert.deepEqual(files.map(isPlainFile), [true, false, false, false]);
  });
});
