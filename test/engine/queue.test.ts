import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { gate, trace, useDrover } from '../support/engine';
import { git, scratch } from '../support/scratch';
import { until } from '../support/until';

const run = (command, fields = {}) => ({ steps: [{ run: command }], ...fields });
const queuedFor = (reason) => (task) => task.state === 'queued' && task.reason === reason;

describe('the queue', () => {
  const start = useDrover();

  it('starts tasks by priority, then age, within its cap', async () => {
    const drover = await start({ settings: { concurrency: 1 } });
    const ran = trace();
    await drover.api.pauseQueue({ paused: true });
    const priorities = { a: 'low', b: 'normal', c: 'normal', d: 'high', e: 'normal' };
    const tasks = Object.entries(priorities).map(([name, priority]) =>
      run(`${ran.add(name)}; ${ran.add(name)}`, { priority }),
    );
    const ids = await drover.submit({ tasks });
    await drover.reach(ids[0], queuedFor('pause'));
    await drover.api.prioritise({ task: ids[4], priority: 'urgent' });
    await drover.api.pauseQueue({ paused: false });

    await drover.reach(ids[0], 'done');
    assert.equal(ran.lines().join(''), 'eeddbbccaa');
  });

  it('gives a waiting task’s slot to the next, and lets Run Now past the cap', async () => {
    const drover = await start({ settings: { concurrency: 1 } });
    const release = gate();
    const [asking, busy, hurried] = await drover.submit({
      tasks: [run(`echo '{"status":"need_input","question":"Go?"}'`), run(release.wait), run('true')],
    });
    await drover.reach(busy, 'running');
    assert.equal((await drover.get(asking)).state, 'waiting');
    await drover.reach(hurried, queuedFor('slot'));
    await drover.api.runNow({ task: hurried });
    await drover.reach(hurried, 'done');
    assert.equal((await drover.get(busy)).state, 'running');
  });

  it('keeps a draft, which can be edited and duplicated, until it is queued', async () => {
    const drover = await start();
    const [id] = await drover.submit(run('echo $WORD', { env: { WORD: 'kept' } }), { draft: true });
    const text = (await drover.api.exportTask({ task: id })).replaceAll('echo $WORD', 'echo $WORD again');
    assert.equal((await drover.api.edit({ task: id, source: { text, name: 'task.yaml' } })).state, 'draft');
    await assert.rejects(
      drover.api.edit({ task: id, source: { value: run('true', { after: id }) } }),
      /wait for itself/,
    );
    const copy = await drover.api.duplicate({ task: id });
    await drover.api.enqueue({ task: copy.id });

    assert.equal((await drover.reach(copy.id, 'done')).summary, 'kept again');
    assert.equal((await drover.get(id)).state, 'draft');
    await assert.rejects(drover.api.edit({ task: copy.id, source: { value: run('true') } }), { code: 'wrong_state' });
  });

  it('starts a follower from the work of all it follows', async () => {
    const drover = await start();
    const tasks = [
      run('cat a b > c', { after: ['a', 'b'] }),
      run('echo A > a', { id: 'a' }),
      run('echo B > b', { id: 'b' }),
    ];
    const [id] = await drover.submit({ tasks });
    const task = await drover.reach(id, 'review');
    assert.equal(git(drover.repo, 'show', `${task.branch}:c`), 'A\nB');
  });

  it('keeps a follower queued behind a failure, says why, and goes on after a retry', async () => {
    const drover = await start();
    const [first, second] = await drover.submit({
      tasks: [
        run('test -e tried || { touch tried; exit 1; }', { id: 'first', title: 'The first' }),
        run('touch b', { after: 'first' }),
      ],
    });
    await drover.reach(first, 'failed');
    const blocked = await drover.reach(second, (task) => task.blocked);
    assert.deepEqual([blocked.state, blocked.reason], ['queued', 'task']);
    assert.match(blocked.detail, /The first/);

    await drover.api.retry({ task: first });
    await drover.reach(second, 'review');
  });

  it('retries in the same workspace after a back-off, up to its attempts', async () => {
    const drover = await start();
    const id = await drover.add(
      run('echo x >> tries; exit 1', { retry: { attempts: 3, delay: '1s', backoff: 'fixed' } }),
    );
    const { spec } = await drover.reach(id, queuedFor('backoff'));
    const task = await drover.reach(id, 'failed');

    assert.equal(await drover.read(id, 'tries'), 'x\nx\nx\n');
    assert.deepEqual(
      task.history.map(({ outcome }) => outcome),
      ['failed', 'failed', 'failed'],
    );
    assert.deepEqual(task.spec, spec);
  });

  it('stops a task at its timeout, keeping its work, and does not count waiting', async () => {
    const drover = await start();
    const pids = trace();
    const slow = await drover.add(run(`echo half > work; ${pids.add('$$')}; sleep 600`, { timeout: '5s' }));
    const asking = `[ -n "$DROVER_ANSWER" ] || echo '{"status":"need_input","question":"Go?"}'`;
    const [patient] = await drover.submit(run(asking, { timeout: '5s' }));
    const { askedAtMs } = await drover.question(patient);

    const task = await drover.reach(slow, 'failed');
    assert.deepEqual([task.reason, task.results[0].outcome, task.diff.files], ['timeout', 'failed', 1]);
    assert.ok(!existsSync(`/proc/${pids.lines()[0]}`));
    await until('the timeout to pass', () => Date.now() > askedAtMs + 5000);
    await drover.answer(patient, 'yes');
    await drover.reach(patient, 'done');
  });

  it('cancels without retrying, ends the process and keeps the work', async () => {
    const drover = await start({ settings: { concurrency: 1 } });
    const pids = trace();
    const ids = await drover.submit({
      tasks: [run(`touch work; ${pids.add('$$')}; sleep 600`, { retry: { attempts: 3 } }), run('true')],
    });
    const pid = await until('the command', () => pids.lines()[0]);
    const stopped = await drover.api.stopAll();

    assert.deepEqual(
      stopped.map(({ state }) => state),
      ['cancelled', 'cancelled'],
    );
    assert.ok(!existsSync(`/proc/${pid}`));
    const task = await drover.get(ids[0]);
    assert.deepEqual([task.attempts, task.history[0].outcome, task.diff.files], [1, 'cancelled', 1]);
    assert.equal((await drover.get(ids[1])).attempts, 0);
  });

  it('makes a new task for each firing, and runs those missed only once', async () => {
    const drover = await start();
    const ran = trace();
    const first = await drover.add(run(ran.add('fired'), { schedule: '* * * * * *' }));
    await drover.reach(first, 'done');
    await drover.api.pauseQueue({ paused: true });
    await until('no run', async () => (await drover.api.list({ states: ['running'] })).length === 0);
    const [before, pausedAtMs] = [ran.lines().length, Date.now()];
    await until('firings to be missed', () => Date.now() > pausedAtMs + 2500);
    const due = await drover.api.list({ states: ['queued'] });

    assert.equal(due.length, 1);
    await drover.api.runNow({ task: due[0].id });
    await drover.reach(due[0].id, 'done');
    assert.equal(ran.lines().length, before + 1);
    assert.equal((await drover.api.list({ states: ['queued'] })).length, 1);
  });

  it('waits for a single time', async () => {
    const drover = await start();
    const atMs = Math.ceil(Date.now() / 1000) * 1000 + 2000;
    const task = await drover.reach(await drover.add(run('true', { schedule: new Date(atMs).toISOString() })), 'done');
    assert.ok(task.history[0].startedAtMs >= atMs);
    assert.equal((await drover.api.list()).length, 1);
  });

  it('queues a file whole or not at all, and once for each key', async () => {
    const drover = await start();
    const bad = { tasks: [run('true'), { prompt: 'Hi', agent: 'clod' }] };
    await assert.rejects(drover.submit(bad), { code: 'invalid_task', message: /clod/ });
    assert.deepEqual(await drover.api.list(), []);

    const [named] = await drover.submit({ prompt: 'Hi', agent: 'Claude' }, { draft: true });
    assert.equal((await drover.get(named)).agent, 'claude');

    const again = () => drover.submit({ tasks: [run('true'), run('true')] }, { key: 'same', draft: true });
    const [one, other] = await Promise.all([again(), again()]);
    await drover.restart();
    assert.deepEqual([other, await again()], [one, one]);
    assert.equal((await drover.api.list()).length, 3);
  });

  it('names the cause when a task cannot be queued', async () => {
    const drover = await start({ settings: { agentPaths: { claude: '/nowhere/claude' } } });
    const empty = scratch();
    await assert.rejects(drover.add({ prompt: 'Hi' }), { code: 'agent_missing' });
    await assert.rejects(drover.submit(run('true'), { folder: empty }), { code: 'not_a_repository' });
    git(empty, 'init', '-q');
    await assert.rejects(drover.submit(run('true'), { folder: empty }), /commit/);
    await assert.rejects(drover.api.configure({ settings: { concurrency: 0 } }), /drover\.concurrency/);
  });

  it('starts nothing for a host that does not dispatch, and runs with the submitter’s environment later', async () => {
    const drover = await start();
    await drover.stop();
    await drover.start({ dispatch: false });
    const [id] = await drover.submit(run('echo $WHO'), { environment: { ...drover.env, WHO: 'submitter' } });
    assert.match((await drover.get(id)).detail, /Nothing is starting tasks/);
    await drover.restart();
    assert.equal((await drover.reach(id, 'done')).summary, 'submitter');
  });

  it('archives old finished tasks and deletes old logs', async () => {
    const drover = await start();
    const { id, results } = await drover.reach(await drover.add(run('echo old')), 'done');
    const { files } = await drover.api.output({ session: results[0].session });
    await drover.api.configure({ settings: { archiveAfterDays: 1e-9, logDays: 1e-9 } });

    await drover.reach(id, ({ shelf }) => shelf === 'archived');
    assert.deepEqual(await drover.api.list(), []);
    await until('the log to go', () => !existsSync(files[0]));
  });
});
