import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { branchName } from '../../src/core/workspace/refs';
import { matchRow, reuseRefusal } from '../../src/core/workspace/inventory';

describe('a branch name', () => {
  it('is one that git accepts, whatever the title and the prefix', () => {
    const awkward = fc.constantFrom(
      '.',
      '..',
      '/',
      '-',
      '.lock',
      'lock',
      '@{',
      '\\',
      ' ',
      'a',
      '\u0301',
      'ß',
      '\ud800',
    );
    const text = fc.oneof(fc.string({ unit: 'binary', maxLength: 30 }), fc.string({ unit: awkward }));
    const accepted = (prefix, title) =>
      spawnSync('git', ['check-ref-format', '--branch', branchName(prefix, title, 'b2c3', [])]).status === 0;
    fc.assert(fc.property(text, text, accepted), { seed: 6, numRuns: 150 });
  });

  it('keeps the words of any script, and fits in a file name', () => {
    assert.equal(branchName('drover/', 'Fix: the "Login" page!', 'id', []), 'drover/fix-the-login-page-id');
    assert.equal(branchName('drover/', 'हिन्दी ठीक करें', 'id', []), 'drover/हिन्दी-ठीक-करें-id');
    assert.ok(Buffer.byteLength(branchName('', '𠜎'.repeat(500), 'id', [])) < 200);
  });

  it('steps aside from a branch of that name, in any case, and from one where it needs a folder', () => {
    assert.equal(branchName('d/', 'x', 'id', ['d/X-id', 'd/x-id-2/sub']), 'd/x-id-3');
    assert.equal(branchName('d/', 'x', 'id', ['d']), 'd-x-id');
  });
});

describe('the inventory', () => {
  const row = (branch, status = 'ready', more = {}) => ({
    repo: '/r',
    branch,
    worktree: '/w',
    status,
    kind: 'made',
    ...more,
  });
  const inPlace = row('main', 'ready', { kind: 'inPlace', worktree: '/r' });

  // A number is the index of the row that matches.
  for (const [sentence, rows, wanted, expected] of [
    ['matches the one ready row', [row('a', 'removed'), row('a', 'failed'), row('a'), row('b')], 'a', 2],
    ['tells a/b from a-b', [row('a-b')], 'a/b', 'missing'],
    ['matches no failed or removed row', [row('a', 'failed'), row('a', 'removed')], 'a', 'missing'],
    ['knows a row that is being built', [row('a', 'preparing')], 'a', 'preparing'],
    ['does not choose between two', [row('a'), row('a')], 'a', 'ambiguous'],
    ['lets a row with no branch stand in', [row(undefined)], 'a', 0],
    ['does not choose between two stand-ins', [row(undefined), row(undefined)], 'a', 'ambiguous'],
    ["ignores another repository's branches", [row('a', 'ready', { repo: '/other' }), row(undefined)], 'a', 1],
    ['allows no stand-in beside a removed row with a branch', [row('b', 'removed'), row(undefined)], 'a', 'missing'],
    ['nor beside one with no worktree', [row('a', 'failed', { worktree: undefined }), row(undefined)], 'a', 'missing'],
    ['refuses another kind of isolation', [inPlace], 'main', 'unsupported'],
  ]) {
    it(sentence, () => {
      const match = matchRow(rows, { repo: '/r', branch: wanted, isolation: 'worktree' });
      assert.equal(match.problem ?? rows.indexOf(match.row), expected);
    });
  }

  it('takes main in place, beside a stale worktree with no branch, for one match', () => {
    assert.equal(matchRow([row(undefined), inPlace], { repo: '/r', branch: 'main', isolation: 'none' }).row, inPlace);
  });

  it('gives each refusal a code and a repair, and tells missing from ambiguous', () => {
    const refusals = ['preparing', 'missing', 'ambiguous', 'unsupported'].map((problem) =>
      reuseRefusal({ id: 't', title: 'T' }, { repo: '/r', branch: 'a', isolation: 'none' }, { problem, matches: 2 }),
    );
    assert.deepEqual(
      refusals.map(({ code }) => code),
      ['workspace_preparing', 'workspace_reuse_unsafe', 'workspace_reuse_unsafe', 'workspace_reuse_unsupported'],
    );
    assert.ok(refusals.every(({ message, data }) => message.endsWith(data.repair)));
    assert.match(refusals[1].message, /no ready worktree for a in \/r/);
    assert.match(refusals[2].message, /2 worktrees for a in \/r/);
  });
});
