import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { codex } from '../../src/agents/codex';
import { agentBench, never } from '../agents/harness';
import { useDrover } from '../support/engine';
import { until } from '../support/until';
import { addSettings, enterBreaksLine, hook, LONG_PROMPT, newerCodex, REFUSE } from './own-settings/homes';

const REFUSAL = hook(REFUSE);

describe("Codex and Gemini CLI, with the user's own settings", function () {
  this.timeout(180_000);
  const start = useDrover();

  for (const [agent, hooks, args] of [
    ['codex', { UserPromptSubmit: REFUSAL }, ['--dangerously-bypass-hook-trust']],
    ['gemini', { BeforeAgent: REFUSAL }, []],
  ] as const) {
    it(`fails a turn of ${agent} whose prompt hook exits with 2, with the hook's reason`, async () => {
      const drover = await start();
      addSettings(drover.env, agent, { hooks, ...(agent === 'codex' && { features: { hooks: true } }) });
      const { detail } = await drover.reach(await drover.add({ prompt: LONG_PROMPT, agent, args }), 'failed');
      assert.match(detail, /No API key in prompts/);
      assert.deepEqual(drover.model.requests, []);
    });

    it(`sends the prompt to ${agent} when Enter breaks the line`, async () => {
      const drover = await start();
      enterBreaksLine[agent](drover.env);
      await drover.reach(await drover.add({ prompt: 'Count the flock', agent }), 'review');
      assert.match(drover.model.requests[0].prompt, /Count the flock$/);
    });
  }

  it('keeps Codex from its update menu', async () => {
    const drover = await start();
    newerCodex(drover.env);
    const id = await drover.add({ prompt: 'Go', agent: 'codex' });
    assert.equal((await drover.reach(id, 'review')).summary, 'Done.');
  });

  it('sends a prompt to Codex with one Enter when its paste comes as a burst of keys, as on Windows', async () => {
    const { userSettings, typing } = codex;
    mock.method(typing, 'prompt', (text) => text);
    mock.method(codex, 'userSettings', (env, place) => userSettings(env, { ...place, platform: 'win32' }));
    const bench = await agentBench('codex');
    try {
      const run = await bench.start();
      assert.equal((await run.prompt('Count the flock')).message, 'Done.');
      assert.equal(bench.model.requests[0].prompt, 'Count the flock');
      const writes = [];
      const listener = { entry: ({ type, id }) => type === 'input' && writes.push(id.split(':')[0]), screen() {} };
      await bench.sessions.attach(run.id, 0, listener, never);
      assert.deepEqual(writes, ['text', 'submit']);
    } finally {
      mock.restoreAll();
      await bench.dispose();
    }
  });

  it('keeps Gemini CLI from looking for a newer version, as it does by itself', async () => {
    const bench = await agentBench('gemini');
    try {
      const { model, sessions, env, cwd } = bench;
      const run = await bench.start();
      await run.prompt('Go');
      await run.end();
      assert.deepEqual(model.strays, []);
      await sessions.start({ id: 'by-itself', command: await bench.agent.locate(env), args: [], env, cwd });
      await until('its request', () => model.strays.some((path) => path.startsWith('/registry/')));
    } finally {
      await bench.dispose();
    }
  });
});
