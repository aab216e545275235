import assert from 'node:assert/strict';
import { failureAlert, questionAlert, webhookRequest } from '../../src/core/report/alerts';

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

  it('fits in an ntfy message', () => {
    assert.ok(Buffer.byteLength(failureAlert('t1', 'Long', '语'.repeat(9000)).message) <= 4096);
  });
});
