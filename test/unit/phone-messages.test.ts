import assert from 'node:assert/strict';
import { commandAsk, dialogAsk, permissionAsk, planAsk, questionAsk, singleChoice } from '../../src/agents/asks';
import { withChoices } from '../../src/core/question/answers';
import { deadlineText } from '../../src/core/question/deadline-text';
import { phoneMessages } from '../../src/core/question/phone-messages';
import { randomId } from '../../src/engine/state/ids';

const messagesOf = (ask, terms = {}) =>
  phoneMessages(withChoices(ask, { reach: 'this', prefixes: ['npm'] }), 'Plant', {
    ...{ answers: 'all', hasButtons: true, problems: [], random: randomId },
    ...terms,
  });
const labelsOf = (...given) => messagesOf(...given).flatMap(({ buttons }) => buttons.map(({ label }) => label));
const options = (...labels) => labels.map((label) => ({ label }));

describe("a question's messages for a phone", () => {
  it('offer Allow, and nothing standing, with the whole of a command', () => {
    const command = `npm test\n${'语'.repeat(490)}`;
    const [message, ...others] = messagesOf(commandAsk('Run?', command));
    assert.ok(message.text.includes(command));
    assert.deepEqual([message.buttons.map(({ label }) => label), others], [['Allow', 'Deny'], []]);
  });

  const unseen = {
    'a long command': commandAsk('Run?', `echo ${'a'.repeat(500)}`),
    'a command of many lines': commandAsk('Run?', `ls${'\n'.repeat(8)}pwd`),
    'a command known in part': commandAsk('Run?', 'npm te', false),
    'a command with an escape sequence': commandAsk('Run?', 'ls \x1b]0;pwd\x07'),
    'a command with reordered text': commandAsk('Run?', 'ls \u202e txt.a'),
    'an edit': permissionAsk('Change a?', { tool: { name: 'edit', subject: 'a' } }),
  };
  for (const [what, ask] of Object.entries(unseen)) {
    it(`offer only Deny for ${what}`, () => assert.deepEqual(labelsOf(ask), ['Deny']));
  }

  it('take no answer to a dialog, nor to a permission or a plan without `all`', () => {
    const cases = [
      [dialogAsk('Trust this folder?', options('Yes', 'No')), 'all'],
      [dialogAsk('Press a key'), 'all'],
      [commandAsk('Run?', 'ls'), 'questions'],
      [planAsk({ format: 'markdown', text: 'Dig' }), 'questions'],
      [questionAsk([singleChoice('Which?', options('Oak')), singleChoice('Why?')]), 'questions'],
    ];
    for (const [ask, answers] of cases) {
      const [{ text, buttons, code }, ...others] = messagesOf(ask, { answers });
      assert.deepEqual([buttons, code, others], [[], undefined, []]);
      assert.match(text, /Answer this in Drover\.$/);
    }
  });

  it('still list the choices where only a written reply can work', () => {
    const [message] = messagesOf(questionAsk([singleChoice('Which?', options('Oak', 'Elm'))]), { hasButtons: false });
    assert.equal(
      message.text,
      `Which?\n\n• Oak\n• Elm\n\nTo write an answer, send to this topic: ${message.code} your answer`,
    );
    assert.deepEqual(message.buttons, []);
  });

  it('carry a long plan whole, with the buttons last, and say when one is cut', () => {
    const plan = (length) => planAsk({ format: 'markdown', text: '🌳'.repeat(length) });
    const [whole, cut] = [messagesOf(plan(2000)), messagesOf(plan(90_000))];
    assert.equal(
      whole
        .map(({ text }) => text)
        .join('')
        .match(/🌳/gu).length,
      2000,
    );
    assert.deepEqual(
      whole.map(({ buttons }) => buttons.length),
      [0, 0, 2],
    );
    assert.match(cut.at(-1).text, /This is cut short/);
    assert.equal(cut.length, 5);
    for (const { text } of [...whole, ...cut]) assert.ok(Buffer.byteLength(text) <= 3000 && text.isWellFormed());
  });

  it('say how many choices are left out of a very long list', () => {
    const ask = questionAsk([singleChoice('Which?', options(...Array.from({ length: 30 }, (_, at) => `${at}`)))]);
    assert.equal(labelsOf(ask).length, 24);
    assert.match(messagesOf(ask)[0].text, /Drover has 6 more choices/);
  });
});

describe('a deadline in words', () => {
  it('has seconds only in its last minute', () => {
    const texts = [1_510_000, 45_000, -5].map((atMs) => deadlineText({ atMs, then: 'fail' }, 0));
    assert.deepEqual(texts, ['the task fails in 25m', 'the task fails in 45s', 'the task fails now']);
  });
});
