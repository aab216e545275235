import assert from 'node:assert/strict';
import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { codeBlock, fileNameOf, inertLine, inertMarkdown } from '../../../src/editor/inert-text';
import { blankSheet, isComplete, withOption, withText } from '../../../src/editor/questions/answer-sheet';
import { commentsOf, documentOf, needsDocument } from '../../../src/editor/questions/wording';

const markdown = new MarkdownIt({ html: true });
const part = (text, labels, fields = {}) => ({
  text,
  options: labels.map((label) => ({ label })),
  multiple: false,
  freeText: true,
  ...fields,
});

const pieces = [
  '[x](command:evil)',
  '![](http://127.0.0.1/x)',
  '<b>',
  '```',
  '`',
  '\n',
  '\n\n',
  '    ',
  '# ',
  '$(bug)',
  '\\',
  ']',
  '(',
  '\x1b[31m',
  '&lt;',
  '**',
  'a',
];
const hostile = fc
  .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 10 })
  .map((parts) => `x${parts.join('')}x`);
const always = (check) => fc.assert(fc.property(hostile, check), { seed: 7, numRuns: 300 });

describe('hostile text', () => {
  it('renders in Markdown as nothing but text', () => {
    always((text) => assert.doesNotMatch(markdown.render(inertMarkdown(text)), /<(?!\/?p>|br>)|\$\(/));
  });

  it('cannot close its code block', () => {
    always((text) =>
      assert.deepEqual(
        markdown.parse(codeBlock(text), {}).map(({ type }) => type),
        ['fence'],
      ),
    );
  });

  it('makes no link or icon in a notification, and no path in a file name', () => {
    always((text) => assert.doesNotMatch(inertLine(text), /\]\(|\$\(|\p{Cc}/u));
    assert.equal(fileNameOf('../..\\a: b'), 'a b');
  });

  it("adds no link to a question's thread", () => {
    always((text) => {
      const parts = [{ ...part(text, []), options: [{ label: text, description: text }] }];
      const question = {
        id: 'q',
        kind: 'permission',
        title: text,
        text,
        parts,
        detail: { format: 'command', text: text.slice(0, 12) },
      };
      const html = commentsOf(question, blankSheet(parts), false)
        .map((body) => markdown.render(body))
        .join('');
      const links = [...html.matchAll(/<(?:a href|img src)="([^"]*)"/g)].map(([, href]) => decodeURIComponent(href));
      assert.deepEqual(links, ['command:drover.chooseOption?["q",{"part":0,"option":0}]']);
    });
  });
});

describe('an answer put together in a thread', () => {
  const parts = [part('Which?', ['A', 'B']), part('And which?', ['X', 'Y', 'Z'], { multiple: true })];

  it('replaces a single choice and toggles a multiple one', () => {
    const clicks = [
      [0, 0],
      [0, 1],
      [1, 0],
      [1, 2],
      [1, 0],
    ];
    const sheet = clicks.reduce((sheet, [index, option]) => withOption(sheet, parts, index, option), blankSheet(parts));
    assert.deepEqual(sheet, [{ labels: ['B'] }, { labels: ['Z'] }]);
  });

  it('gives a reply to the first part that is still open', () => {
    const first = withText(blankSheet(parts), parts, 'neither');
    assert.equal(isComplete(first), false);
    const both = withText(withOption(first, parts, 1, 1), parts, 'and W');
    assert.deepEqual(both, [
      { labels: [], text: 'neither' },
      { labels: ['Y'], text: 'and W' },
    ]);
    assert.equal(isComplete(both), true);
  });
});

describe("a question's document", () => {
  it('holds all of a command too long for a comment', () => {
    const text = `${'echo safe\n'.repeat(40)}echo last`;
    const question = { kind: 'permission', title: 'Tidy', text: 'Run this?', detail: { format: 'command', text } };
    assert.equal(needsDocument(question), true);
    assert.ok(documentOf(question).includes(text));
  });
});
