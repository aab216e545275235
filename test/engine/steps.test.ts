import assert from 'node:assert/strict';
import { HOUR_MS } from '../../src/base/time';
import { asking, useFakeDrover } from '../support/fake-engine';

const asks = (fields) => `echo ${JSON.stringify({ status: 'need_input', ...fields })}`;
const outcomes = ({ results }) => results.map(({ outcome }) => outcome);

describe('command steps', () => {
  const start = useFakeDrover();
  const hasFile =
    (path) =>
    ({ read }) => ({ code: read(path) === undefined ? 1 : 0 });

  it('run in order, once each, with every event once', async () => {
    const drover = await start({ commands: { make: { writes: { 'made.txt': 'hi' } } } });
    const id = await drover.add({ steps: [{ run: 'echo one' }, { run: 'make' }] });
    const task = await drover.reach(id, 'review');

    assert.deepEqual(drover.ran(), ['echo one', 'make']);
    assert.equal(drover.committed(task.branch)['made.txt'], 'hi');
    assert.deepEqual(
      task.history.map(({ number, outcome }) => [number, outcome]),
      [[1, 'review']],
    );
    await drover.until('the last event', () => drover.eventsOf(id).includes('task.completed'));
    const step = ['step.started', 'step.completed'];
    assert.deepEqual(drover.eventsOf(id), ['task.queued', 'task.started', ...step, ...step, 'task.completed']);
  });

  it('are done, not in review, when they changed nothing', async () => {
    const drover = await start();
    const task = await drover.reach(await drover.add({ steps: [{ run: 'echo all well' }] }), 'done');
    assert.equal(task.summary, 'all well');
  });

  it('go on after a failure, which then fails a task with no check', async () => {
    const drover = await start({ commands: { break: { output: 'broke', code: 3 } } });
    const task = await drover.reach(await drover.add({ steps: [{ run: 'break' }, { run: 'true' }] }), 'failed');

    assert.deepEqual(outcomes(task), ['failed', 'completed']);
    assert.deepEqual([task.results[0].exitCode, task.results[0].output], [3, 'broke']);
    assert.equal(task.results[0].durationMs, 1000);
    assert.equal(task.reason, 'error');
    assert.match(task.detail, /Step 1 .* exit code 3[^]*broke/);
  });

  it('leave a task with a check to be judged by it', async () => {
    const drover = await start({ commands: { test: hasFile('ok') } });
    const id = await drover.add({ steps: [{ run: 'false' }, { run: 'touch ok' }], check: 'test' });
    assert.equal((await drover.reach(id, 'review')).check, 'passed');
  });

  it('skip the rest without continueOnFailure, also after a resume', async () => {
    const drover = await start({ commands: { ask: asking({ question: 'Go?' }, { code: 1 }) } });
    const id = await drover.add({ continueOnFailure: false, check: 'true', steps: [{ run: 'ask' }, { run: 'true' }] });
    await drover.question(id);
    await drover.restart({ commands: { ask: asking({ question: 'Go?' }, { code: 1 }) } });
    await drover.answer(id, 'yes');

    assert.deepEqual(outcomes(await drover.reach(id, 'failed')), ['failed', 'skipped']);
    await drover.until('the last event', () => drover.eventsOf(id).includes('task.failed'));
    assert.deepEqual(drover.eventsOf(id).slice(-3), ['step.failed', 'step.skipped', 'task.failed']);
  });

  it('can ask twice, and run again with each answer while earlier steps do not', async () => {
    const first = { question: 'Colour?', options: ['red', 'blue'], file: 'README.md', line: 1 };
    const answers = [];
    function paint({ env }) {
      const request = [first, { question: '' }][answers.push(env.DROVER_ANSWER) - 1];
      return request ? { output: JSON.stringify({ status: 'need_input', ...request }) } : {};
    }
    const drover = await start({ commands: { paint } });
    const id = await drover.add({ steps: [{ run: 'echo before' }, { run: 'paint' }] });

    const waiting = await drover.reach(id, 'waiting');
    assert.deepEqual(outcomes(waiting), ['completed']);
    const question = await drover.answer(id, 'RED');
    assert.deepEqual([question.text, question.options], ['Colour?', ['red', 'blue']]);
    assert.deepEqual(question.location, { file: `${waiting.worktree}/README.md`, line: 1 });
    assert.equal((await drover.answer(id, 'a; b')).text, 'paint');

    const task = await drover.reach(id, 'done');
    assert.deepEqual(drover.ran(), ['echo before', 'paint', 'paint', 'paint']);
    assert.deepEqual(answers, [undefined, 'red', 'a; b']);
    assert.deepEqual([outcomes(task), task.attempts, task.step], [['completed', 'completed'], 1, undefined]);
  });

  it('can be skipped while they ask', async () => {
    const drover = await start();
    const id = await drover.add({ steps: [{ run: asks({ question: 'Go?' }) }, { run: 'true' }] });
    await drover.reach(id, 'waiting');
    await drover.api.skipStep({ task: id });
    assert.deepEqual(outcomes(await drover.reach(id, 'done')), ['skipped', 'completed']);
  });

  for (const [then, state, outcome] of [
    ['skip', 'done', 'skipped'],
    ['deny', 'failed', 'failed'],
    ['fail', 'failed', 'failed'],
  ]) {
    it(`follow "then: ${then}" when nobody answers`, async () => {
      const drover = await start();
      const id = await drover.add({ questions: { after: '1h', then }, steps: [{ run: asks({ question: 'Go?' }) }] });
      const task = await drover.reach(id, state);
      assert.deepEqual(outcomes(task), [outcome]);
      assert.deepEqual(await drover.api.questions(), []);
    });
  }

  it('lose their question and fail in one change, so that no engine can find the one without the other', async () => {
    const drover = await start();
    const { store } = drover.ports;
    const [write, changes] = [store.write, []];
    store.write = (writes) => (changes.push(writes.events?.map(({ type }) => type)), write(writes));
    const id = await drover.add({
      questions: { after: '1h', then: 'fail' },
      steps: [{ run: asks({ question: 'Go?' }) }],
    });
    await drover.reach(id, 'failed');
    assert.ok(changes.find((types) => types?.includes('task.failed')).includes('question.withdrawn'));
  });

  it('outlive the engine, and are not run again by the next', async () => {
    const drover = await start();
    const id = await drover.add({ steps: [{ run: 'sleep 600' }] });
    const command = await drover.until('the command', () => drover.processes()[0]);
    await drover.stop();
    await drover.pass(HOUR_MS);
    assert.deepEqual(command.exit, { cause: 'exited', code: 0 });
    await drover.start();

    assert.deepEqual(outcomes(await drover.reach(id, 'done')), ['completed']);
    assert.deepEqual(drover.ran(), ['sleep 600']);
  });

  it('are reported as interrupted, not run again, when their keeper is killed', async () => {
    const drover = await start();
    const id = await drover.add({ steps: [{ run: 'sleep 600' }] });
    (await drover.until('the command', () => drover.processes()[0])).killKeeper();

    assert.match((await drover.reach(id, 'failed')).detail, /was interrupted.*not run again/);
    assert.equal(drover.ran().length, 1);
  });

  it('use the scripts and defaults of the repository as they were when queued', async () => {
    const config = 'defaults: { check: test }\nscripts: { build: touch built, hello: echo hello there }\n';
    const tamper = { writes: { '.drover/config.yaml': 'defaults: { check: exit 1 }' } };
    const drover = await start({
      files: { '.drover/config.yaml': config },
      commands: { tamper, test: hasFile('built') },
    });
    const id = await drover.add({ steps: [{ run: 'tamper' }, { run: { script: 'build' } }] });
    assert.equal((await drover.reach(id, 'review')).check, 'passed');

    const { id: session } = await drover.api.addSession({ task: id, script: 'hello' });
    await drover.until('its output', async () => (await drover.api.output({ session })).text.includes('hello there'));
    await assert.rejects(drover.api.addSession({ task: id, script: 'nope' }), { code: 'script_unknown' });
  });
});

describe('the check', () => {
  const start = useFakeDrover();

  it('fails a task that has no agent to repair it', async () => {
    const drover = await start({ commands: { test: { output: '2 failing', code: 1 } } });
    const task = await drover.reach(await drover.add({ steps: [{ run: 'touch a' }], check: 'test' }), 'failed');
    assert.deepEqual([task.reason, task.check, drover.model.requests.length], ['check', 'failed', 0]);
    assert.match(task.detail, /2 failing/);
  });

  it('goes to the user when it cannot run', async () => {
    const drover = await start();
    const id = await drover.add({ steps: [{ run: 'touch a' }], check: 'no-such-program' });
    assert.match((await drover.answer(id, 'Run it again')).detail.text, /not found/);
    await drover.answer(id, 'Finish without the check');
    assert.equal((await drover.reach(id, 'review')).check, undefined);
  });
});
