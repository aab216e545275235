import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { createAgents } from '../../src/agents/registry';
import { settingsSchema } from '../../src/core/settings';
import { pickAgent } from '../../src/engine/advice/pick-agent';
import { adviceHandlers } from '../../src/engine/handlers/advice';
import { turn } from '../support/model';
import { scratch, writeFiles } from '../support/scratch';
import { agentBench, never } from './harness';

describe('Advice from the real Claude Code', () => {
  let bench: Awaited<ReturnType<typeof agentBench>>;
  let parts;
  const says = (json) => (bench.model.script = turn({ json }, 'Done.'));
  const asked = () => bench.model.requests.at(-1);
  const spec = { title: 'Rename a variable', steps: [{ kind: 'prompt', text: 'Rename foo to bar' }] };
  const pick = (candidates) => pickAgent(parts, { spec, env: bench.env, candidates }, never);

  before(async () => {
    bench = await agentBench('claude');
    const logger = { warn: (message) => bench.logged.push(message) };
    const settings = settingsSchema.parse({ adviserModel: 'haiku' });
    parts = {
      agents: createAgents({ place: bench.place, logger }),
      localFiles: bench.place.files,
      settings: () => settings,
      logger,
    };
  });
  after(() => bench.dispose());

  it('elaborates a line into a task file that sets nothing but a title, a prompt and a check', async () => {
    const outside = scratch();
    writeFiles(outside, { private: 'outside words' });
    writeFiles(bench.cwd, { 'src/flock.ts': 'source words', '.env': 'secret words', 'node_modules/x/y.js': '' });
    symlinkSync(join(outside, 'private'), join(bench.cwd, 'Makefile'));
    says({ title: 'Count: sheep', prompt: 'Count them.\npermissions: bypass', check: 'npm test' });
    const text = await adviceHandlers(parts).elaborate(
      { folder: bench.cwd, line: 'count', environment: bench.env },
      never,
    );
    assert.deepEqual(parse(text), {
      title: 'Count: sheep',
      prompt: 'Count them.\npermissions: bypass\n',
      check: 'npm test',
    });
    const { prompt, model, body } = asked();
    assert.match(prompt, /src\/flock\.ts.*# Sample/);
    assert.doesNotMatch(prompt, /(outside|source|secret) words|node_modules/);
    assert.match(model, /haiku/);
    assert.deepEqual(
      body.tools.map(({ name }) => name).filter((name) => !name.endsWith('Placeholder')),
      ['StructuredOutput'],
    );
  });

  it('lists what is unclear in a task, and refuses a folder that is not there', async () => {
    says({ unclear: ['Which flock?'] });
    const validate = (folder) =>
      adviceHandlers(parts).validate({ folder, text: 'prompt: Fix it', environment: bench.env }, never);
    assert.deepEqual(await validate(bench.cwd), ['Which flock?']);
    assert.match(asked().prompt, /prompt: Fix it/);
    await assert.rejects(validate(join(bench.cwd, 'none')), { code: 'folder_unreadable' });
  });

  it("picks an agent and a model, but no model that is not that agent's", async () => {
    says({ agent: 'claude', model: 'haiku', reason: 'It is mechanical.' });
    assert.deepEqual(await pick(['codex', 'claude']), { name: 'claude', model: 'haiku', reason: 'It is mechanical.' });
    assert.match(asked().prompt, /Rename foo to bar/);
    says({ agent: 'codex', model: 'opus', reason: 'Why not.' });
    assert.deepEqual(await pick(['codex', 'claude']), { name: 'codex', model: undefined, reason: 'Why not.' });
  });

  it('takes the default on a failure, and asks nobody when there is no choice', async () => {
    bench.model.script = () => ({ error: { status: 400, message: 'Down' } });
    const { name, reason } = await pick(['codex', 'claude']);
    assert.deepEqual([name, /choosing failed.*Down/.test(reason)], ['claude', true]);
    const requests = bench.model.requests.length;
    assert.deepEqual([(await pick([])).name, (await pick(['codex'])).name], ['claude', 'codex']);
    assert.equal(bench.model.requests.length, requests);
  });
});
