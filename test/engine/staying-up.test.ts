import assert from 'node:assert/strict';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { statusText } from '../../src/cli/wording';
import { reportMarkdown } from '../../src/core/report/markdown';
import { describeAt } from '../../src/editor/tree/wording';
import { asking, turn, useFakeDrover } from '../support/fake-engine';

describe('a queue that is left alone', () => {
  const start = useFakeDrover();

  it('keeps the machine awake for a task that is due tonight, and not for one that is days off', async () => {
    const drover = await start();
    const schedule = new Date(drover.now() + 48 * HOUR_MS).toISOString();
    const id = await drover.add({ steps: [{ run: 'true' }], schedule });
    await drover.pass(20 * HOUR_MS);
    assert.equal(drover.system.awake, 0);
    await drover.pass(20 * HOUR_MS);
    assert.equal(drover.system.awake, 1);
    await drover.pass(9 * HOUR_MS);
    assert.deepEqual([(await drover.get(id)).state, drover.system.awake], ['done', 0]);
  });

  it('keeps it awake through a night in which a phone could answer', async () => {
    const settings = { webhookUrl: 'https://ntfy.test/night', webhookFormat: 'ntfy', webhookAnswers: 'questions' };
    const drover = await start({ settings, commands: { deploy: asking({ question: 'Where?', options: ['Here'] }) } });
    await drover.reach(await drover.add({ steps: [{ run: 'deploy' }] }), 'waiting');
    await drover.pass(10 * HOUR_MS);
    assert.equal(drover.system.awake, 1);
    await drover.pass(5 * HOUR_MS);
    assert.equal(drover.system.awake, 0);
  });

  it("says, when queued and when it waits, that `then: decide` cannot answer a command's question", async () => {
    const drover = await start({ commands: { deploy: asking({ question: 'Where?' }) } });
    const value = { steps: [{ run: 'deploy' }], questions: { after: '1m', then: 'decide' } };
    const [{ id }] = await drover.api.submit({ folder: drover.repo, source: { value }, draft: true });
    const draft = await drover.get(id);
    assert.deepEqual(draft.mayWait, [
      '"then: decide" needs an agent, so a question from a run or mcp step will wait for you.',
    ]);
    assert.match(describeAt(draft, drover.now()), /may wait for you/);

    await drover.api.enqueue({ task: id });
    const waiting = await drover.reach(id, 'waiting');
    assert.match(describeAt(waiting, drover.now()), /its deadline does not apply/);
    assert.match(statusText(waiting), /"then: decide" does not apply/);
  });

  it('gives that warning in the answer to the call that queues it, though the task starts at once', async () => {
    const drover = await start();
    const value = { steps: [{ run: 'true' }], questions: { after: '1m', then: 'decide' } };
    const [task] = await drover.api.submit({ folder: drover.repo, source: { value } });
    assert.equal(task.mayWait.length, 1);
  });

  it('shows a pending deadline in the row and in the report', async () => {
    const drover = await start({ script: turn({ ask: [{ question: 'Which?', options: ['A', 'B'] }] }, 'Done.') });
    const id = await drover.add({ prompt: 'Paint it', questions: { after: '30m', then: 'decide' } });
    await drover.reach(id, 'waiting');
    await drover.pass(5 * MINUTE_MS);
    assert.match(describeAt(await drover.get(id), drover.now()), /the agent decides for itself in 25m/);
    assert.match(reportMarkdown(await drover.api.report({})), /Unanswered, the agent decides for itself in 25m\./);
  });

  it('fails a task whose check is cut off every time', async () => {
    const drover = await start({ commands: { suite: { takesMs: HOUR_MS } } });
    const id = await drover.add({ steps: [{ run: 'touch a' }], check: 'suite' });
    for (let runs = 1; runs <= 10; runs++) {
      await drover.until('the check', () => drover.ran().length === runs + 1);
      drover.processes().at(-1).killKeeper();
    }
    assert.match((await drover.reach(id, 'failed')).detail, /10 times in a row: suite/);
  });
});
