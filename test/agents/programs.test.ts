import assert from 'node:assert/strict';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { unshimmed } from '../../src/agents/program';
import { createAgents } from '../../src/agents/registry';
import { settingsSchema } from '../../src/core/settings';
import { localFiles, localPlace } from '../../src/executors/local/local';
import { isRunning } from '../support/processes';
import { scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { never } from './harness';

function program(folder: string, name: string, body = '') {
  writeFiles(folder, { [name]: `#!/bin/sh\n${body}\n` });
  chmodSync(join(folder, name), 0o755);
  return join(folder, name);
}

const logged: string[] = [];
const claude = (settings = {}) =>
  createAgents({ place: localPlace({}), logger: { warn: (message) => logged.push(message) } }).get(
    'claude',
    settingsSchema.parse(settings),
  );

describe("Finding an agent's program", () => {
  let home: string;
  const env = (more = {}) => ({ HOME: home, PATH: join(home, 'empty'), ...more });
  beforeEach(() => void (home = scratch('home')));

  it('takes the setting before PATH, and does not fall back from a wrong one', async () => {
    const [onPath, set] = [program(home, 'bin/claude'), program(home, 'my tools/cc')];
    const withPath = env({ PATH: join(home, 'bin') });
    assert.equal(await claude().locate(withPath), onPath);
    assert.equal(await claude({ agentPaths: { claude: '~/my tools/cc' } }).locate(withPath), set);
    await assert.rejects(claude({ agentPaths: { claude: '/no/such' } }).locate(withPath), { message: /\/no\/such/ });
  });

  it('asks the login shell, whatever it prints, and runs the program with that PATH', async () => {
    const path = program(home, 'tools/claude', 'sibling');
    program(home, 'tools/sibling', 'echo "9.8.7 (Claude Code)"');
    writeFiles(home, { '.bash_profile': 'echo Welcome; export PATH="$HOME/tools:/usr/bin:/bin"' });
    assert.equal(await claude().locate(env({ SHELL: '/bin/bash' })), path);
    assert.equal(await claude().version(env({ SHELL: '/bin/bash' })), '9.8.7');
  });

  it("looks under nvm's newest Node", async () => {
    const [, newest] = ['v9.1.0', 'v22.3.0'].map((version) =>
      program(home, `.nvm/versions/node/${version}/bin/claude`),
    );
    assert.equal(await claude().locate(env({ SHELL: '/no/shell' })), newest);
  });

  it('says how to install it, or where to name it', () =>
    assert.rejects(claude().locate(env()), { code: 'agent_missing', message: /npm install.*drover\.agentPaths/ }));

  it('starts what a Windows shim points at, and refuses any other batch file', async () => {
    writeFiles(home, {
      'a.cmd': '@ECHO off\r\nendLocal & goto #_undefined_# 2>NUL || "%_prog%"  "%dp0%\\node_modules\\a\\cli.js" %*\r\n',
      'b.CMD': '"%dp0%\\node_modules\\b\\b.exe"   %*\r\n',
      'c.bat': 'python c.py %*',
    });
    assert.match((await unshimmed(localFiles, join(home, 'a.cmd'))).args[0], /\\node_modules\\a\\cli\.js$/);
    assert.match((await unshimmed(localFiles, join(home, 'b.CMD'))).command, /\\node_modules\\b\\b\.exe$/);
    await assert.rejects(unshimmed(localFiles, join(home, 'c.bat')), { code: 'agent_missing' });
  });
});

describe('Asking a program once', () => {
  let folder: string;
  const read = (name: string) =>
    existsSync(join(folder, name)) ? readFileSync(join(folder, name), 'utf8').trim() : '';
  beforeEach(() => void (folder = scratch()));

  function ask(body: string, { timeoutMs = 30_000, signal = never } = {}) {
    const agentPaths = { claude: program(folder, 'claude', body) };
    const request = { prompt: 'the private prompt', schema: z.object({ n: z.number() }), timeoutMs };
    return claude({ agentPaths }).askOnce({ ...request, env: { PATH: '/usr/bin:/bin', OUT: folder } }, signal);
  }
  const result = (answer) => `echo '${JSON.stringify({ is_error: false, structured_output: answer })}'`;
  const HANG = 'pwd > "$OUT/cwd"; sleep 600 & echo $! > "$OUT/pid"; echo so far; wait';

  async function assertNothingLeft() {
    await until('its child to end', () => !isRunning(read('pid')));
    assert.ok(read('cwd') && !existsSync(read('cwd')));
  }

  it('gives the prompt on stdin and never as an argument', async () => {
    assert.deepEqual(await ask(`cat > "$OUT/stdin"; echo "$@" > "$OUT/args"; ${result({ n: 1 })}`), { n: 1 });
    assert.deepEqual([read('stdin'), read('args').includes('private')], ['the private prompt', false]);
  });

  it('refuses an answer in the wrong form, or none, and logs the raw output', async () => {
    await assert.rejects(ask(result({ n: 'seven' })), { code: 'one_shot_failed' });
    assert.match(logged.at(-1), /"n":"seven"/);
    await assert.rejects(ask('echo garbage; echo crashed >&2'), { code: 'one_shot_failed', message: /crashed/ });
    assert.match(logged.at(-1), /stdout: garbage/);
  });

  it('leaves nothing behind after a timeout', async () => {
    await assert.rejects(ask(HANG, { timeoutMs: 2000 }), { code: 'one_shot_failed', message: /no answer in 2s/ });
    assert.match(logged.at(-1), /so far/);
    await assertNothingLeft();
  });

  it('leaves nothing behind after a cancel', async () => {
    const cancel = new AbortController();
    const asked = ask(HANG, { signal: cancel.signal });
    await until('it to start', () => read('pid'));
    cancel.abort();
    await assert.rejects(asked, { name: 'AbortError' });
    await assertNothingLeft();
  });
});
