import assert from 'node:assert/strict';
import { requestText, wordsOfRequest } from '../../src/core/review/comments';
import {
  ASK_FOR_MESSAGE,
  commitMessageGuidance,
  describe as describeChange,
  takeCommitMessage,
  withEntry,
} from '../../src/core/review/description';
import { hasNewMarkers } from '../../src/core/review/markers';

describe('conflict markers', () => {
  for (const [what, lines, before, expected] of [
    ['a whole conflict', ['<<<<<<< HEAD', '>>>>>>> main'], [], true],
    ['half of one', ['>>>>>>> main'], [], true],
    ['a longer pair', ['<<<<<<<<<<<< HEAD', '>>>>>>>>>>>> main'], [], true],
    ['a line drawn with them', ['<<<<<<<<<<<<<<<<<<<<', '>>>>>>>>>>>>>>>>>>>>', '>>>>>>>>>> Section'], [], false],
    [
      "the base's own, with other line ends",
      ['<<<<<<< ours\r', '>>>>>>> theirs\r'],
      ['<<<<<<< ours', '>>>>>>> theirs'],
      false,
    ],
    ["a second copy of the base's own", ['<<<<<<< HEAD', '<<<<<<< HEAD'], ['<<<<<<< HEAD'], true],
  ])
    it(`${expected ? 'are' : 'are not'} new in ${what}`, () => assert.equal(hasNewMarkers(lines, before), expected));
});

describe('describing a change', () => {
  const first = { checkpoint: 1, tree: 'a', account: 'Added it.' };
  const followUp = (checkpoint, tree, line, more = {}) => ({ checkpoint, tree, line, account: 'Done.', ...more });
  const body = (...entries) => describeChange(entries).body;

  it('leaves out a turn that a restore or a later turn has undone, and takes it in again when that is undone', () => {
    const history = [first, followUp(2, 'b', 'Use tabs')];
    const back = { checkpoint: 3, tree: 'merged', restored: 1 };
    assert.equal(body(...history, back), 'Added it.');
    assert.equal(body(...history, followUp(3, 'a', 'Undo that')), 'Added it.');
    assert.equal(
      body(...history, back, { checkpoint: 4, tree: 'b', restored: 2 }),
      'Added it.\n\nLater changes:\n- Use tabs',
    );
  });

  it('starts again from the next account once all the work has been undone', () => {
    assert.equal(body(first, { checkpoint: 2, tree: 'base', restored: 0 }, followUp(3, 'c', 'Another way')), 'Done.');
  });

  it("prefers the agent's latest commit message, and lists only what came after it", () => {
    const written = followUp(2, 'b', 'Use tabs', { commitMessage: 'Add it\n\nWith tabs.' });
    assert.deepEqual(describeChange([first, written, followUp(3, 'c', 'Rename it')]), {
      subject: 'Add it',
      body: 'With tabs.\n\nLater changes:\n- Rename it',
    });
  });

  it('keeps the first account of a job of any length', () => {
    const history = Array.from({ length: 500 }, (_, index) => followUp(index + 2, `t${index}`, `Part ${index}`)).reduce(
      withEntry,
      [first],
    );
    assert.equal(history.length, 40);
    assert.match(body(...history), /^Added it\.[^]*- Part 499$/);
  });

  it("lists a review by the user's own words", () => {
    const comment = { line: 3, endLine: 3, side: 'new', quote: 'a == b', text: 'Use ===' };
    assert.equal(wordsOfRequest(requestText('Add a test', [comment], () => 'a.js')), 'Add a test; Use ===');
  });

  for (const [where, message, rest] of [
    ['first', '<commit-message>\nAdd it\n</commit-message>\n\nDone.', 'Done.'],
    ['in a fence', 'Done.\n```xml\n<commit-message>Add it</commit-message>\n```\nCOMPLETE', 'Done.\n\nCOMPLETE'],
    ['alone', '<commit-message>Add it</commit-message>', 'Add it'],
  ])
    it(`takes a commit message that stands ${where}`, () =>
      assert.deepEqual(takeCommitMessage(message), { rest, commitMessage: 'Add it' }));

  it('takes a bare subject from an agent that was asked only for that', () => {
    const taken = (reply, prompt = ASK_FOR_MESSAGE) => takeCommitMessage(reply, prompt).commitMessage;
    assert.equal(taken('`feat: add the thing`\n'), 'feat: add the thing');
    const others = [taken('Done'), taken('I have done that.'), taken('feat: add the thing', 'Add it')];
    assert.deepEqual(others, [undefined, undefined, undefined]);
  });

  it('takes none from a screen that only echoes the guidance', () => {
    const echo = commitMessageGuidance(['Start']);
    assert.deepEqual(takeCommitMessage(echo), { rest: echo });
  });
});
