import assert from 'node:assert/strict';
import { pathsIn } from '../../src/webview/messages/paths';
import { useOf } from '../../src/webview/task/terminal/keys';

describe("a key in the panel's terminal", () => {
  const cases = [
    ...['Escape', 'Enter', 'Shift+Tab', 'Ctrl+c', 'Ctrl+o', 'Ctrl+r', 'Alt+b', 'ArrowUp'].map((key) => [
      key,
      'session',
    ]),
    // AltGr reads as Ctrl+Alt on Windows.
    ['Ctrl+Alt+@', 'session'],
    ['Shift+Enter', 'newline'],
    ['Ctrl+c', 'copy', { selection: true }],
    ['Ctrl+c', 'session', { selection: true, mac: true }],
    ['Meta+c', 'copy', { selection: true, mac: true }],
    ['Ctrl+v', 'paste'],
    ['Ctrl+f', 'find'],
    ['Ctrl+f', 'session', { mac: true }],
    ['F6', 'leave'],
    ...['F1', 'Ctrl+Shift+P', 'Ctrl+p', 'Ctrl+Alt+j', 'Ctrl+PageDown'].map((key) => [key, 'editor']),
  ];
  for (const [keys, use, context] of cases) {
    it(`${keys}${context ? ` with ${Object.keys(context).join(' and ')}` : ''} is for: ${use}`, () => {
      const parts = keys.split('+');
      const held = Object.fromEntries(parts.slice(0, -1).map((name) => [`${name.toLowerCase()}Key`, true]));
      assert.equal(useOf({ key: parts.at(-1), ...held }, { ...context }), use);
    });
  }
});

describe('paths in text', () => {
  const found = (text) => pathsIn(text).map(({ start, end, path, line }) => [text.slice(start, end), path, line]);

  it('are found with their line, and without the punctuation around them', () => {
    assert.deepEqual(found('See `src/a.ts:12:3`, b.ts(4,1), C:\\x\\c.ts:7 and docs/指南.md.'), [
      ['src/a.ts:12:3', 'src/a.ts', 12],
      ['b.ts(4,1)', 'b.ts', 4],
      ['C:\\x\\c.ts:7', 'C:\\x\\c.ts', 7],
      ['docs/指南.md', 'docs/指南.md', undefined],
    ]);
  });

  it('are not words, numbers, addresses, network shares or endless runs', () => {
    assert.deepEqual(found(`Done. 1.25 https://example.invalid/a.js \\\\host\\a.js ${'a/'.repeat(500_000)}`), []);
  });
});
