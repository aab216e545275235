import assert from 'node:assert/strict';
import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { codeBlock, fileNameOf, inertLine, inertMarkdown, inertSource } from '../../../src/editor/inert-text';
import { blankSheet, isComplete, withOption, withText } from '../../../src/core/question/answer-sheet';
import { lineChangedBy, likelyLocations } from '../../../src/editor/questions/location';
import { commandLine, commentsOf, documentOf, needsDocument } from '../../../src/editor/questions/wording';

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
    always((text) => assert.doesNotMatch(markdown.render(inertMarkdown(text)), /<(?!\/?p>|br>)/));
  });

  it('makes no link in a read-only document', () => {
    const links = '[a](command:b) <command:b> [c]\n\n[c]: COMMAND:b\n\n<a href="vscode:b">d</a>';
    assert.doesNotMatch(markdown.render(inertSource(links)), /href="(command|vscode):/i);
    assert.equal(inertSource(links).replaceAll('\u2060', ''), links);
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
        detail: { format: 'command', text: text.repeat(3) },
      };
      const html = commentsOf(question, blankSheet(parts), false)
        .map((body) => markdown.render(body))
        .join('');
      const links = [...html.matchAll(/<(?:a href|img src)="([^"]*)"/g)].map(([, href]) => decodeURIComponent(href));
      assert.deepEqual(
        links.filter((href) => !href.endsWith('"open"]')),
        ['command:drover.chooseOption?["q",{"part":0,"option":0}]'],
      );
    });
  });
});

describe('a question about a screen', () => {
  it('shows the screen as it is drawn, and links to its terminal', () => {
    const parts = [part('Wait?', ['Yes'])];
    const detail = { format: 'text', text: 'Sign in\n   > now' };
    const question = { id: 'q', kind: 'question', text: 'Wait?', detail, parts, terminal: 's' };
    const html = markdown.render(commentsOf(question, blankSheet(parts), false).join('\n\n'));
    assert.match(html, /<pre>.*Sign in\n {3}&gt; now/);
    assert.match(html, /%22terminal%22[^>]*>Open in Terminal/);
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

describe('where a question sits', () => {
  const places = (text, location?) =>
    likelyLocations({ kind: 'question', text, location }, '/tree').map(({ file, line }) => [file, line]);

  it('is the file and line that it names, before the file last edited', () => {
    assert.deepEqual(places('Keep a.md, or change `src/b.ts`, line 12?', { file: '/tree/last.ts' }), [
      ['/tree/src/b.ts', 12],
      ['/tree/a.md', undefined],
      ['/tree/last.ts', undefined],
    ]);
    assert.deepEqual(places('Is this right (src/é.ts:3)?'), [['/tree/src/é.ts', 3]]);
  });

  it('is never a file outside the worktree that the text names', () => {
    assert.deepEqual(places('See ../other/notes.txt and /elsewhere/notes.txt:1'), []);
  });

  it('is the line that a proposed edit changes', () => {
    const file = 'same\r\nfirst\r\nsame\r\nconst rate = 1;\r\n';
    assert.equal(lineChangedBy('--- a\n+++ a\n@@\n-rate = 1\n+rate = 2', file), 4);
    assert.equal(lineChangedBy('@@ -2,2 +2,1 @@\n first\n-same', file), 3);
    assert.equal(lineChangedBy('+all new', file), undefined);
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

describe('a command in the picker', () => {
  it('shows its line breaks, without which a second command would read as an argument of the first', () => {
    assert.equal(commandLine('echo tidy\r\nrm -r src\n'), 'echo tidy ⏎ rm -r src');
  });

  it('says first that it is cut, if it is', () => {
    assert.match(commandLine(`echo ${'a'.repeat(2000)}; rm -r src`), /^Too long to show whole.* echo a+…$/);
  });
});
