import assert from 'node:assert/strict';
import { contract } from '../agents/contract';
import { agentBench } from '../agents/harness';
import { withAcpClis } from '../support/acp-clis';

const arrange = (env) => Object.assign(env, withAcpClis(env));

contract('copilot', { lacks: ['questions'], setup: { arrange } });

describe("Copilot CLI's plan", function () {
  this.timeout(240_000);
  let bench: Awaited<ReturnType<typeof agentBench>>;
  after(() => bench.dispose());

  it('is withdrawn by an interrupt, though its turn is over', async () => {
    bench = await agentBench('copilot', { arrange });
    const run = await bench.start({ options: { permissions: 'plan' } });
    assert.equal((await run.prompt('Plan a fence')).activity, 'plan');
    assert.equal(await run.session.interrupt(), true);
    assert.deepEqual([run.reading.activity, run.reading.interrupted, run.reading.asks], ['idle', true, []]);
  });
});
