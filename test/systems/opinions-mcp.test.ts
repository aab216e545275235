import assert from 'node:assert/strict';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { turn } from '../support/model';
import { PATIENCE_MS, useUser } from './opinions/fixture';

describe('`drover mcp`, with the client of the official SDK', function () {
  this.timeout(PATIENCE_MS);
  const start = useUser();
  const clients = [];
  afterEach(() => Promise.all(clients.splice(0).map((client) => client.close())));

  async function connect(me, cwd) {
    const client = clients[clients.push(new Client({ name: 'chat', version: '1' })) - 1];
    await client.connect(new StdioClientTransport({ command: me.command, args: ['mcp'], cwd, env: me.env }));
    const call = async (name, args = {}) => {
      const { content, isError } = await client.callTool({ name, arguments: args }, undefined, {
        timeout: PATIENCE_MS,
      });
      if (isError) throw new Error(content[0].text);
      return name === 'get_diff' ? content[0].text : JSON.parse(content[0].text);
    };
    return { client, call };
  }

  it('queues a draft, reads its result and its diff, and sends a follow-up', async () => {
    const script = (request) =>
      turn({ write: { path: `${request.prompts.length}.txt`, content: 'x\n' } }, 'Written.')(request);
    const me = await start(script, { '.drover/config.yaml': 'defaults: { check: "true" }\n' });
    const { client, call } = await connect(me, me.repo);
    const { tools } = await client.listTools();
    assert.deepEqual(
      tools.map(({ name }) => name),
      ['queue_tasks', 'list_tasks', 'get_task', 'get_diff', 'send_follow_up'],
    );
    await assert.rejects(
      call('queue_tasks', { tasks: [{ prompt: 'Write', permissions: 'bypass' }] }),
      /cannot be set here/,
    );
    const [{ id, state }] = (await call('queue_tasks', { tasks: [{ prompt: 'Write' }] })).tasks;
    assert.equal(state, 'draft');

    await me.ok('enqueue', id);
    await me.ok('serve', '--until-empty');
    const [result, listed] = await Promise.all([call('get_task', { task: id }), call('list_tasks')]);
    assert.deepEqual(
      [result.state, result.check, result.summary, listed.tasks.length],
      ['review', 'passed', 'Written.', 1],
    );
    await assert.rejects(call('land', { task: id }), /Only the user/);
    await call('send_follow_up', { task: id, text: 'More' });
    await me.ok('serve', '--until-empty');
    assert.match(await call('get_diff', { task: id }), /\+\+\+ b\/1\.txt[^]*\+\+\+ b\/2\.txt/);

    await me.ok('config', 'set', 'mcpStartsTasks', 'true');
    assert.equal((await call('queue_tasks', { tasks: [{ prompt: 'Next' }] })).tasks[0].state, 'queued');
    const inWorktree = await connect(me, (await me.json('show', id)).worktree);
    assert.equal((await inWorktree.call('list_tasks')).tasks.length, 1);
    await assert.rejects(inWorktree.call('queue_tasks', { tasks: [{ prompt: 'Mine' }] }), /not given "delegate"/);
  });
});
