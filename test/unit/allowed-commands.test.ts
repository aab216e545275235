import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import which from 'which';
import { writeRules } from '../../src/agents/codex/allowed-commands';
import { faultInPrefix, prefixesToOffer } from '../../src/core/permission/prefixes';
import { allowedBy } from '../../src/core/permission/shell';
import { localFiles } from '../../src/executors/local/local';
import { git, repository, scratch } from '../support/scratch';

describe('a list of command prefixes', () => {
  const allows = (line) => allowedBy(['npm run', 'npx mocha', 'tail', 'printf', 'git commit -m'], line);

  it('allows a line whose every command starts with one, word for word', () => {
    const lines = [
      'npm run',
      '  npm   run lint -- --fix\n',
      `'npm' "run" lint`,
      'npx mocha test/*.js -g "a|b; c" --bail',
      'npm run build && npx mocha || npm run clean; npm run lint\nnpm run docs',
      'npx mocha 2>&1 | tail -n 20',
      'npm run lint >/dev/null 2> /dev/null',
      `git commit -m 'Pay $5 (or \`less\`) for the café\n\nWhy'`,
      'npx mocha -g "a\\.b"',
    ];
    assert.deepEqual(
      lines.filter((line) => !allows(line)),
      [],
    );
  });

  it('allows nothing that leaves doubt', () => {
    const lines = [
      ...['', ' ', '# npm run', 'npm', 'npm runner', 'npm "run x"', 'NPM run', './npm run', 'npm --prefix / run'],
      ...['npm run; other', 'npm run && other', 'npm run | other', 'npm run\nother', 'npm run & npm run', 'npm run &'],
      ...[
        'npm run $(other)',
        'npm run `other`',
        'npm run "$(other)"',
        'npm run <(other)',
        'npm run $X',
        'npm run $((1))',
      ],
      ...['npm run > f', 'npm run >> f', 'npm run < f', 'npm run >&f', 'npm run &>/dev/null other', '>f npm run'],
      ...['npm run <<E\nx\nE', 'npm run <<< x', 'npm run >/dev/null/../f', 'npm run {fd}>/dev/null'],
      ...['A=1 npm run', 'PATH=.; npm run', 'printf -v PATH .; npm run', 'export A=1; npm run'],
      ...['np? run', 'npm r*', 'n[p]m run', '{npm,other} run', '~/npm run', "$'npm' run", 'npm run {a,b}'],
      ...['sudo npm run', 'env npm run', 'time npm run', '! npm run', 'bash -lc "npm run"', 'eval npm run'],
      ...['(npm run)', '{ npm run; }', 'npm() { other; }; npm run', 'if npm run; then npm run; fi'],
      ...['npm run "open', 'npm run &&', 'npm run # ; other', 'npm run\rother', 'npm\u00a0run', 'npm run \\\nx'],
      // PowerShell would end these quotes early.
      ...['npm run "a\\"; other; \\""', "npm run 'a’; other; ‘b'"],
      `npm run ${'x'.repeat(20_000)}`,
    ];
    assert.deepEqual(lines.filter(allows), []);
  });

  for (const shell of ['bash', 'sh'])
    it(`never allows a line with which ${shell} starts another program or writes a file`, function () {
      this.timeout(60_000);
      if (process.platform === 'win32') this.skip();
      const [bin, cwd, logs] = ['bin', 'cwd', 'logs'].map((name) => scratch(name));
      for (const name of ['ok', 'tool', 'other', 'okay'])
        writeFileSync(join(bin, name), `#!/bin/sh\necho "${name} \${1%%[!a-z]*} $A" >> "$LOG"\n`, { mode: 0o755 });
      writeFileSync(join(cwd, 'other'), '');

      const marks = [
        ...`;&|<>()'"\`$\\#*?~{}[]!=\n\t\r `,
        '&&',
        '||',
        '$(',
        '${',
        '2>&1',
        '>/dev/null',
        '&>',
        '<<',
        'A=1',
      ];
      const piece = fc.constantFrom(...marks, ' ', ' ', 'ok', 'tool', 'run', 'other', ' other', 'ay', 'x', 'eval ');
      const noise = fc.array(piece, { maxLength: 4 }).map((pieces) => pieces.join(''));
      const argument = fc.oneof(
        noise,
        noise.map((text) => `'${text}'`),
        noise.map((text) => `"${text}"`),
      );
      const command = fc
        .tuple(
          fc.oneof({ arbitrary: fc.constant(''), weight: 4 }, noise),
          fc.constantFrom('ok', 'ok ', 'tool run ', 'tool '),
          fc.array(argument, { maxLength: 2 }),
        )
        .map(([before, start, args]) => before + start + args.join(' '));
      const line = fc
        .tuple(fc.array(command, { minLength: 1, maxLength: 3 }), fc.constantFrom(';', ' && ', '||', ' | ', '\n'))
        .map(([commands, operator]) => commands.join(operator));
      const allowed = [...new Set(fc.sample(line, { seed: 7, numRuns: 6000 }))].filter((each) =>
        allowedBy(['ok', 'tool run'], each),
      );
      assert.ok(allowed.length > 300, `only ${allowed.length} lines were allowed`);

      // One shell runs them all, since starting one for each takes most of the time.
      const script = 'n=0; for line; do (export LOG="$LOGS/$n"; eval "$line"; wait) 2>>"$LOGS/$n"; n=$((n+1)); done';
      execFileSync(which.sync(shell), ['-c', script, shell, ...allowed], {
        cwd,
        env: { PATH: bin, HOME: cwd, LOGS: logs },
      });
      allowed.forEach((each, index) =>
        assert.match(
          readFileSync(join(logs, String(index)), 'utf8'),
          /^((ok [a-z]*|tool run) \n)+$/,
          JSON.stringify(each),
        ),
      );
      assert.deepEqual([readdirSync(cwd), readFileSync(join(cwd, 'other'), 'utf8')], [['other'], '']);
    });

  it('takes only the start of one plain command', () => {
    for (const text of ['npm run', 'git', 'node', 'sh check.sh', 'timeout 60 npm test', '"my tool" go'])
      assert.equal(faultInPrefix(text), undefined, text);
    const faults = [
      [/wildcard/, 'npm run *', 'npm:*', '*'],
      [/allowTools/, 'Bash(npm run:*)'],
      [/one plain command/, 'npm ci && npm test', 'CI=1 npm test', 'npm test > log', 'eval', 'npm “run”', 'npm $X'],
      [/as a list/, 'npm run, npx mocha'],
      [/every command/, 'sh', '/bin/bash -lc', 'sudo', 'env A=1', 'timeout 60', 'sudo sh -c', 'xargs'],
    ];
    for (const [fault, ...texts] of faults)
      for (const text of texts) assert.match(faultInPrefix(text) ?? '', fault, text);
  });
});

describe('the prefix that a permission offers', () => {
  it('says what is run', () => {
    const offers = {
      'npx mocha test/x.js --bail': ['npx mocha'],
      'npm run lint -- --fix': ['npm run lint'],
      'git add -A && git commit -m "x" && git add .': ['git add', 'git commit'],
      'node scripts/build.js --watch': ['node scripts/build.js'],
      'python3 manage.py test app': ['python3 manage.py test'],
      'uv run python -m pytest -k x': ['uv run python -m pytest'],
      './check.sh --fast': ['./check.sh'],
      'make test V=1': ['make test'],
      'npm test 2>&1 | tail -5': ['npm test', 'tail'],
    };
    for (const [line, prefixes] of Object.entries(offers)) {
      assert.deepEqual(prefixesToOffer(line, []), prefixes);
      assert.ok(allowedBy(prefixes, line), line);
    }
    assert.deepEqual(prefixesToOffer('cd app && npm test', ['cd']), ['npm test']);
  });

  it('is never one that could run anything', () => {
    const lines = [
      ...[
        'sh',
        'sh -c ls',
        '/bin/bash -lc ls',
        'sudo ls',
        'env ls',
        'xargs ls',
        'timeout 5 ls',
        'ssh box ls',
        './sh -c x',
      ],
      ...['npx', 'npx -y mocha', 'npx -c ls', 'npx node -e 1', 'npx tsx -e 1', 'npx cross-env A=1 ls', 'uv run sh'],
      ...['node', 'node -e 1', 'Node.exe -p 1', 'python3.12 -c 1', 'python -m pip install x', 'node /dev/stdin'],
      ...[
        'npm exec x',
        'npm run',
        'npm run env',
        'npm install x',
        'git -c a=b log',
        'git config a b',
        'docker run x',
        'make',
      ],
      ...['find . -name x', 'awk 1', 'sed s/a/b/', 'rm -r x', 'curl x', 'unheard-of x', 'node_modules/.bin/zx x'],
      ...['npm test && sh', 'npm test > f', 'npm run $X', 'npm run l*'],
    ];
    assert.deepEqual(
      lines.filter((line) => prefixesToOffer(line, []).length > 0),
      [],
    );
  });
});

describe("Codex's rules for the check", () => {
  const rulesIn = (folder) => readdirSync(join(folder, '.codex', 'rules'));

  it('are no part of the work, and go when the check cannot be named by a rule', async () => {
    const repo = repository();
    await writeRules(localFiles, repo, ['npm test']);
    assert.deepEqual([rulesIn(repo), git(repo, 'status', '--porcelain')], [['.gitignore', 'drover.rules'], '']);
    await writeRules(localFiles, repo, ['make']);
    assert.deepEqual(rulesIn(repo), ['.gitignore']);
  });

  it("are not written through a link, or over the repository's own files", async () => {
    const [linked, outside, own] = ['linked', 'outside', 'own'].map((name) => scratch(name));
    symlinkSync(outside, join(linked, '.codex'), 'junction');
    mkdirSync(join(own, '.codex', 'rules'), { recursive: true });
    writeFileSync(join(own, '.codex', 'rules', '.gitignore'), 'theirs');
    for (const folder of [linked, own]) await writeRules(localFiles, folder, ['npm test']);
    assert.deepEqual([readdirSync(outside), rulesIn(own)], [[], ['.gitignore']]);
  });
});
