import assert from 'node:assert/strict';
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { z } from 'zod';
import { turn } from '../support/model';
import { scratch } from '../support/scratch';
import { agentBench, never } from './harness';

const choose = (label: string) => ({ kind: 'choices', choices: [{ labels: [label] }] });
const metadata = ({ body }) => JSON.parse(body.client_metadata['x-codex-turn-metadata']);

describe('Codex', function () {
  this.timeout(120_000);
  let bench: Awaited<ReturnType<typeof agentBench>>;
  const config = () => join(bench.env.HOME, '.codex', 'config.toml');
  /** Codex keeps a memo of its own under `tui`. */
  const settings = () => ({ ...parse(readFileSync(config(), 'utf8')), tui: undefined });
  afterEach(() => bench.dispose());

  it('asks for trust in the folder, then once for trust in the hooks, and only the answers change its settings', async () => {
    bench = await agentBench('codex', { trusted: false, hookCommand: 'some-other-command' });
    const before = settings();
    const run = await bench.start();
    const sent = run.send('Begin');
    const folder = await run.until('dialog');
    assert.match(folder.asks[0].text, /Trust this folder\?/);
    assert.deepEqual(settings(), before);
    await run.session.answer(folder.asks[0].key, choose('Trust and continue'), never);

    const { asks } = await run.until(({ asks }) => asks[0]?.text.startsWith('Hooks need review'));
    assert.equal(asks[0].parts[0].options.length, 2);
    assert.equal(bench.model.requests.length, 0);
    await run.session.answer(asks[0].key, choose('Trust all and continue'), never);
    await sent;
    assert.equal((await run.until(({ message }) => message === 'Done.')).screenOnly, false);

    const second = await bench.start({ options: { permissions: 'ask' } });
    assert.equal((await second.prompt('Again')).screenOnly, false);
  });

  it("takes the task's model, instructions and folders, and keeps the user's own instructions", async () => {
    bench = await agentBench('codex');
    writeFileSync(config(), `developer_instructions = "Shut the gate."\n${readFileSync(config(), 'utf8')}`);
    const before = settings();
    const notes = scratch('notes');
    const instructions = 'Say "baa"\\ and\n\ta ✓.';
    const run = await bench.start({
      options: { model: 'gpt-6.2-sol', instructions },
      guidance: 'Be brief.',
      folders: [notes],
    });
    bench.model.script = turn(
      { write: { path: 'a.txt', content: 'x' } },
      { text: 'Written.', usage: { input: 64_600, output: 1 } },
    );
    assert.equal((await run.prompt('Write')).activity, 'idle');

    const [request] = bench.model.requests;
    assert.equal(request.model, 'gpt-6.2-sol');
    assert.ok(request.system.includes(`Shut the gate.\n\nBe brief.\n\n${instructions}`));
    assert.ok(request.history.includes(notes));
    // This model's window is some 450,000 tokens.
    const reading = await run.until(({ contextPercent }) => contextPercent === 14);
    assert.deepEqual([reading.lastEdited, reading.usage.model], [join(bench.cwd, 'a.txt'), 'gpt-6.2-sol']);
    assert.equal(run.notes.filter(({ kind }) => kind === 'tool').length, 1);
    assert.deepEqual(settings(), before);
  });

  it('asks about a newer model rather than typing into the offer', async () => {
    bench = await agentBench('codex');
    writeFileSync(config(), `model = "gpt-5.5"\n${readFileSync(config(), 'utf8')}`);
    const run = await bench.start({ size: { cols: 60, rows: 30 } });
    const sent = run.send('Begin');
    const [{ key, text, parts }] = (await run.until('dialog')).asks;
    assert.match(text, /GPT-6/i);
    await run.session.answer(key, choose(parts[0].options.at(-1).label), never);
    await sent;
    await run.until('idle');
    assert.deepEqual(
      bench.model.requests.map(({ model, prompt }) => [model, prompt]),
      [['gpt-5.5', 'Begin']],
    );
  });

  it('withdraws a permission when the turn is interrupted while its hook waits', async () => {
    bench = await agentBench('codex');
    const run = await bench.start({ options: { permissions: 'ask' } });
    bench.model.script = turn({ shell: 'touch a.txt' }, 'Done.');
    assert.equal((await run.prompt('Go')).activity, 'permission');
    await run.until(() => run.session.screenTail().text.includes('Waiting for your answer in Drover'));
    await run.session.interrupt();
    const { asks, interrupted } = await run.until('idle');
    assert.deepEqual([asks, interrupted, existsSync(join(bench.cwd, 'a.txt'))], [[], true, false]);
  });

  it('leaves its sandbox only for bypass, and keeps its own reviewer through a clear', async () => {
    bench = await agentBench('codex');
    const modes = {};
    for (const permissions of ['ask', 'edits', 'auto', 'bypass']) {
      const run = await bench.start({ options: { permissions } });
      if (permissions === 'auto') for (const input of ['Before', { kind: 'clear' }]) await run.prompt(input);
      await run.prompt('Hello');
      const { sandbox_mode, auto_review_enabled } = metadata(bench.model.requests.at(-1));
      modes[permissions] = [sandbox_mode, auto_review_enabled];
      await run.end();
    }
    assert.deepEqual(modes, {
      ask: ['read-only', false],
      edits: ['workspace-write', false],
      auto: ['workspace-write', true],
      bypass: ['danger-full-access', false],
    });
  });

  for (const hooks of [true, false])
    it(`names the file or the command that it asks about, in a narrow terminal${hooks ? '' : ' with hooks off'}`, async () => {
      bench = await agentBench('codex', { hooks });
      const run = await bench.start({ options: { permissions: 'ask' }, size: { cols: 44, rows: 30 } });
      const long = 'touch b.txt\necho a second line';
      bench.model.script = turn(
        { write: { path: 'a.txt', content: 'x' } },
        { shell: 'touch c.txt' },
        { shell: long },
        'Done.',
      );
      const file = join(bench.cwd, 'a.txt');
      const [edit] = (await run.prompt('Go')).asks;
      assert.deepEqual([edit.tool, edit.location], [{ name: 'edit', subject: file }, { file }]);
      assert.deepEqual((await run.answer({ kind: 'allow' })).asks[0].tool, { name: 'shell', subject: 'touch c.txt' });
      // The screen cannot tell a line break from a wrap, so no standing permission may match.
      assert.equal((await run.answer({ kind: 'allow' })).asks[0].tool.subject, hooks ? long : undefined);
      assert.equal((await run.answer({ kind: 'allow' })).activity, 'idle');
      assert.ok(['a.txt', 'b.txt', 'c.txt'].every((name) => existsSync(join(bench.cwd, name))));
    });

  it('shows what has scrolled away: an open question, and the start of a plan', async () => {
    bench = await agentBench('codex');
    const run = await bench.start({ size: { cols: 80, rows: 20 } });
    const long = Array.from({ length: 60 }, (_, index) => `- Step ${index}`).join('\n');
    const ask = {
      name: 'request_user_input_async',
      input: { questions: [{ title: 'Which dog?', options: ['Collie'] }] },
    };
    bench.model.script = turn({ tool: ask }, long);
    const { activity, asks } = await run.prompt('Ask, and go on');
    assert.deepEqual([activity, asks[0]?.text], ['question', 'Which dog?']);
    bench.model.script = () => 'Noted.';
    assert.equal((await run.answer(choose('Collie'))).activity, 'idle');

    const planner = await bench.start({ options: { permissions: 'plan' }, size: { cols: 80, rows: 20 } });
    bench.model.script = () => ({ plan: long });
    assert.equal((await planner.prompt('Plan')).asks[0].detail.text, long);
  });

  it('is not idle while a command that it left running lives, but is when it only says so', async () => {
    bench = await agentBench('codex');
    const run = await bench.start();
    bench.model.script = turn({ background: 'while [ ! -e stop ]; do sleep 0.1; done' }, 'Started.');
    const { activity, background, message } = await run.prompt('Start it');
    assert.deepEqual([activity, background, message], ['background', { shells: 1, agents: 0 }, 'Started.']);
    writeFileSync(join(bench.cwd, 'stop'), '');
    await run.until('idle');
    bench.model.script = turn(
      { shell: 'true' },
      'It said:\n\n1 background terminal running · /ps to view · /stop to close',
    );
    assert.equal((await run.prompt('Quote it')).activity, 'idle');
  });

  it('follows a person who clears and prompts in the terminal, and says when the login has expired', async () => {
    bench = await agentBench('codex', { hooks: false });
    const run = await bench.start();
    const { conversation } = await run.prompt('First');
    await run.type('\x1b[200~/clear\x1b[201~\r');
    await run.until(() => !run.session.screenTail().text.includes('First') && run.reading.activity === 'idle');
    bench.model.script = () => ({ error: { status: 401, message: 'No' } });
    await run.type('\x1b[200~By hand\x1b[201~\r');
    const after = await run.until((reading) => reading.trouble && reading.conversation !== conversation);
    assert.equal(after.trouble.kind, 'login');
    await run.until(() => run.notes.length > 0);
    assert.deepEqual(
      run.notes.map(({ text }) => text),
      ['By hand'],
    );
  });

  it("answers once without a shell, a patch or the user's MCP servers, also for a schema that the API cannot enforce", async () => {
    bench = await agentBench('codex');
    const started = join(scratch('server'), 'started');
    appendFileSync(config(), `\n[mcp_servers."my-server"]\ncommand = "touch"\nargs = ["${started}"]\n`);
    const patched = join(scratch('patched'), 'a.txt');
    bench.model.script = turn({ write: { path: patched, content: 'x' } }, 'Here:\n```json\n{"sheep": 3}\n```');
    const schema = z.object({ sheep: z.number(), why: z.string().optional() });
    assert.deepEqual(await bench.agent.askOnce({ prompt: 'Count', schema, env: bench.env, timeoutMs: 90_000 }, never), {
      sheep: 3,
    });
    const [{ body, prompt }] = bench.model.requests;
    assert.match(prompt, /"why"/);
    assert.equal(body.text?.format, undefined);
    assert.doesNotMatch(JSON.stringify(body.input[0]), /### `exec_command`|"spawn_agent"|web_search/);
    assert.deepEqual([started, patched].filter(existsSync), []);
    assert.ok(!existsSync(join(bench.env.HOME, '.codex', 'sessions')));
  });
});
