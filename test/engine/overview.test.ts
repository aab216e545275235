import assert from 'node:assert/strict';
import { HOUR_MS } from '../../src/base/time';
import { asking, held, useFakeDrover } from '../support/fake-engine';

const running = (title, run, more = {}) => ({ title, steps: [{ run }], ...more });
const ask = asking({ question: 'Which field?', options: ['Top', 'Low'] });

describe('the webhook', () => {
  const start = useFakeDrover();

  it('tells of a question, a final failure and the end of the queue, once each', async () => {
    const slow = held();
    const commands = { ask, sow: { until: slow.reply, code: 3 } };
    const drover = await start({ commands, settings: { webhookUrl: 'http://127.0.0.1/hook' } });
    const alerts = () => drover.system.posts.map(({ body }) => JSON.parse(body));
    const heard = (amount) => drover.until(`${amount} posts`, () => alerts().length >= amount);
    const [plough, failing, last] = await drover.submit({
      tasks: [
        running('Plough', 'ask'),
        running('Sow', 'sow', { retry: { attempts: 2, delay: '1s' } }),
        running('Rest', 'true', { schedule: '0 3 1 1 *' }),
      ],
    });
    await heard(1);
    const { question } = alerts()[0];
    await drover.api.answer({ question, answer: 'Top' });
    await drover.reach(plough, 'done');
    slow.release();
    await heard(3);
    await drover.pass(HOUR_MS);
    assert.equal((await drover.get(last)).state, 'queued');
    assert.deepEqual(alerts(), [
      {
        type: 'needs_you',
        title: 'Needs you: Plough',
        message: 'Which field?\n\n• Top\n• Low',
        task: plough,
        question,
      },
      { type: 'failed', title: 'Failed: Sow', message: (await drover.get(failing)).detail, task: failing },
      {
        type: 'queue_finished',
        title: 'Queue finished',
        message: 'In the last 24 hours: 1 done, 1 failed.\n\nFailed: Sow\nDone: Plough',
      },
    ]);
  });
});

describe('keeping the machine awake', () => {
  const start = useFakeDrover();

  it('lasts while a task runs and the setting is on, and not while only a person is awaited', async () => {
    const drover = await start({ commands: { ask } });
    const task = await drover.add({ steps: [{ run: 'sleep 600' }, { run: 'ask' }] });
    await drover.reach(task, 'running');
    assert.equal(drover.system.awake, 1);
    await drover.api.configure({ settings: { keepAwake: false } });
    assert.equal(drover.system.awake, 0);
    await drover.api.configure({ settings: { keepAwake: true } });
    assert.equal(drover.system.awake, 1);
    await drover.reach(task, 'waiting');
    assert.equal(drover.system.awake, 0);
  });

  it('lasts through a back-off, is taken up by the next engine, and ends with a pause', async () => {
    const drover = await start();
    const task = await drover.add(running('Sow', 'false', { retry: { attempts: 2, delay: '1h' } }));
    await drover.reach(task, ({ reason }) => reason === 'backoff');
    assert.equal(drover.system.awake, 1);
    await drover.stop();
    assert.equal(drover.system.awake, 0);
    await drover.start();
    await drover.pass(1000);
    assert.equal(drover.system.awake, 1);
    await drover.api.pauseQueue({ paused: true });
    assert.equal(drover.system.awake, 0);
  });
});

describe('the report', () => {
  const start = useFakeDrover();

  it('keeps to its repositories and its period, but never drops what still waits', async () => {
    const drover = await start({ commands: { ask } });
    const [done, ready, plough] = await drover.submit({
      tasks: [running('Look', 'true'), running('Build', 'touch wall', { check: 'true' }), running('Plough', 'ask')],
    });
    const [elsewhere] = await drover.submit(running('Stray', 'false'), { folder: drover.git.init('/elsewhere') });
    const ends = { done, review: ready, waiting: plough, failed: elsewhere };
    for (const [state, task] of Object.entries(ends)) await drover.reach(task, state);
    const listed = async (scope) =>
      (await drover.api.report(scope)).tasks.map(({ title, outcome }) => `${title} ${outcome}`);

    assert.deepEqual(await listed(), ['Plough waiting', 'Build ready', 'Stray failed', 'Look done']);
    assert.deepEqual(await listed({ folders: [drover.repo] }), ['Plough waiting', 'Build ready', 'Look done']);
    await drover.pass(2 * HOUR_MS);
    assert.deepEqual(await listed({ hours: 1 }), ['Plough waiting', 'Build ready']);
    const [{ note, lane }] = (await drover.api.report()).tasks;
    assert.equal(note, 'Which field?');
    assert.deepEqual(
      lane.slice(-2).map(({ activity }) => activity),
      ['working', 'waiting'],
    );
  });

  it('gives money for an agent that reports it, and tokens for one that does not', async () => {
    const drover = await start({ script: () => ({ text: 'Counted.', usage: { input: 5000, output: 100 } }) });
    const ids = await drover.submit({
      tasks: ['claude', 'codex'].map((agent) => ({ agent, prompt: 'Count the sheep.' })),
    });
    const metered = ({ state, usage }) => state === 'review' && usage.inputTokens > 0;
    const [claude] = await Promise.all(ids.map((id) => drover.reach(id, metered)));
    const { spend } = await drover.api.report();
    const total = (name, field) => spend.reduce((sum, row) => sum + (row.agent === name ? (row[field] ?? 0) : 0), 0);
    assert.ok(claude.usage.costUsd > 0);
    assert.ok(Math.abs(total('claude', 'costUsd') - claude.usage.costUsd) < 1e-9);
    assert.deepEqual(
      [total('claude', 'unpricedTokens'), total('codex', 'costUsd'), total('codex', 'unpricedTokens')],
      [0, 0, 5100],
    );
  });
});
