import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { getEventListeners } from 'node:events';
import { join } from 'node:path';
import { callMcpTool } from '../../src/mcp/client/call-tool';
import { recordedCalls, startHttpServer, stdioServer } from '../support/mcp-server.js';
import { bareEnvironment, scratch } from '../support/scratch';
import { until } from '../support/until';

const env = bareEnvironment({ TOKEN: 'made-up' });
const never = new AbortController().signal;

/** A process that has ended but has not been collected counts as ended. */
const alive = (pid) =>
  /^[^Z\s]/.test(
    spawnSync('ps', ['-o', 'stat=', '-p', String(pid)])
      .stdout.toString()
      .trim(),
  );

describe('an MCP call over stdio', () => {
  let cwd, callsFile;
  beforeEach(() => {
    cwd = scratch();
    callsFile = join(cwd, 'calls');
  });
  const call = (tool, more = {}, signal = never) =>
    callMcpTool({ server: stdioServer(callsFile), tool, args: {}, cwd, env, ...more }, signal);

  it('calls the tool once, and leaves no process or listener', async () => {
    const result = await call('get_issue', { args: { number: 12 } });
    assert.deepEqual(result, { ok: true, output: 'Issue 12: the export is missing' });
    const calls = recordedCalls(callsFile);
    assert.equal(calls.length, 1);
    assert.equal(alive(calls[0].pid), false);
    assert.equal(getEventListeners(never, 'abort').length, 0);
  });

  it("runs in the workspace, with the server's variables filled in from the task's", async () => {
    const server = stdioServer(callsFile);
    server.env.KEY = 'key-${TOKEN}-${ABSENT:-none}';
    assert.equal((await call('place', { server, args: { variable: 'KEY' } })).output, `${cwd} key-made-up-none`);
  });

  it('gives an answer as an argument, or in _meta alone to a tool that takes no such argument', async () => {
    assert.equal(JSON.parse((await call('ask')).output).status, 'need_input');
    assert.deepEqual(await call('ask', { answer: 'blue' }), { ok: true, output: 'Painted blue' });
    assert.deepEqual(await call('ask_strictly', { answer: 'red' }), { ok: true, output: 'Painted red' });
  });

  it('reports a crash with what the server printed', async () => {
    const { ok, output } = await call('crash');
    assert.equal(ok, false);
    assert.match(output, /exit code 3[^]*Out of cheese/);
  });

  it('names a missing program and a missing variable', async () => {
    const missing = await call('echo', { server: { command: join(cwd, 'absent'), args: [], env: {} } });
    assert.match(missing.output, /absent" was not found/);
    const unset = await call('echo', { server: { ...stdioServer(callsFile), env: { A: '${NOT_SET}' } } });
    assert.match(unset.output, /use NOT_SET, which the task does not have/);
    assert.deepEqual([missing.ok, unset.ok], [false, false]);
  });

  it("ends the server's children, even one that ignores SIGTERM", async () => {
    const { output } = await call('leave_child');
    assert.match(output, /^\d+$/);
    await until('the child to end', () => !alive(output));
  });

  it('rejects on an abort, with the server ended', async () => {
    const controller = new AbortController();
    const pending = call('hang', {}, controller.signal);
    const { pid } = await until('the call', () => recordedCalls(callsFile)[0]);
    controller.abort(new Error('cancelled'));
    await assert.rejects(pending, /cancelled/);
    assert.equal(alive(pid), false);
  });
});

describe('an MCP call over streamable HTTP', () => {
  let http;
  beforeEach(async () => (http = await startHttpServer('made-up')));
  afterEach(() => http.close());
  const call = (tool, args = {}, token = '${TOKEN}') => {
    const server = { url: http.url, headers: { Authorization: `Bearer ${token}` } };
    return callMcpTool({ server, tool, args, cwd: scratch(), env }, never);
  };

  it('sends its headers, calls once and ends its session', async () => {
    assert.deepEqual(await call('echo', { text: 'héllo' }), { ok: true, output: 'héllo' });
    assert.equal(http.calls.length, 1);
    assert.equal(http.sessions.size, 0);
  });

  it('puts every kind of content into text, structured content last', async () => {
    assert.equal((await call('mixed')).output, 'A picture\n[image: image/png]\n{"width":1}');
  });

  it("fails on the tool's error, an unknown tool, wrong arguments and a refusal", async () => {
    assert.deepEqual(await call('fail'), { ok: false, output: 'The tracker is closed' });
    for (const [result, cause] of [
      [await call('absent'), /absent not found/],
      [await call('get_issue', { number: 'twelve' }), /number/],
      [await call('echo', {}, 'wrong'), /HTTP 401.*Who are you/],
      [await call('echo', {}, 'two\nlines'), /^(?!.*lines).*header Authorization/],
    ]) {
      assert.equal(result.ok, false);
      assert.match(result.output, cause);
    }
  });

  it('fails, and does not wait for ever, when the connection drops mid-call', async () => {
    const pending = call('hang');
    await until('the call', () => http.calls.length);
    http.dropConnections();
    assert.equal((await pending).ok, false);
    assert.equal(http.calls.length, 1);
  });
});
