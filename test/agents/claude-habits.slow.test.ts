import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { held, turn } from '../support/model';
import { scratch, writeFiles } from '../support/scratch';
import { until } from '../support/until';
import { agentBench, never } from './harness';

const cents = (usd: number) => Math.round(usd * 100);

describe('Claude Code, beyond the contract', function () {
  this.timeout(120_000);
  let bench: Awaited<ReturnType<typeof agentBench>>;
  afterEach(() => bench.dispose());

  async function started(request = {}, { usersSettings = undefined, ...setup } = {}) {
    bench = await agentBench('claude', setup);
    if (usersSettings) writeFiles(bench.env.CLAUDE_CONFIG_DIR, { 'settings.json': JSON.stringify(usersSettings) });
    return bench.start(request);
  }
  const lastRequest = () => bench.model.requests.at(-1);

  it('holds a prompt back at the trust dialog, which is a question answered by label', async () => {
    const run = await started({}, { trusted: false });
    const sent = run.send('Hello');
    const [ask] = (await run.until('dialog')).asks;
    assert.deepEqual(ask.parts[0].options, [{ label: 'No, exit' }, { label: 'Yes, I trust this folder' }]);
    const choose = (label) => run.session.answer(ask.key, { kind: 'choices', choices: [{ labels: [label] }] }, never);
    await assert.rejects(choose('Maybe'), { code: 'answer_not_taken' });
    await choose('Yes, I trust this folder');
    await sent;
    assert.equal((await run.until(({ message }) => message)).screenOnly, false);
    assert.equal(lastRequest().prompt, 'Hello');
  });

  it('offers the keys of a dialog that has no menu', async () => {
    const run = await started();
    await run.until('idle');
    await run.type('\x1b[200~/status\x1b[201~\r');
    const [{ parts }] = (await run.until('dialog')).asks;
    const { label } = parts[0].options.find((option) => /^esc/i.test(option.label));
    assert.equal((await run.answer({ kind: 'choices', choices: [{ labels: [label] }] })).activity, 'idle');
  });

  it("adds up cost across a clear and a resume, and still shows the user's status line", async () => {
    const statusLine = { type: 'command', command: `grep -q session_id && echo "the user's own line" # a comment` };
    const run = await started({}, { usersSettings: { statusLine } });
    bench.model.script = () => ({ text: 'Paid.', usage: { input: 100_000, output: 0 } });
    await run.prompt('One');
    const first = await run.until(({ usage, contextPercent }) => usage.costUsd > 0 && contextPercent);
    const each = cents(first.usage.costUsd);
    assert.equal(first.usage.costBasis, 'reported');
    assert.ok(first.contextPercent >= 10 && first.contextPercent <= 50);
    await run.shows("the user's own line");
    await run.prompt('Two, cleared before the status line can tell its cost');
    await run.prompt({ kind: 'clear' });
    const { conversation } = await run.prompt('Three');
    await run.until(({ usage }) => cents(usage.costUsd) === 3 * each);
    await run.end();

    const resumed = await bench.start({ resume: conversation });
    await resumed.prompt('Four');
    assert.equal(cents((await resumed.until(({ usage }) => usage.costUsd > 0)).usage.costUsd), each);
    assert.deepEqual(JSON.parse(readFileSync(join(bench.env.CLAUDE_CONFIG_DIR, 'settings.json'), 'utf8')), {
      statusLine,
    });
  });

  it('holds off while the user types, keeps their draft, and notes the prompt that they then send', async () => {
    const run = await started();
    await run.until('idle');
    await run.type('my own draft');
    const { userInputAtMs } = await run.until((reading) => reading.userInputAtMs);
    assert.equal(run.session.acceptsInput, false);
    await run.prompt('Automatic');
    assert.ok(Date.now() - userInputAtMs >= 3000);
    assert.equal(lastRequest().prompt, 'Automatic');
    await run.shows('my own draft');
    await run.type('\r');
    await run.until(({ turns, activity }) => turns === 2 && activity === 'idle');
    const prompts = run.notes.filter(({ kind }) => kind === 'prompt');
    assert.deepEqual(
      prompts.map(({ text }) => text),
      ['my own draft'],
    );
  });

  it('keeps an ask through a hand-over, withdraws it when answered in the terminal, and types nothing at it', async () => {
    const run = await started({ options: { permissions: 'ask' } });
    const command = 'touch begun && until [ -e go ]; do sleep 0.1; done';
    bench.model.script = (request) => (request.prompt === 'Run' ? turn({ shell: command }, 'Ran.')(request) : 'Next.');
    const { asks } = await run.prompt('Run');
    assert.deepEqual(asks[0].tool, { name: 'shell', subject: command });
    run.detach();
    await run.attach();
    assert.equal(run.reading.asks[0].key, asks[0].key);
    await assert.rejects(run.session.send({ id: 'early', kind: 'clear' }, AbortSignal.timeout(1500)), {
      name: 'TimeoutError',
    });
    assert.ok(!existsSync(join(bench.cwd, 'begun')));
    await run.shows('Do you want to proceed?');
    await until('the key to be taken', async () => existsSync(join(bench.cwd, 'begun')) || void (await run.type('1')));
    assert.deepEqual((await run.until('working')).asks, []);
    writeFiles(bench.cwd, { go: '' });
    assert.equal((await run.until('idle')).message, 'Ran.');
  });

  it('tells an engine that was away that the session was ended while it asked', async () => {
    const run = await started({ options: { permissions: 'ask' } });
    const gate = held();
    bench.model.script = () => gate.reply;
    await run.send('Write');
    run.detach();
    gate.release({ write: { path: 'a.txt', content: 'one\n' } });
    await run.shows('Do you want to create');
    await run.end();
    await run.attach();
    const { activity, beforeExit, asks } = run.reading;
    assert.deepEqual([activity, beforeExit], ['exited', 'permission']);
    assert.deepEqual(
      [asks[0].detail, asks[0].location],
      [{ format: 'diff', text: '+one' }, { file: join(bench.cwd, 'a.txt') }],
    );
    await assert.rejects(run.send('Too late'), { code: 'session_exited' });
  });

  it("is not idle when the user's own Stop hook sends the agent back to work", async () => {
    const command = `grep -q '"stop_hook_active":true' || { sleep 1; echo 'Not yet' >&2; exit 2; }`;
    const run = await started({}, { usersSettings: { hooks: { Stop: [{ hooks: [{ type: 'command', command }] }] } } });
    bench.model.script = ({ history }) => (history.includes('Not yet') ? 'Really done.' : 'Done.');
    const { message, turns } = await run.prompt('Go');
    assert.deepEqual([message, turns], ['Really done.', 1]);
  });

  it('is not idle while a sub-agent runs, and passes on what the sub-agent asks', async () => {
    const run = await started({ options: { permissions: 'ask' } });
    const scout = held();
    const input = { description: 'Scout', prompt: 'Scout ahead', run_in_background: true };
    const main = turn({ tool: { name: 'Agent', input } }, 'Sent.');
    bench.model.script = (request) =>
      (request.prompt.includes('Scout ahead') ? turn(scout.reply, 'Found.') : main)(request);
    assert.deepEqual((await run.prompt('Go')).background, { shells: 0, agents: 1 });
    scout.release({ shell: 'touch found' });
    await run.until('permission');
    await run.answer({ kind: 'allow' });
    await run.until('idle');
    assert.ok(existsSync(join(bench.cwd, 'found')));
    assert.match(lastRequest().history, /Found\./);
  });

  it("honours the task's model, folders, and rules for tools", async () => {
    const other = scratch('notes');
    const options = {
      model: 'haiku',
      allowTools: ['Bash(mkdir allowed)'],
      denyTools: ['WebFetch'],
      args: ['--name=Shep'],
    };
    const check = 'node -e "console.log(6 + 36)"';
    const run = await started({ options, folders: [other], allowCommands: [check], guidance: 'Shut the gates.' });
    const note = join(other, 'note.md');
    bench.model.script = turn(
      { shell: check },
      { shell: 'mkdir allowed' },
      { write: { path: note, content: 'x' } },
      'Done.',
    );
    const { activity, lastEdited } = await run.prompt('Go');
    const { model, system, results, body } = lastRequest();
    assert.deepEqual([activity, lastEdited, results[0], existsSync(note)], ['idle', note, '42', true]);
    assert.match(model, /haiku/);
    assert.match(system, /Shut the gates\./);
    assert.ok(!JSON.stringify(body.tools).includes('"name":"WebFetch"'));
    await run.shows('Shep');
    assert.equal(bench.agent.refusals({ ...options, permissions: 'edits', args: ['--settings=x', '-c'] }).length, 2);
  });

  for (const hooks of [true, false])
    it(`waits for a background shell, takes several choices, and follows the user, 36 columns wide with hooks ${hooks ? 'on' : 'off'}`, async () => {
      const run = await started({ size: { cols: 36, rows: 30 }, options: { allowTools: ['Bash'] } }, { hooks });
      bench.model.script = turn({ background: 'until [ -e go ]; do sleep 0.1; done' }, 'Started.');
      const { activity, background } = await run.prompt('Serve');
      assert.deepEqual(
        [activity, background, run.session.acceptsInput],
        ['background', { shells: 1, agents: 0 }, false],
      );
      bench.model.script = () => 'Still going.';
      assert.equal(
        (await run.prompt({ kind: 'prompt', text: 'Stop it?', duringBackground: true })).activity,
        'background',
      );
      bench.model.script = () => 'It ended.';
      const from = run.updates.length;
      writeFiles(bench.cwd, { go: '' });
      assert.equal((await run.next(from, (reading) => reading.activity === 'idle')).message, 'It ended.');

      bench.model.script = turn(
        { ask: [{ question: 'Which?', options: ['Ewe', 'Ram', 'Lamb'], multiple: true }] },
        'Noted.',
      );
      const asked = await run.prompt('Ask');
      assert.equal(asked.asks[0]?.parts[0].multiple, true, JSON.stringify(asked) + run.session.screenTail().text);
      await run.answer({ kind: 'choices', choices: [{ labels: ['Ewe', 'Lamb'], text: 'Goat' }] });
      assert.match(lastRequest().results[0], /Ewe, Lamb, Goat/);

      bench.model.script = () => held().reply;
      await run.type('by hand');
      await run.shows('by hand');
      await run.type('\r');
      await run.until(() => run.notes.some(({ kind, text }) => kind === 'prompt' && text === 'by hand'));
      await run.type('\x1b');
      assert.equal((await run.until('idle')).interrupted, true);
    });

  for (const hooks of [true, false])
    it(`tells limits, empty credit and a bad login apart, and buys nothing, with hooks ${hooks ? 'on' : 'off'}`, async () => {
      const run = await started({}, { hooks, subscription: true });
      const troubleAfter = async (...replies) => {
        bench.model.script = turn(...replies);
        return (await run.prompt('Go')).trouble;
      };
      const limitIn = (hours: number) => ({ limit: { resetsAtMs: Date.now() + hours * 3_600_000 } });
      const soon = await troubleAfter({ text: 'Looking.', shell: 'ls' }, limitIn(1));
      assert.deepEqual([soon.kind, soon.resumesItself], ['limit', true]);
      const late = await troubleAfter(limitIn(72));
      assert.deepEqual(
        [late.kind, late.resumesItself, Math.round((late.resetsAtMs - Date.now()) / 3_600_000)],
        ['limit', false, 72],
      );
      await run.shows('Upgrade your plan');
      assert.equal(
        (await troubleAfter({ error: { status: 400, message: 'Your credit balance is too low' } })).kind,
        'credit',
      );
      assert.equal((await troubleAfter({ error: { status: 401, message: 'Expired' } })).kind, 'login');
    });
});
