import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findingsOf } from '../../src/core/report/diagnosis';
import { useDrover } from '../support/engine';
import { turn } from '../support/model';
import { git, scratch } from '../support/scratch';
import { until } from '../support/until';
import { addSettings, claudeKeys, enterBreaksLine, hook, LONG_PROMPT, REFUSE } from './own-settings/homes';

const claude = join(import.meta.dirname, '../clis/node_modules/.bin/claude');
const limited = ({ reason }) => reason === 'limit';

function script(text: string, folder = scratch('bin'), name = 'claude') {
  writeFileSync(join(folder, name), text, { mode: 0o755 });
  return join(folder, name);
}

/** As on a terminal that it doubts. */
const inAscii = () => ({ agentPaths: { claude: script(`#!/bin/sh\nTERM=linux exec ${claude} "$@"\n`) } });

describe("Claude Code, with the user's own settings", function () {
  this.timeout(120_000);
  const start = useDrover();

  for (const [how, command, prompt] of [
    ['exits with 2', REFUSE, 'Count the flock'],
    ['exits with 2 at a prompt longer than the screen', REFUSE, LONG_PROMPT],
    ['says not to continue', `echo '{"continue": false, "stopReason": "No API key in prompts"}'`, 'Count the flock'],
  ])
    it(`fails a turn whose prompt hook ${how}, with the hook's reason`, async () => {
      const drover = await start();
      addSettings(drover.env, 'claude', { hooks: { UserPromptSubmit: hook(command) } });
      const { detail } = await drover.reach(await drover.add({ prompt }), 'failed');
      assert.match(detail, /No API key in prompts/);
      assert.deepEqual(drover.model.requests, []);
    });

  it('sends the prompt when Enter breaks the line', async () => {
    const drover = await start();
    enterBreaksLine.claude(drover.env);
    await drover.reach(await drover.add({ prompt: 'Count the flock' }), 'review');
    assert.equal(drover.model.requests[0].prompt, 'Count the flock');
  });

  it('fails at once when no key sends a prompt, and Doctor names the file', async () => {
    const drover = await start();
    claudeKeys(drover.env, { Chat: { enter: null } });
    const { detail, sessions } = await drover.reach(await drover.add({ prompt: 'Go' }), 'failed');
    assert.match(detail, /No key .* sends a prompt.*keybindings\.json/);
    assert.deepEqual(sessions, []);
    const findings = findingsOf(await drover.api.doctor({})).filter(({ text }) => /keybindings\.json/.test(text));
    assert.deepEqual(
      findings.map(({ subject, level }) => [subject, level]),
      [['Claude Code', 'error']],
    );
  });

  for (const [drawn, settings, labels] of [
    ['as usual', () => ({}), ['weather']],
    ['in ASCII', inAscii, ['tracker', 'weather']],
    ['as usual', () => ({}), ['None of these']],
  ] as const)
    it(`takes "${labels.join(', ')}" at the tick boxes for a repository's MCP servers, drawn ${drawn}`, async () => {
      const started = scratch('started');
      const names = ['tracker', 'weather'];
      const mcpServers = Object.fromEntries(
        names.map((name) => [name, { command: 'touch', args: [join(started, name)] }]),
      );
      const drover = await start({ files: { '.mcp.json': JSON.stringify({ mcpServers }) }, settings: settings() });
      const id = await drover.add({ prompt: 'Go' });
      const { kind, parts } = await drover.question(id);
      assert.deepEqual(
        [kind, parts[0].multiple, parts[0].options.map(({ label }) => label)],
        ['dialog', true, [...names, 'None of these']],
      );
      await drover.answer(id, [{ labels }]);
      await drover.reach(id, 'review');
      const running = () => names.filter((name) => existsSync(join(started, name)));
      const wanted = names.filter((name) => labels.includes(name));
      await until('the servers to start', () => running().length >= wanted.length);
      assert.deepEqual(running(), wanted);
    });

  it('shows a screen that no rule knows in its question, and goes on once it is dealt with in the terminal', async () => {
    const wrapper = script(`#!/bin/sh\necho "Touch your security key"\nread -r line\nexec ${claude} "$@"\n`);
    const drover = await start({ settings: { agentPaths: { claude: wrapper } } });
    const id = await drover.add({ prompt: 'Go' });
    const { detail, terminal } = await drover.question(id);
    assert.equal(detail.text, 'Touch your security key');
    await drover.api.type({ session: terminal, data: '\r' });
    assert.equal((await drover.reach(id, 'review')).summary, 'Done.');
  });

  it('offers "Yes" at a trust dialog that is drawn in ASCII', async () => {
    const drover = await start({ cli: { trust: [] }, settings: inAscii() });
    const id = await drover.add({ prompt: 'Go' });
    await drover.answer(id, [{ labels: ['Yes, I trust this repository'] }]);
    assert.equal((await drover.reach(id, 'review')).summary, 'Done.');
  });

  for (const [worded, extraUsageOff] of [
    ['as such', false],
    ['as a spend limit', true],
  ])
    it(`holds the account until a limit worded ${worded} is over, at 20 s past the minute`, async () => {
      const resetsAtMs = Math.ceil(Date.now() / 60_000) * 60_000 + 3_620_000;
      const drover = await start({
        script: () => ({ limit: { resetsAtMs, extraUsageOff } }),
        cli: { subscription: true },
      });
      await drover.reach(await drover.add({ prompt: 'Go' }), limited);
      const [hold] = (await drover.api.queue()).holds;
      assert.equal(/spend limit/.test(hold.text), extraUsageOff, hold.text);
      assert.ok(hold.untilMs >= resetsAtMs && hold.untilMs < resetsAtMs + 150_000, JSON.stringify(hold));
      assert.deepEqual(await drover.api.questions({}), []);
    });

  it("runs a script in agentPaths whose interpreter is on the login shell's PATH alone", async () => {
    const tools = scratch('tools');
    script(`#!/bin/sh\nshift\nexec ${claude} "$@"\n`, tools, 'own-node');
    const drover = await start({
      settings: { agentPaths: { claude: script('#!/usr/bin/env own-node\n') } },
      env: { SHELL: '/bin/bash' },
    });
    writeFileSync(join(drover.env.HOME, '.bash_profile'), `export PATH="${tools}:$PATH"\n`);
    assert.equal((await drover.reach(await drover.add({ prompt: 'Go' }), 'review')).summary, 'Done.');
  });

  it('makes no worktree of its own, for itself or for a sub-agent', async () => {
    const agent = { description: 'Shear', prompt: 'Shear them', isolation: 'worktree', run_in_background: false };
    const drover = await start({
      script: turn(
        { tool: { name: 'EnterWorktree', input: { name: 'aside' } } },
        { tool: { name: 'Agent', input: agent } },
        { write: { path: 'a.txt', content: 'wool' } },
        'Done.',
      ),
    });
    const { diff } = await drover.reach(await drover.add({ prompt: 'Go' }), 'review');
    assert.equal(diff.files, 1);
    assert.equal(git(drover.repo, 'worktree', 'list').split('\n').length, 2);
    assert.deepEqual([...new Set(drover.model.requests.map(({ prompt }) => prompt))], ['Go']);
  });

  it('has its updater off, whatever its settings say, and leaves them as they are', async () => {
    const drover = await start({ script: turn({ shell: 'echo "off=$DISABLE_AUTOUPDATER"' }, 'Done.') });
    addSettings(drover.env, 'claude', { env: { DISABLE_AUTOUPDATER: '0' }, permissions: { allow: ['Bash'] } });
    const settings = () => readFileSync(join(drover.env.CLAUDE_CONFIG_DIR, 'settings.json'), 'utf8');
    const before = settings();
    await drover.reach(await drover.add({ prompt: 'Go' }), 'review');
    assert.deepEqual([drover.model.requests.at(-1).results, settings()], [['off=1'], before]);
  });
});
