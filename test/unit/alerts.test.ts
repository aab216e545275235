import assert from 'node:assert/strict';
import { failureAlert, finishedAlert, questionAlert, webhookRequest } from '../../src/core/report/alerts';

const url = 'https://example.invalid/topic?auth=abc';
const permission = {
  ...{ id: 'q1', task: 't1', title: '修复 <!channel>', text: 'Run a command?' },
  detail: { format: 'command', text: 'rm -r \x1b[8mbuild' },
  parts: [{ text: 'Run a command?', options: [{ label: 'Allow' }, { label: 'Deny' }] }],
};
const message = 'Run a command?\n\nrm -r build\n\n• Allow\n• Deny';

describe('an alert', () => {
  const request = (format) => webhookRequest(questionAlert(permission), url, format);

  it('as JSON names the question to answer', () => {
    const expected = { type: 'needs_you', title: 'Needs you: 修复 <!channel>', message, task: 't1', question: 'q1' };
    assert.deepEqual(JSON.parse(request('json').body), expected);
  });

  it("for ntfy has its title in the address, beside the user's own parameters", () => {
    const { url: address, body } = request('ntfy');
    const parameters = Object.fromEntries(new URL(address).searchParams);
    assert.deepEqual(parameters, {
      auth: 'abc',
      title: 'Needs you: 修复 <!channel>',
      tags: 'question',
      priority: 'high',
    });
    assert.equal(body, message);
  });

  it('for Slack mentions nobody', () => {
    const expected = { text: `Needs you: 修复 &lt;!channel&gt;\n${message}`, mrkdwn: false };
    assert.deepEqual(JSON.parse(request('slack').body), expected);
  });

  it('ends with a pending deadline, however long its question', () => {
    const nowMs = new Date(2030, 2, 4, 21).getTime();
    const deadline = { atMs: nowMs + 3_600_000, then: 'deny' };
    const { message } = questionAlert({ ...permission, text: '语'.repeat(9000), deadline }, nowMs);
    assert.match(message, /语…\n\nIf nobody answers, this is denied in 1h, at 22:00\.$/);
    assert.ok(Buffer.byteLength(message) < 4096);
  });

  it('sums up a night with a line for each task, and each kind of cost', () => {
    const task = (title, state, usage, more) => ({
      title,
      state,
      conflicts: [],
      usage: { inputTokens: 900, outputTokens: 100, ...usage },
      ...more,
    });
    const tasks = [
      task('Sow', 'done', { costUsd: 1.5 }),
      task('Reap', 'review', { costUsd: 0.25, costBasis: 'reported' }, { check: 'passed' }),
      task('Weed', 'failed', { costUsd: 3, costBasis: 'equivalent' }),
      task('Plough', 'waiting'),
    ];
    const lines = 'Needs you: Plough\nChecked and ready: Reap\nFailed: Weed\nDone: Sow';
    assert.equal(
      finishedAlert(tasks).message,
      `In the last 24 hours: 1 to review, 1 done, 1 waiting for you, 1 failed.\n\n${lines}\n\nCost: $1.75 + $3.00 API equivalent + 1k tokens`,
    );
    const { message } = finishedAlert(Array(500).fill(task('语'.repeat(99), 'done', { costUsd: 1 })));
    assert.match(message, /\nand 482 more\n\nCost: \$500\.00$/);
    assert.ok(Buffer.byteLength(message) < 4096);
  });

  it('fits in an ntfy message', () => {
    assert.ok(Buffer.byteLength(failureAlert('t1', 'Long', '语'.repeat(9000)).message) <= 4096);
  });
});
