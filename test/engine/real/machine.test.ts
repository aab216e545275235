import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { findingsOf } from '../../../src/core/report/diagnosis';
import { sleepInhibitor } from '../../../src/system/system';
import { trace, useDrover } from '../../support/engine';
import { startReceiver } from '../../support/receiver';
import { git, scratch } from '../../support/scratch';
import { until } from '../../support/until';

const run = (command, fields = {}) => ({ steps: [{ run: command }], ...fields });

describe('commands in a real shell', () => {
  const start = useDrover();

  it('get earlier results whole through a file, and never as shell syntax', async () => {
    const drover = await start();
    const steps = [{ run: "echo '$(touch pwned)'; seq 2000" }, { run: 'cp "$DROVER_RESULTS" results.json' }];
    const id = await drover.add({ steps });
    const task = await drover.reach(id, 'review');
    const [result] = JSON.parse(await drover.read(id, 'results.json'));

    assert.equal(result.output.split('\n').length, 2001);
    assert.ok(result.output.startsWith('$(touch pwned)\n1\n'));
    assert.equal(readFileSync(task.results[0].outputFile, 'utf8'), result.output);
    assert.equal(task.diff.files, 1);
  });

  it('get the values under env, which stay out of logs, timelines and exports', async () => {
    const drover = await start();
    const id = await drover.add({
      env: { TOKEN: 'hunter2-secret' },
      steps: [{ run: 'echo "is $TOKEN"; echo $TOKEN > t' }],
    });
    const task = await drover.reach(id, 'review');
    const { files } = await drover.api.output({ session: task.results[0].session });
    const shown = [
      task,
      await drover.api.timeline({ task: id }),
      await drover.api.exportTask({ task: id }),
      drover.events,
    ];

    assert.equal(await drover.read(id, 't'), 'hunter2-secret\n');
    assert.doesNotMatch(JSON.stringify(shown) + files.map((file) => readFileSync(file)).join(''), /hunter2/);
  });
});

describe('the queue, with real git and processes', () => {
  const start = useDrover();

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

  it('names the cause when a task cannot be queued', async () => {
    const drover = await start({ settings: { agentPaths: { claude: '/nowhere/claude' } } });
    const empty = scratch();
    await assert.rejects(drover.add({ prompt: 'Hi' }), { code: 'agent_missing' });
    await assert.rejects(drover.submit(run('true'), { folder: empty }), { code: 'not_a_repository' });
    git(empty, 'init', '-q');
    await assert.rejects(drover.submit(run('true'), { folder: empty }), /commit/);
    await assert.rejects(drover.api.configure({ settings: { concurrency: 0 } }), /drover\.concurrency/);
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

describe('the real webhook', () => {
  const start = useDrover();
  let receiver;
  beforeEach(async () => (receiver = await startReceiver()));
  afterEach(() => receiver.close());

  it('waits for a follower, and still posts when the engine closes at once', async () => {
    const drover = await start({ settings: { webhookUrl: `${receiver.url}/farm`, webhookFormat: 'ntfy' } });
    const tasks = [run('true', { id: 'a' }), run('true', { after: 'a' })];
    const closed = new Promise((resolve) => {
      let completed = 0;
      drover.api.subscribe(({ type }) => type === 'task.completed' && ++completed === 2 && resolve(drover.stop()));
    });
    await drover.submit({ tasks });
    await Promise.all([closed, until('a post', () => receiver.posts.length)]);
    const posted = receiver.posts.map(({ url, body }) => [
      url.pathname,
      url.searchParams.get('title'),
      body.split('\n')[0],
    ]);
    assert.deepEqual(posted, [['/farm', 'Queue finished', 'In the last 24 hours: 2 done.']]);
  });
});

describe('keeping the real machine awake', () => {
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

  it('lasts while a task runs, and ends with the engine', async () => {
    const drover = await start({ settings: { keepAwake: true } });
    await drover.add(run('sleep 600'));
    await until('the hold', held);
    await drover.stop();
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
