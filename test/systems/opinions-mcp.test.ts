import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { compileFunction } from 'node:vm';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { build } from 'esbuild';
import { root } from '../cli/drover';
import { turn } from '../support/model';
import { PATIENCE_MS, useUser } from './opinions/fixture';

/** The server that the extension offers for a folder. The test editor has its chat switched off, so a stand-in takes the offer. */
async function offeredToChat(folder) {
  const entryPoints = [join(root, 'src/editor/commands/chat.ts')];
  const { outputFiles } = await build({
    entryPoints,
    bundle: true,
    write: false,
    platform: 'node',
    external: ['vscode'],
  });
  let offered;
  const vscode = {
    EventEmitter: class {},
    McpStdioServerDefinition: function (_label, command, args, { ELECTRON_RUN_AS_NODE }) {
      Object.assign(this, { command, args, env: { ELECTRON_RUN_AS_NODE } });
    },
    version: '1.101.0',
    lm: {
      registerMcpServerDefinitionProvider: (_id, provider) => ([offered] = provider.provideMcpServerDefinitions()),
    },
    workspace: {
      isTrusted: true,
      workspaceFolders: [{ name: 'repo', uri: { scheme: 'file', fsPath: folder } }],
      onDidChangeWorkspaceFolders() {},
      onDidGrantWorkspaceTrust() {},
    },
  };
  const module = { exports: {} };
  const load = (name) => (name === 'vscode' ? vscode : createRequire(import.meta.url)(name));
  compileFunction(outputFiles[0].text, ['module', 'require'])(module, load);
  module.exports.offerToChat({ subscriptions: [], asAbsolutePath: (path) => join(root, path) });
  return offered;
}

describe('`drover mcp`, with the client of the official SDK', function () {
  this.timeout(PATIENCE_MS);
  const start = useUser();
  const clients = [];
  afterEach(() => Promise.all(clients.splice(0).map((client) => client.close())));

  async function connect(me, server) {
    const client = clients[clients.push(new Client({ name: 'chat', version: '1' })) - 1];
    await client.connect(
      new StdioClientTransport({ command: me.command, args: ['mcp'], ...server, env: { ...me.env, ...server.env } }),
    );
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
    const { client, call } = await connect(me, await offeredToChat(me.repo));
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
    const inWorktree = await connect(me, { cwd: (await me.json('show', id)).worktree });
    assert.equal((await inWorktree.call('list_tasks')).tasks.length, 1);
    await assert.rejects(inWorktree.call('queue_tasks', { tasks: [{ prompt: 'Mine' }] }), /not given "delegate"/);
  });
});
