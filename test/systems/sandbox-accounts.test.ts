import assert from 'node:assert/strict';
import { createAgents } from '../../src/agents/registry';
import { settingsSchema } from '../../src/core/settings';
import { localExecutor } from '../../src/executors/local/local';
import { sandboxExecutor } from '../../src/executors/sandbox/sandbox';
import { agentBench, never } from '../agents/harness';
import { withBubblewrap } from '../support/bubblewrap';
import { scratch } from '../support/scratch';
import { keeperDist } from '../support/sessions';
import { contentsOf, describeSandbox } from './sandbox/fixture';

describeSandbox('trying an account in a sandbox', () => {
  for (const name of ['claude', 'codex', 'gemini'])
    it(`reaches the model of ${name}, and writes nothing in the user's home`, async () => {
      const { env: usual, place: local, model, dispose } = await agentBench(name);
      try {
        const env = withBubblewrap(usual);
        const taskFiles = { readPrivate: async () => ({ environment: env }), sharedFolder: async () => scratch() };
        const parts = { home: scratch('drover'), dist: keeperDist(), local, taskFiles };
        const sandbox = { network: [], read: [], write: [], env: [], ports: [] };
        const task = { id: 'trial', spec: { sandbox }, workspace: { repos: [], inventory: [] } };
        const place = await sandboxExecutor(parts, localExecutor(local)).open(task, never);
        const agent = createAgents({ place: local, logger: console }).get(name, settingsSchema.parse({}), place);
        const before = contentsOf(env.HOME);
        assert.equal(await agent.tryAccount({ env: place.environment(env), timeoutMs: 120_000 }, never), 'works');
        assert.equal(model.requests.length, 1);
        assert.deepEqual(contentsOf(env.HOME), before);
      } finally {
        await dispose();
      }
    });
});
