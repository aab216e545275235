import assert from 'node:assert/strict';
import { HOUR_MS } from '../../src/base/time';
import { turn, useFakeDrover } from '../support/fake-engine';

const write = (path, content = 'text\n') => ({ write: { path, content } });
const prompts = ({ model }) => model.requests.filter(({ results }) => results.length === 0).map(({ prompt }) => prompt);
const wantsFixed = ({ read }) => ({ output: 'not fixed', code: read('fixed') ? 0 : 1 });

describe('a task that has failed', () => {
  const start = useFakeDrover();

  async function failedItsCheck(fields = {}) {
    const script = (request) => turn(write(/Fix it/.test(request.prompt) ? 'fixed' : 'work'), 'Done.')(request);
    const drover = await start({ script, commands: { test: wantsFixed, lenient: {}, missing: { code: 127 } } });
    const id = await drover.add({ prompt: 'The first prompt', check: { run: 'test', repairs: 0 }, ...fields });
    return { drover, id, task: await drover.reach(id, 'failed') };
  }

  it('takes a follow-up in the same conversation, and does not get its first prompt again', async () => {
    const { drover, id } = await failedItsCheck();
    await drover.api.send({ task: id, text: 'Fix it' });
    const { check, history } = await drover.reach(id, 'review');
    assert.deepEqual(drover.model.requests.at(-1).prompts, ['The first prompt', 'Fix it']);
    assert.deepEqual([check, history.map(({ outcome }) => outcome)], ['passed', ['failed', 'review']]);
  });

  it('runs a failed command again after the follow-up, then the steps after it, and no earlier one', async () => {
    const script = (request) => turn(write(/Fix it/.test(request.prompt) ? 'fixed' : 'work'), 'Done.')(request);
    const drover = await start({ script, commands: { first: {}, build: wantsFixed, last: {} } });
    const id = await drover.add({ steps: [{ run: 'first' }, { prompt: 'Work' }, { run: 'build' }, { run: 'last' }] });
    await drover.reach(id, 'failed');
    await drover.api.send({ task: id, text: 'Fix it' });
    await drover.restart();
    const { results } = await drover.reach(id, 'review');
    assert.deepEqual(
      [drover.ran(), prompts(drover).map((text) => text.split('\n').at(-1))],
      [
        ['first', 'build', 'last', 'build', 'last'],
        ['Work', 'Fix it'],
      ],
    );
    assert.deepEqual(
      results.map(({ outcome }) => outcome),
      Array(4).fill('completed'),
    );
  });

  it('has its whole timeout again for a follow-up, which stands in for the prompt that ran out of time', async () => {
    const script = (request) =>
      request.prompt === 'Wrap up' ? turn(write('a'), 'Done.')(request) : new Promise(() => {});
    const drover = await start({ script, commands: { after: {} } });
    const id = await drover.add({ steps: [{ prompt: 'Go on for ever' }, { run: 'after' }], timeout: '10m' });
    assert.equal((await drover.reach(id, 'failed', HOUR_MS)).reason, 'timeout');
    await drover.api.send({ task: id, text: 'Wrap up' });
    await drover.reach(id, 'review');
    assert.deepEqual([prompts(drover), drover.ran()], [['Go on for ever', 'Wrap up'], ['after']]);
  });

  it('starts from its first prompt on Retry, even after a follow-up that was cancelled', async () => {
    const { drover, id } = await failedItsCheck();
    await drover.api.pauseQueue({ paused: true });
    await drover.api.send({ task: id, text: 'Fix it' });
    await drover.api.cancel({ task: id });
    await drover.api.retry({ task: id });
    await drover.api.pauseQueue({ paused: false });
    await drover.reach(id, 'review');
    assert.match(prompts(drover)[1], /earlier attempt[^]*The first prompt$/);
  });

  it('reaches review when its check passes on the files that the user mended, with no turn and no slot', async () => {
    const { drover, id, task } = await failedItsCheck();
    await drover.stop();
    await drover.start({ dispatch: false });
    await drover.api.check({ task: id });
    assert.match((await drover.reach(id, 'failed')).detail, /The check failed: test\n\nnot fixed/);

    await drover.files.write(`${task.worktree}/fixed`, 'by hand');
    await drover.api.check({ task: id });
    const { check, branch, attempts } = await drover.reach(id, 'review');
    assert.deepEqual([check, attempts, prompts(drover).length], ['passed', 1, 1]);
    assert.equal(drover.committed(branch).fixed, 'by hand');
  });

  it('keeps a changed check, and fails on one that cannot run', async () => {
    const { drover, id } = await failedItsCheck();
    await drover.api.check({ task: id, command: 'missing' });
    assert.equal((await drover.reach(id, 'failed')).reason, 'check');
    await drover.api.check({ task: id, command: 'lenient' });
    const { check, spec } = await drover.reach(id, 'review');
    assert.deepEqual([check, spec.check], ['passed', { command: 'lenient', repairs: 0 }]);
  });

  it('is flagged when it passes its check with a step that failed, which does not fail its next follow-up', async () => {
    const drover = await start({ commands: { build: { writes: { a: 'a' }, code: 2 }, test: {} } });
    const id = await drover.add({ steps: [{ run: 'build' }] });
    await drover.reach(id, 'failed');
    await assert.rejects(drover.api.check({ task: id }), /has no check, so give a command/);
    await drover.api.check({ task: id, command: 'test' });
    assert.deepEqual((await drover.reach(id, 'review')).caveats, ['Its step "build" failed, and was not run again.']);
    await drover.api.send({ task: id, text: 'Look at it' });
    assert.equal((await drover.reach(id, 'review')).caveats, undefined);
  });
});

describe('a new check of a task in review', () => {
  const start = useFakeDrover();

  it('can be cancelled, which leaves the task in review and able to take a follow-up', async () => {
    const drover = await start({
      script: turn(write('a'), 'Done.'),
      commands: { test: {}, slow: { takesMs: HOUR_MS } },
    });
    const id = await drover.add({ prompt: 'Work', check: 'test' });
    await drover.reach(id, 'review');
    await drover.api.check({ task: id, command: 'slow' });
    await drover.pass(1000);
    await assert.rejects(drover.api.send({ task: id, text: 'Too soon' }), /Wait for its check/);
    const { state, check } = await drover.api.cancel({ task: id });
    assert.deepEqual([state, check], ['review', undefined]);
    await drover.api.send({ task: id, text: 'More' });
    assert.equal((await drover.reach(id, 'review', 2 * HOUR_MS)).check, 'passed');
    assert.deepEqual(prompts(drover), ['Work', 'More']);
  });

  it('runs although it has passed, and on a failure leaves the task in review, unrepaired and not retried', async () => {
    let code = 0;
    const drover = await start({ script: turn(write('a'), 'Done.'), commands: { test: () => ({ code }) } });
    const id = await drover.add({ prompt: 'Work', check: 'test', retry: 3 });
    await drover.reach(id, 'review');
    code = 1;
    await drover.api.check({ task: id });
    const { check, attempts } = await drover.reach(id, 'review');
    assert.deepEqual([check, attempts, drover.ran(), prompts(drover)], ['failed', 1, ['test', 'test'], ['Work']]);
    assert.equal((await drover.api.report()).tasks[0].outcome, 'flagged');
  });
});
