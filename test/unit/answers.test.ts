import assert from 'node:assert/strict';
import { effectOf, readChoices, withChoices } from '../../src/core/question/answers';

const permission = withChoices(
  { kind: 'permission', text: 'Run it?', tool: { name: 'shell', subject: 'ls' } },
  { reach: '', prefixes: [] },
);
const plan = withChoices({ kind: 'plan', text: 'Go on?' });
const did = (question, answer) => effectOf(question, readChoices(question, answer)[0]).did;

describe('a typed answer', () => {
  const nearMisses = [
    [
      permission,
      'Allow',
      ['Alow', 'allwo', 'Allow.', 'a', 'allow once', 'yes please', 'Yes!', 'approved', 'sure', '1'],
    ],
    [permission, 'Allow for this task', ['allow task', 'Allow for task', 'allow-for-this-task', 'Allow for', '2']],
    [
      permission,
      'Always allow in this repository',
      [
        'Always allow',
        'always',
        'Always allow in this repository, but take care',
        'allow always',
        'Always allow in repo',
      ],
    ],
    [permission, 'Deny', ['Denny', 'den', '4']],
    [plan, 'Approve', ['Aprove', 'approved', 'Approve the plan', 'go ahead', 'LGTM']],
    [plan, 'Reject', ['Rejct', 'rejected']],
  ];
  for (const [question, meant, texts] of nearMisses)
    it(`is turned down when it nearly spells "${meant}"`, () => {
      for (const text of texts)
        assert.throws(() => readChoices(question, text), { code: 'invalid_answer', data: { meant } }, text);
    });

  it('refuses with a reason when it has any word of its own', () => {
    const reasons = [
      ...[
        'Too vague',
        'Slow',
        'Improve',
        'Later',
        'No!',
        'no thanks',
        'not now',
        'Deny it',
        'no, ok?',
        '不行',
        '42',
        '?',
      ],
      ...['Never allow in this repository', "Don't allow", 'Allow more time for tests', 'yes, but only later'],
      ...['Deny, because it deletes files', 'Use yarn', 'Always run the tests first', 'Add a test', 'Plan a test'],
    ];
    for (const question of [permission, plan])
      for (const text of reasons) assert.equal(did(question, text), `refused, with your reason "${text}"`);
  });

  it('chooses by a whole label, or a plain yes or no', () => {
    assert.deepEqual(
      ['n', ' Y ', 'allow for this task', 'Always allow in this repository'].map((text) => did(permission, text)),
      ['refused', 'allowed once', 'allowed for this task', 'allowed always in this repository'],
    );
    assert.deepEqual([did(plan, 'yes'), did(plan, 'reject')], ['approved the plan', 'refused']);
  });

  it('is sent as it is when it is marked as text, or answers an ordinary question', () => {
    assert.equal(did(permission, [{ labels: [], text: 'Allow' }]), 'refused, with your reason "Allow"');
    const region = { kind: 'question', parts: [{ text: 'Where?', options: [{ label: 'eu-north' }], freeText: true }] };
    assert.deepEqual(
      ['no', 'eu-nort', '1', 'EU-north'].map((text) => did(region, text)),
      ['sent "no"', 'sent "eu-nort"', 'sent "1"', 'chose "eu-north"'],
    );
  });
});
