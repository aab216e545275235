import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { gate, trace, useDrover } from '../support/engine';
import { git } from '../support/scratch';
import { until } from '../support/until';

const asks = (fields) => `echo '${JSON.stringify({ status: 'need_input', ...fields })}'`;
const outcomes = ({ results }) => results.map(({ outcome }) => outcome);

describe('command steps', () => {
  const start = useDrover();

  it('run in order, once each, with every event once', async () => {
    const drover = await start();
    const ran = trace();
    const id = await drover.add({ steps: [{ run: ran.add('one') }, { run: `${ran.add('two')}; echo hi > made.txt` }] });
    const task = await drover.reach(id, 'review');

    assert.deepEqual(ran.lines(), ['one', 'two']);
    assert.equal(git(drover.repo, 'show', `${task.branch}:made.txt`), 'hi');
    assert.deepEqual(
      task.history.map(({ number, outcome }) => [number, outcome]),
      [[1, 'review']],
    );
    await until('the last event', () => drover.eventsOf(id).includes('task.completed'));
    const step = ['step.started', 'step.completed'];
    assert.deepEqual(drover.eventsOf(id), ['task.queued', 'task.started', ...step, ...step, 'task.completed']);
  });

  it('are done, not in review, when they changed nothing', async () => {
    const drover = await start();
    const task = await drover.reach(await drover.add({ steps: [{ run: 'echo all well' }] }), 'done');
    assert.equal(task.summary, 'all well');
  });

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

  it('go on after a failure, which then fails a task with no check', async () => {
    const drover = await start();
    const task = await drover.reach(
      await drover.add({ steps: [{ run: 'echo broke; exit 3' }, { run: 'true' }] }),
      'failed',
    );

    assert.deepEqual(outcomes(task), ['failed', 'completed']);
    assert.deepEqual([task.results[0].exitCode, task.results[0].output], [3, 'broke']);
    assert.ok(task.results[0].durationMs > 0);
    assert.equal(task.reason, 'error');
    assert.match(task.detail, /Step 1 .* exit code 3[^]*broke/);
  });

  it('leave a task with a check to be judged by it', async () => {
    const drover = await start();
    const id = await drover.add({ steps: [{ run: 'false' }, { run: 'touch ok' }], check: 'test -e ok' });
    assert.equal((await drover.reach(id, 'review')).check, 'passed');
  });

  it('skip the rest without continueOnFailure, also after a resume', async () => {
    const drover = await start();
    const asking = `[ -z "$DROVER_ANSWER" ] || exit 1; ${asks({ question: 'Go?' })}`;
    const id = await drover.add({ continueOnFailure: false, check: 'true', steps: [{ run: asking }, { run: 'true' }] });
    await drover.question(id);
    await drover.restart();
    await drover.answer(id, 'yes');

    assert.deepEqual(outcomes(await drover.reach(id, 'failed')), ['failed', 'skipped']);
    await until('the last event', () => drover.eventsOf(id).includes('task.failed'));
    assert.deepEqual(drover.eventsOf(id).slice(-3), ['step.failed', 'step.skipped', 'task.failed']);
  });

  it('can ask twice, and run again with each answer while earlier steps do not', async () => {
    const drover = await start();
    const ran = trace();
    const first = asks({ question: 'Colour?', options: ['red', 'blue'], file: 'README.md', line: 1 });
    const asking = `${ran.add('"asked:$DROVER_ANSWER"')}; case "$DROVER_ANSWER" in '') ${first};; red) ${asks({ question: '' })};; esac`;
    const id = await drover.add({ steps: [{ run: ran.add('before') }, { run: asking }] });

    const waiting = await drover.reach(id, 'waiting');
    assert.deepEqual(outcomes(waiting), ['completed']);
    const question = await drover.answer(id, 'RED');
    assert.deepEqual([question.text, question.options], ['Colour?', ['red', 'blue']]);
    assert.deepEqual(question.location, { file: `${waiting.worktree}/README.md`, line: 1 });
    assert.match((await drover.answer(id, 'a; b')).text, /^echo "asked/);

    const task = await drover.reach(id, 'done');
    assert.deepEqual(ran.lines(), ['before', 'asked:', 'asked:red', 'asked:a; b']);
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
      const id = await drover.add({ questions: { after: '1s', then }, steps: [{ run: asks({ question: 'Go?' }) }] });
      const task = await drover.reach(id, state);
      assert.deepEqual(outcomes(task), [outcome]);
      assert.deepEqual(await drover.api.questions(), []);
    });
  }

  it('lose their question and fail in one change, so that no engine can find the one without the other', async () => {
    const drover = await start();
    const id = await drover.add({
      questions: { after: '1s', then: 'fail' },
      steps: [{ run: asks({ question: 'Go?' }) }],
    });
    const times = {};
    drover.api.subscribe(({ type, at }) => (times[type] = at), 0);
    await drover.reach(id, 'failed');
    await until('the failure to be announced', () => times['task.failed']);
    // The events of one change share its time, and a save lies between two changes.
    assert.equal(times['question.withdrawn'], times['task.failed']);
  });

  it('outlive the engine, and are not run again by the next', async () => {
    const drover = await start();
    const [ran, release] = [trace(), gate()];
    const id = await drover.add({ steps: [{ run: `${ran.add('began')}; ${release.wait}; ${ran.add('ended')}` }] });
    await until('the command', () => ran.lines().length);
    await drover.stop();
    release.open();
    await until('its end', () => ran.lines().length === 2);
    await drover.start();

    assert.deepEqual(outcomes(await drover.reach(id, 'done')), ['completed']);
    assert.deepEqual(ran.lines(), ['began', 'ended']);
  });

  it('are reported as interrupted, not run again, when their keeper is killed', async () => {
    const drover = await start();
    const ran = trace();
    const id = await drover.add({ steps: [{ run: `${ran.add('$PPID')}; sleep 600` }] });
    process.kill(Number(await until('the command', () => ran.lines()[0])), 'SIGKILL');

    assert.match((await drover.reach(id, 'failed')).detail, /was interrupted.*not run again/);
    assert.equal(ran.lines().length, 1);
  });

  it('use the scripts and defaults of the repository as they were when queued', async () => {
    const config = 'defaults: { check: test -e built }\nscripts: { build: touch built, hello: echo hello there }\n';
    const drover = await start({ files: { '.drover/config.yaml': config } });
    const tamper = "echo 'defaults: { check: exit 1 }' > .drover/config.yaml";
    const id = await drover.add({ steps: [{ run: tamper }, { run: { script: 'build' } }] });
    assert.equal((await drover.reach(id, 'review')).check, 'passed');

    const { id: session } = await drover.api.addSession({ task: id, script: 'hello' });
    await until('its output', async () => (await drover.api.output({ session })).text.includes('hello there'));
    await assert.rejects(drover.api.addSession({ task: id, script: 'nope' }), { code: 'script_unknown' });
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

describe('the check', () => {
  const start = useDrover();

  it('fails a task that has no agent to repair it', async () => {
    const drover = await start();
    const task = await drover.reach(
      await drover.add({ steps: [{ run: 'touch a' }], check: 'echo 2 failing; exit 1' }),
      'failed',
    );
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
