import assert from 'node:assert/strict';
import { readVerdict } from '../../src/core/opinions/reviewer';
import { changedScripts, mayHoldTests, TEST_LINES, weakenedTests } from '../../src/core/opinions/weakened';

describe('a verdict', () => {
  const one = { file: 'a.js', line: 3, severity: 'serious', text: 'A } brace and a " quote' };

  it('is the last one in the message, whatever surrounds it', () => {
    const message = `Say {"findings": []}. But:\n\`\`\`json\n${JSON.stringify({ findings: [one] }, null, 2)}\n\`\`\`\nBye {}`;
    assert.deepEqual(readVerdict(message).findings, [one]);
  });

  it('counts an unknown severity as serious, and puts those first', () => {
    const findings = ['Nit', 'blocker'].map((severity) => ({ ...one, line: '7', severity }));
    assert.deepEqual(
      readVerdict(JSON.stringify({ findings })).findings.map(({ severity, line }) => [severity, line]),
      [
        ['serious', 7],
        ['minor', 7],
      ],
    );
  });

  it('is never made up from a message that has none', () => {
    for (const message of [
      '',
      'LGTM',
      '{"summary": "ok"}',
      '{"findings": "none"}',
      '{"findings": [{"file": "a"}]}',
      '{"findings": [',
      '{"a":'.repeat(100_000),
    ])
      assert.equal(readVerdict(message), undefined, message.slice(0, 40));
  });
});

describe('tests that a change weakens', () => {
  function weakened(before, after) {
    const paths = [...new Set([...Object.keys(before), ...Object.keys(after)])].filter(mayHoldTests);
    const files = paths.map((path) => ({
      path,
      status: path in before ? (path in after ? 'modified' : 'deleted') : 'added',
    }));
    const lines = (texts) =>
      new Map(Object.entries(texts).map(([path, text]) => [path, text.match(new RegExp(TEST_LINES, 'gm')) ?? []]));
    return weakenedTests(files, lines(before), lines(after));
  }

  for (const [path, test, skipped] of [
    ['a.test.ts', "  it('adds', () => {});", "  it.skip('adds', () => {});"],
    ['test/a.js', "test('adds', () => {});", "xtest('adds', () => {});"],
    ['test_a.py', 'def test_adds():', '@pytest.mark.skip\ndef test_adds():'],
    ['a_test.go', 'func TestAdds(t *testing.T) {', 'func TestAdds(t *testing.T) {\n\tt.Skip("later")'],
    ['src/lib.rs', '#[test]', '#[test]\n#[ignore]'],
    ['src/SumTest.java', '@Test', '@Disabled\n@Test'],
    ['spec/a_spec.rb', "it 'adds' do", "xit 'adds' do"],
  ])
    it(`are seen in ${path}`, () => {
      assert.deepEqual(weakened({ [path]: test }, { [path]: skipped }), [`skips tests in ${path}`]);
      assert.deepEqual(weakened({ [path]: test }, { [path]: `// ${test}` }), [`deletes 1 test in ${path}`]);
      assert.deepEqual(weakened({ [path]: test }, {}), [`deletes 1 test in ${path}`]);
      assert.deepEqual(weakened({ [path]: skipped }, { [path]: `${test}\n${test}` }), []);
    });

  it('are not those that were moved or renamed, nor code that only looks like one', () => {
    const [a, b] = ["it('a', f);\n", "it('b', f);\n"];
    assert.deepEqual(weakened({ 'test/a.js': a + b }, { 'test/a.js': a, 'test/b.js': b }), []);
    assert.deepEqual(weakened({ 'test/a.js': a }, { 'test/a.js': b }), []);
    assert.deepEqual(weakened({ 'src/a.js': a, 'test/helper.js': 'x' }, {}), []);
  });

  it('are not made up for by a new test elsewhere', () => {
    assert.deepEqual(weakened({ 'test/a.js': "it('a', f);" }, { 'test/b.js': "it('b', f);" }), [
      'deletes 1 test in test/a.js',
    ]);
  });
});

describe("a check's own script", () => {
  const scripts = { test: 'npm run unit && ./ci.sh', unit: 'mocha', build: 'tsc' };
  const changed = (command, paths, edits = {}) =>
    changedScripts(
      command,
      paths.map((path) => ({ path, status: 'modified' })),
      {
        before: JSON.stringify({ scripts }),
        after: JSON.stringify({ scripts: { ...scripts, ...edits } }),
      },
    ).map((text) => text.split(': ')[1]);

  it('is what the command runs, through the scripts of package.json', () => {
    assert.deepEqual(changed('npm test', [], { unit: 'true' }), ['"unit" in package.json']);
    assert.deepEqual(changed('npm test', [], { pretest: 'rm -r test' }), ['"pretest" in package.json']);
    assert.deepEqual(changed('CI=1 npm test', ['ci.sh', '.mocharc.json', 'a.js']), ['ci.sh, .mocharc.json']);
    assert.deepEqual(changed('make test', ['Makefile']), ['Makefile']);
    assert.deepEqual(changed('bash -e scripts/check', ['scripts/check']), ['scripts/check']);
  });

  it('is not a file that it reads, or a script that it does not reach', () => {
    assert.deepEqual(changed('npm test', ['package.json'], { build: 'esbuild' }), []);
    assert.deepEqual(changed('grep -q ok a.txt && node --test a.test.js', ['a.txt', 'a.test.js']), []);
  });
});
