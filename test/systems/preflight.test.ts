// What pre-flight says of real CLIs, hooks and keys.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { followPreflight } from '../../src/api/follow-preflight';
import { configured, hook } from '../git/repositories';
import { useDrover } from '../support/engine';
import { bareEnvironment, git, scratch, writeFiles } from '../support/scratch';
import { describeSystem } from './describe-system';
import { describeSandbox } from './sandbox/fixture';

const AGENTS = { claude: 'Claude Code', codex: 'Codex', gemini: 'Gemini CLI' };
const tasks = Object.keys(AGENTS).map((agent) => ({ prompt: 'Paint it', agent }));
const commandsOnly = (check) => ({ steps: [{ run: 'true' }], check });

const about = ({ findings }, subject) => findings.filter((finding) => finding.subject === subject);
const fly = (drover, value) => drover.api.preflight({ folder: drover.repo, source: { value } });
const run = (env, program, ...args) => execFileSync(program, args, { env, encoding: 'utf8', stdio: 'pipe' });

const probe = () => run(bareEnvironment(), 'sh', '-c', 'command -v ssh-keygen && command -v gpg');

describeSystem('a pre-flight', { needs: 'ssh-keygen and gpg', probe }, function () {
  const start = useDrover();

  it('names a missing test runner, a red base, a hook that wants a key press and an SSH key with a passphrase', async () => {
    const drover = await start({ files: { 'package.json': JSON.stringify({ scripts: { test: 'mocha' } }) } });
    const { repo, home } = drover;
    const key = join(scratch(), 'key');
    run(drover.env, 'ssh-keygen', '-q', '-t', 'ed25519', '-N', 'open sesame', '-f', key);
    for (const setting of [
      ['gpg.format', 'ssh'],
      ['user.signingKey', key],
      ['commit.gpgSign', 'true'],
    ])
      git(repo, 'config', ...setting);
    writeFiles(repo, { '.git/hooks/pre-commit': '#!/bin/sh\nread answer < /dev/tty\n' });
    chmodSync(join(repo, '.git/hooks/pre-commit'), 0o755);
    const state = () => [git(repo, 'for-each-ref'), git(repo, 'worktree', 'list'), git(repo, 'status', '--short')];
    const before = state();

    const result = await fly(drover, { tasks: [commandsOnly('npm test'), commandsOnly('false')] });
    const [missing, red] = about(result, 'Check');
    assert.deepEqual([result.ok, missing.level, red.level], [false, 'error', 'warning']);
    assert.match(missing.output, /mocha: not found/);
    assert.match(red.text, /^false already fails on trunk/);
    assert.match(about(result, 'Commit hooks')[0].output, /\/dev\/tty/);
    assert.match(about(result, 'Signing')[0].text, /wants a passphrase/);
    assert.deepEqual(state(), before);
    assert.deepEqual(
      ['worktrees', 'sessions', 'tasks'].flatMap((name) => readdirSync(join(home, name))),
      [],
    );

    run(drover.env, 'ssh-keygen', '-q', '-p', '-P', 'open sesame', '-N', '', '-f', key);
    assert.equal(about(await fly(drover, commandsOnly('true')), 'Signing')[0].level, 'ok');
  });

  it('names a GPG key whose passphrase is wanted, or is only cached', async () => {
    const drover = await start();
    const gpg = (...args) =>
      run(drover.env, 'gpg', '--batch', '--pinentry-mode=loopback', '--passphrase=open sesame', ...args);
    const agent = (command) => run(drover.env, 'gpg-connect-agent', command, '/bye');
    const signing = async () => about(await fly(drover, commandsOnly('true')), 'Signing')[0].level;
    try {
      gpg('--quick-generate-key', 'Test <test@example.com>', 'ed25519', 'sign');
      git(drover.repo, 'config', 'commit.gpgSign', 'true');
      agent('reloadagent');
      assert.equal(await signing(), 'error');
      gpg('--output=/dev/null', '--yes', '--sign', join(drover.repo, 'README.md'));
      assert.equal(await signing(), 'warning');
    } finally {
      agent('killagent');
    }
  });

  it('names the expired login and the untrusted folder of each CLI', async function () {
    this.timeout(240_000);
    const drover = await start({
      cli: { trust: [] },
      script: () => ({ error: { status: 401, message: 'The token has expired.' } }),
    });
    const result = await fly(drover, { tasks });
    for (const title of Object.values(AGENTS)) {
      const [dialog, login] = about(result, title);
      assert.match(`${dialog.text} ${dialog.output}`, /stops at a dialog[^]*trust/i, title);
      assert.match(login.text, /login has expired/, `${title}: ${login.output}`);
    }
  });

  it('puts their first-run dialogs to the user once, after which tasks meet none', async function () {
    this.timeout(300_000);
    const server = { command: 'true', args: [] };
    const drover = await start({
      cli: { trust: [] },
      files: { '.mcp.json': JSON.stringify({ mcpServers: { notes: server } }) },
    });
    const asked = [];
    async function ask({ title, options }) {
      asked.push(title);
      return [{ labels: [options.find((label) => /^(Yes|Trust|Use this MCP)/.test(label)) ?? options[0]] }];
    }
    const request = { folder: drover.repo, source: { value: { tasks } } };
    const result = await followPreflight(drover.api, request, { show() {}, ask }, new AbortController().signal);
    assert.equal(result.ok, true, JSON.stringify(result));
    assert.deepEqual([...new Set(asked)], Object.keys(AGENTS));
    assert.ok(drover.model.requests.every(({ kind, history }) => kind === 'once' && !history.includes('Paint it')));

    for (const id of await drover.submit({ tasks })) await drover.reach(id, 'review', 90_000);
    assert.deepEqual(
      drover.events.filter(({ type }) => type === 'question.asked'),
      [],
    );
  });
});

describeSandbox('a pre-flight in the sandbox', ({ start, serve }) => {
  it('names a host that was blocked, the sandbox as a cause, and a message that a hook refuses', async () => {
    const blocked = await start({ files: configured({ setup: 'curl -fsS http://packages.test/' }) });
    const [setup] = about(await fly(blocked, { ...commandsOnly('true'), sandbox: true }), 'Setup');
    assert.match(setup.text, /The sandbox blocked packages.test: .* "sandbox.network"/);

    const [drover, { port }] = [await start(), await serve()];
    hook(drover.repo, 'commit-msg', 'grep -q ^feat: "$1"');
    for (const sandbox of [true, false]) {
      const result = await fly(drover, { ...commandsOnly(`curl -s localhost:${port}`), sandbox });
      assert.match(about(result, 'Check')[0].text, sandbox ? /That was in the sandbox/ : /passes/);
      assert.match(about(result, 'Commit hooks')[0].text, /^One refuses the message of your latest commit/);
      assert.equal(result.ok, true);
    }
  });
});
