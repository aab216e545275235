import assert from 'node:assert/strict';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { asking, useFakeDrover } from '../support/fake-engine';

const run = (command, fields = {}) => ({ steps: [{ run: command }], ...fields });
const queuedFor = (reason) => (task) => task.state === 'queued' && task.reason === reason;
const ask = asking({ question: 'Go?' });
const hang = { writes: { work: 'half' }, takesMs: DAY_MS };

describe('the queue', () => {
  const start = useFakeDrover();

  it('starts tasks by priority, then age, within its cap', async () => {
    const drover = await start({ settings: { concurrency: 1 } });
    await drover.api.pauseQueue({ paused: true });
    const priorities = { a: 'low', b: 'normal', c: 'normal', d: 'high', e: 'normal' };
    const tasks = Object.entries(priorities).map(([name, priority]) => run(`echo ${name}`, { priority }));
    const ids = await drover.submit({ tasks });
    await drover.reach(ids[0], queuedFor('pause'));
    await drover.api.prioritise({ task: ids[4], priority: 'urgent' });
    await drover.api.pauseQueue({ paused: false });

    await drover.reach(ids[0], 'done');
    assert.deepEqual(drover.ran(), ['echo e', 'echo d', 'echo b', 'echo c', 'echo a']);
    const turns = drover.events.map(({ type }) => type).filter((type) => /^task.(started|completed)/.test(type));
    assert.deepEqual(
      turns,
      ids.flatMap(() => ['task.started', 'task.completed']),
    );
  });

  it('gives a waiting task’s slot to the next, and lets Run Now past the cap', async () => {
    const drover = await start({ commands: { ask }, settings: { concurrency: 1 } });
    const [waiting, busy, hurried] = await drover.submit({
      tasks: [run('ask'), run('sleep 600'), run('true')],
    });
    await drover.reach(busy, 'running');
    assert.equal((await drover.get(waiting)).state, 'waiting');
    await drover.reach(hurried, queuedFor('slot'));
    await drover.api.runNow({ task: hurried });
    await drover.reach(hurried, 'done');
    assert.equal((await drover.get(busy)).state, 'running');
  });

  it('keeps a draft, which can be edited and duplicated, until it is queued', async () => {
    const drover = await start({ commands: { 'echo $WORD again': ({ env }) => ({ output: `${env.WORD} again` }) } });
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

  it('keeps a follower queued behind a failure, says why, and goes on after a retry', async () => {
    const flaky = ({ read }) => (read('tried') ? {} : { writes: { tried: 'once' }, code: 1 });
    const drover = await start({ commands: { flaky } });
    const [first, second] = await drover.submit({
      tasks: [run('flaky', { id: 'first', title: 'The first' }), run('touch b', { after: 'first' })],
    });
    await drover.reach(first, 'failed');
    const blocked = await drover.reach(second, (task) => task.blocked);
    assert.deepEqual([blocked.state, blocked.reason], ['queued', 'task']);
    assert.match(blocked.detail, /The first/);

    await drover.api.retry({ task: first });
    await drover.reach(second, 'review');
  });

  it('retries in the same workspace after a back-off, up to its attempts', async () => {
    const fail = ({ read }) => ({ writes: { tries: `${read('tries') ?? ''}x\n` }, code: 1 });
    const drover = await start({ commands: { fail } });
    const id = await drover.add(run('fail', { retry: { attempts: 3, delay: '10m', backoff: 'fixed' } }));
    const { spec } = await drover.reach(id, queuedFor('backoff'));
    const task = await drover.reach(id, 'failed');

    assert.equal(await drover.read(id, 'tries'), 'x\nx\nx\n');
    assert.deepEqual(
      task.history.map(({ outcome }) => outcome),
      ['failed', 'failed', 'failed'],
    );
    const [first, second] = task.history;
    assert.equal(second.startedAtMs - first.endedAtMs, 10 * MINUTE_MS);
    assert.deepEqual(task.spec, spec);
  });

  it('stops a task at its timeout, keeping its work, and does not count waiting', async () => {
    const drover = await start({ commands: { ask, hang } });
    const slow = await drover.add(run('hang', { timeout: '1h' }));
    const patient = await drover.add(run('ask', { timeout: '1h' }));

    const task = await drover.reach(slow, 'failed');
    assert.deepEqual([task.reason, task.results[0].outcome, task.diff.files], ['timeout', 'failed', 1]);
    assert.deepEqual([task.results[0].durationMs, drover.processes()[0].exit], [HOUR_MS, { cause: 'ended' }]);
    await drover.pass(HOUR_MS);
    await drover.answer(patient, 'yes');
    await drover.reach(patient, 'done');
  });

  it('cancels without retrying, ends the process and keeps the work', async () => {
    const drover = await start({ commands: { hang }, settings: { concurrency: 1 } });
    const ids = await drover.submit({
      tasks: [run('hang', { retry: { attempts: 3 } }), run('true')],
    });
    const command = await drover.until('the command', () => drover.processes()[0]);
    const stopped = await drover.api.stopAll();

    assert.deepEqual(
      stopped.map(({ state }) => state),
      ['cancelled', 'cancelled'],
    );
    assert.deepEqual(command.exit, { cause: 'ended' });
    await drover.pass(HOUR_MS);
    const task = await drover.get(ids[0]);
    assert.deepEqual([task.attempts, task.history[0].outcome, task.diff.files], [1, 'cancelled', 1]);
    assert.equal((await drover.get(ids[1])).attempts, 0);
  });

  it('makes a new task for each firing, and runs those missed only once', async () => {
    const drover = await start();
    const first = await drover.add(run('true', { schedule: '*/10 * * * *' }));
    await drover.reach(first, 'done');
    await drover.pass(25 * MINUTE_MS);
    assert.equal((await drover.api.list({ states: ['done'] })).length, 3);
    await drover.api.pauseQueue({ paused: true });
    await drover.pass(HOUR_MS);
    const due = await drover.api.list({ states: ['queued'] });

    assert.equal(due.length, 1);
    await drover.api.runNow({ task: due[0].id });
    await drover.reach(due[0].id, 'done');
    assert.equal(drover.ran().length, 4);
    assert.equal((await drover.api.list({ states: ['queued'] })).length, 1);
  });

  it('waits for a single time', async () => {
    const drover = await start();
    const atMs = drover.now() + 2 * HOUR_MS;
    const task = await drover.reach(await drover.add(run('true', { schedule: new Date(atMs).toISOString() })), 'done');
    assert.equal(task.history[0].startedAtMs, atMs);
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

  it('starts nothing for a host that does not dispatch, and runs with the submitter’s environment later', async () => {
    const drover = await start({ commands: { who: ({ env }) => ({ output: env.WHO }) } });
    await drover.stop();
    await drover.start({ dispatch: false });
    const [id] = await drover.submit(run('who'), { environment: { ...drover.env, WHO: 'submitter' } });
    await drover.pass(HOUR_MS);
    assert.match((await drover.get(id)).detail, /Nothing is starting tasks/);
    await drover.restart();
    assert.equal((await drover.reach(id, 'done')).summary, 'submitter');
  });

  it('archives a finished task after a week, and deletes its log after a month', async () => {
    const drover = await start();
    const { id } = await drover.reach(await drover.add(run('echo old')), 'done');
    async function comeBackAfter(days) {
      await drover.stop();
      await drover.pass(days * DAY_MS);
      await drover.start();
      await drover.pass(MINUTE_MS);
      return [(await drover.get(id)).shelf, (await drover.api.list()).length, drover.processes().length];
    }
    assert.deepEqual(await comeBackAfter(6), [undefined, 1, 1]);
    assert.deepEqual(await comeBackAfter(2), ['archived', 0, 1]);
    assert.deepEqual(await comeBackAfter(23), ['archived', 0, 0]);
  });
});
