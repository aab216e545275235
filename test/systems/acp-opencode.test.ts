import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { contract } from '../agents/contract';
import { agentBench } from '../agents/harness';
import { withAcpClis } from '../support/acp-clis';
import { turn } from '../support/model';
import { writeFiles } from '../support/scratch';

const arrange = (env) => Object.assign(env, withAcpClis(env));

contract('opencode', { lacks: ['questions'], setup: { arrange } });

describe("OpenCode's own ways", function () {
  this.timeout(240_000);
  let bench: Awaited<ReturnType<typeof agentBench>>;
  let run: Awaited<ReturnType<typeof bench.start>>;
  const exists = (name) => existsSync(join(bench.cwd, name));

  before(async () => {
    bench = await agentBench('opencode', { arrange });
    const permission = { bash: { '*': 'allow', 'touch users*': 'deny' } };
    writeFiles(bench.cwd, { 'opencode.json': JSON.stringify({ permission }) });
    const tools = { allowTools: ['bash(touch *)'], denyTools: ['bash(touch tasks*)'] };
    run = await bench.start({ options: { model: 'scripted/other', ...tools } });
  });
  after(() => bench.dispose());

  it("asks though its settings allow all, and keeps to the user's refusals and the task's rules and model", async () => {
    const files = ['free', 'users', 'tasks'];
    bench.model.script = turn(...files.map((name) => ({ shell: `touch ${name}` })), { shell: 'mkdir asked' }, 'Done.');
    assert.equal((await run.prompt('Touch them')).asks[0]?.tool.subject, 'mkdir asked');
    assert.deepEqual([...files.map(exists), bench.model.requests.at(-1).model], [true, false, false, 'other']);
    assert.equal((await run.answer({ kind: 'allow' })).message, 'Done.');
  });

  it('has sub-agents only where nothing asks, since their requests would never come', async () => {
    const offered = () => bench.model.requests.at(-1).body.tools.map((tool) => tool.function.name);
    assert.ok(offered().includes('bash') && !offered().includes('task'), String(offered()));
    const { conversation, conversationUsd } = run.reading;
    await run.end();
    run = await bench.start({ resume: conversation, conversationUsd, options: { permissions: 'bypass' } });
    const help = {
      tool: { name: 'task', input: { description: 'Help', prompt: 'Help out', subagent_type: 'general' } },
    };
    bench.model.script = (request) =>
      turn(request.prompt === 'Help out' ? { shell: 'mkdir helped' } : help, 'Done.')(request);
    assert.deepEqual([(await run.prompt('Get help')).activity, exists('helped')], ['idle', true]);
    // The conversation's own two requests, and none from before it was resumed.
    assert.equal(run.reading.usage.costUsd.toFixed(5), '0.00090');
  });
});
