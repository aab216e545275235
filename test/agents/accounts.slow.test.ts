import assert from 'node:assert/strict';
import { agentBench, never } from './harness';

describe('Trying an account', function () {
  this.timeout(120_000);

  for (const name of ['claude', 'codex', 'gemini'])
    it(`tells an answer from a refused key, in ${name}`, async () => {
      const bench = await agentBench(name);
      const tryWith = (reply) => {
        bench.model.script = () => reply;
        return bench.agent.tryAccount({ env: bench.env, timeoutMs: 50_000 }, never);
      };
      try {
        assert.equal(await tryWith('Baa.'), 'works');
        assert.deepEqual(
          bench.model.requests.map(({ kind }) => kind),
          ['once'],
        );
        const trouble = await tryWith({ error: { status: 401, message: 'No entry' } });
        assert.equal(trouble.kind, 'login', trouble.text);
      } finally {
        await bench.dispose();
      }
    });
});
