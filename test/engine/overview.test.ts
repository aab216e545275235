import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { findingsOf } from '../../src/core/report/diagnosis';
import { sleepInhibitor } from '../../src/system/keep-awake';
import { gate, useDrover } from '../support/engine';
import { startReceiver } from '../support/receiver';
import { repository, scratch } from '../support/scratch';
import { until } from '../support/until';

const running = (title, run, more = {}) => ({ title, steps: [{ run }], ...more });
const ASK = `[ -n "$DROVER_ANSWER" ] || echo '{"status":"need_input","question":"Which field?","options":["Top","Low"]}'`;

describe('the webhook', () => {
  const start = useDrover();
  let receiver;
  const alerts = () => receiver.posts.map(({ body }) => JSON.parse(body));
  const heard = (amount) => until(`${amount} posts`, () => receiver.posts.length >= amount);
  beforeEach(async () => (receiver = await startReceiver()));
  afterEach(() => receiver.close());

  it('tells of a question, a final failure and the end of the queue, once each', async () => {
    const drover = await start({ settings: { webhookUrl: receiver.url } });
    const slow = gate();
    const [asking, failing, last] = await drover.submit({
      tasks: [
        running('Plough', ASK),
        running('Sow', `${slow.wait}; exit 3`, { retry: { attempts: 2, delay: '1s' } }),
        running('Rest', 'true', { schedule: '0 3 1 1 *' }),
      ],
    });
    await heard(1);
    const { question } = alerts()[0];
    await drover.api.answer({ question, answer: 'Top' });
    await drover.reach(asking, 'done');
    slow.open();
    await heard(3);
    assert.equal((await drover.get(last)).state, 'queued');
    assert.deepEqual(alerts(), [
      {
        type: 'needs_you',
        title: 'Needs you: Plough',
        message: 'Which field?\n\n• Top\n• Low',
        task: asking,
        question,
      },
      { type: 'failed', title: 'Failed: Sow', message: (await drover.get(failing)).detail, task: failing },
      { type: 'queue_finished', title: 'Queue finished', message: 'In the last 24 hours: 1 done, 1 failed.' },
    ]);
  });

  it('waits for a follower, and still posts when the engine closes at once', async () => {
    const drover = await start({ settings: { webhookUrl: `${receiver.url}/farm`, webhookFormat: 'ntfy' } });
    const tasks = [running('First', 'true', { id: 'a' }), running('Second', 'true', { after: 'a' })];
    const closed = new Promise((resolve) => {
      let completed = 0;
      drover.api.subscribe(({ type }) => type === 'task.completed' && ++completed === 2 && resolve(drover.stop()));
    });
    await drover.submit({ tasks });
    await Promise.all([closed, heard(1)]);
    const posted = receiver.posts.map(({ url, body }) => [url.pathname, url.searchParams.get('title'), body]);
    assert.deepEqual(posted, [['/farm', 'Queue finished', 'In the last 24 hours: 2 done.']]);
  });
});

describe('keeping the machine awake', () => {
  const start = useDrover();
  const { PATH } = process.env;
  const tools = scratch('tools');
  const held = () => existsSync(join(tools, 'held'));

  // The real tool would act on this machine, so one of the same name stands before it.
  before(() => {
    const script = `#!/bin/sh\ntouch ${tools}/held; cat; rm ${tools}/held\n`;
    writeFileSync(join(tools, sleepInhibitor(process.platform)[0]), script, { mode: 0o755 });
    process.env.PATH = [tools, PATH].join(delimiter);
  });
  after(() => (process.env.PATH = PATH));

  it('lasts while a task runs and the setting is on, and not while only a person is awaited', async () => {
    const drover = await start({ settings: { keepAwake: true } });
    const slow = gate();
    const task = await drover.add(running('Plough', `${slow.wait}; ${ASK}`));
    await until('the hold', held);
    await drover.api.configure({ settings: { keepAwake: false } });
    await until('the release', () => !held());
    await drover.api.configure({ settings: { keepAwake: true } });
    await until('the hold', held);
    slow.open();
    await drover.reach(task, 'waiting');
    await until('the release', () => !held());
  });

  it('lasts through a back-off, is taken up by the next engine, and ends with a pause', async () => {
    const drover = await start({ settings: { keepAwake: true } });
    const task = await drover.add(running('Sow', 'exit 1', { retry: { attempts: 2, delay: '1h' } }));
    await drover.reach(task, ({ reason }) => reason === 'backoff');
    await drover.stop();
    await until('the release', () => !held());
    await drover.start();
    await until('the hold', held);
    await drover.api.pauseQueue({ paused: true });
    await until('the release', () => !held());
  });
});

describe('the doctor', () => {
  const start = useDrover();

  it('finds the pinned CLIs at their tested versions, git, the state, and a key that changes who pays', async () => {
    const drover = await start();
    const diagnosis = await drover.api.doctor();
    for (const name of ['claude', 'codex', 'gemini']) {
      const { path, version, testedVersion } = diagnosis.agents.find((agent) => agent.name === name);
      assert.ok(existsSync(path), path);
      assert.equal(version, testedVersion);
    }
    assert.deepEqual(diagnosis.agents.find(({ isDefault }) => isDefault).keyVariables, ['ANTHROPIC_API_KEY']);
    assert.match(diagnosis.git.version, /^\d+\.\d+/);
    assert.equal(diagnosis.home, drover.home);
    assert.ok(!JSON.stringify(diagnosis).includes(drover.env.ANTHROPIC_API_KEY));
  });

  it('reports a default agent that cannot be found as an error, with the way out', async () => {
    const absent = join(scratch(), 'absent');
    const drover = await start({ settings: { agentPaths: { claude: absent, codex: absent, gemini: absent } } });
    const errors = findingsOf(await drover.api.doctor()).filter(({ level }) => level === 'error');
    assert.deepEqual(
      errors.map(({ subject }) => subject),
      ['Claude Code'],
    );
    assert.match(errors[0].text, /agentPaths/);
    assert.deepEqual((await drover.api.agents())[0], { name: 'claude', title: 'Claude Code' });
  });
});

describe('the report', () => {
  const start = useDrover();

  it('keeps to its repositories and its period, but never drops what still waits', async () => {
    const drover = await start();
    const [done, ready, asking] = await drover.submit({
      tasks: [running('Look', 'true'), running('Build', 'touch wall', { check: 'true' }), running('Plough', ASK)],
    });
    const [elsewhere] = await drover.submit(running('Stray', 'exit 1'), { folder: repository() });
    const ends = { done, review: ready, waiting: asking, failed: elsewhere };
    for (const [state, task] of Object.entries(ends)) await drover.reach(task, state);
    const listed = async (scope) =>
      (await drover.api.report(scope)).tasks.map(({ title, outcome }) => `${title} ${outcome}`);

    assert.deepEqual(await listed(), ['Plough waiting', 'Build ready', 'Stray failed', 'Look done']);
    assert.deepEqual(await listed({ folders: [drover.repo] }), ['Plough waiting', 'Build ready', 'Look done']);
    await until('the period to pass', async () => (await listed({ hours: 1e-6 })).length === 2);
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
