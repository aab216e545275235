import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { trace, useDrover } from '../../support/engine';
import { recordedCalls, stdioServer } from '../../support/mcp-server.js';
import { held, turn } from '../../support/model';
import { git, scratch } from '../../support/scratch';
import { until } from '../../support/until';

const write = (path, content = 'text\n') => ({ write: { path, content } });
const prompts = ({ model }) => model.requests.filter(({ results }) => results.length === 0).map(({ prompt }) => prompt);
const agents = ({ sessions }) => sessions.filter(({ kind }) => kind === 'agent');
const limited = (task) => task.state === 'queued' && task.reason === 'limit';
const lastResult = ({ model }) => model.requests.at(-1).results.at(-1);

describe('a task with the real Claude Code', () => {
  const start = useDrover();

  it('is committed on its branch with its message and cost, and takes a follow-up in the same conversation', async () => {
    const drover = await start({ script: turn(write('a.txt'), 'Wrote it.'), files: { 'NOTES.md': 'notes' } });
    const options = {
      model: 'claude-haiku-4-5',
      context: 'NOTES.md',
      instructions: 'Speak like a drover.',
      denyTools: 'WebFetch',
    };
    const id = await drover.add({ prompt: 'Write a.txt', ...options, args: ['--disallowedTools', 'WebSearch'] });
    const task = await drover.reach(id, (task) => task.state === 'review' && task.usage.costUsd > 0);

    assert.deepEqual([task.summary, task.diff], ['Wrote it.', { files: 1, added: 1, removed: 0 }]);
    assert.equal(git(drover.repo, 'show', `${task.branch}:a.txt`), 'text');
    assert.equal(git(drover.repo, 'status', '--porcelain', '--branch'), '## trunk');
    const [{ model, prompt, system, body }] = drover.model.requests;
    assert.match(model, /haiku/);
    assert.match(prompt, /NOTES\.md[^]*Write a\.txt/);
    assert.match(system, /Speak like a drover/);
    assert.match(system, /need_input/);
    assert.deepEqual(
      body.tools.filter(({ name }) => /^Web/.test(name)),
      [],
    );

    drover.model.script = turn(write('b.txt'), 'Wrote b too.');
    await drover.api.send({ task: id, text: 'And b.txt' });
    const again = await drover.reach(id, ({ state, summary }) => state === 'review' && summary === 'Wrote b too.');
    assert.deepEqual([again.attempts, again.diff.files, agents(again).length, again.results.length], [1, 2, 1, 1]);
    assert.equal(drover.model.requests.at(-1).prompts.length, 2);
  });

  it('runs a command, an MCP call and a prompt that asks, and is answered after a restart', async () => {
    const calls = join(scratch(), 'calls');
    const drover = await start({
      files: { '.drover/config.yaml': JSON.stringify({ mcpServers: { tracker: stdioServer(calls) } }) },
      script: (request) =>
        request.prompts.length === 1
          ? 'I need to know.\n{"status": "need_input", "question": "Which colour?", "options": ["red", "blue"]}'
          : turn(write('colour.txt', request.prompt), 'Painted.')(request),
    });
    const steps = [
      { run: 'echo ran >> log; echo from-command' },
      { mcp: { server: 'tracker', tool: 'echo', args: { text: 'from-mcp' } } },
      { prompt: 'Paint it' },
    ];
    const id = await drover.add({ steps });
    assert.equal((await drover.reach(id, 'waiting')).results.length, 2);
    await drover.restart();
    assert.deepEqual((await drover.answer(id, 'blue')).options, ['red', 'blue']);

    const task = await drover.reach(id, 'review');
    assert.deepEqual(
      task.results.map(({ output }) => output),
      ['from-command', 'from-mcp', 'Painted.'],
    );
    assert.deepEqual([await drover.read(id, 'log'), await drover.read(id, 'colour.txt')], ['ran\n', 'blue']);
    assert.match(prompts(drover)[0], /from-command[^]*from-mcp[^]*Paint it/);
    assert.deepEqual([prompts(drover).length, recordedCalls(calls).length], [2, 1]);
    await until('the last event', () => drover.eventsOf(id).includes('task.completed'));
    const counted = ['step.started', 'step.completed', 'question.asked', 'question.answered', 'task.started'];
    assert.deepEqual(
      counted.map((type) => drover.eventsOf(id).filter((each) => each === type).length),
      [3, 3, 1, 1, 1],
    );
  });

  it('waits when interrupted, until a follow-up', async () => {
    const drover = await start({
      script: ({ prompt }) => (prompt.includes('Other way') ? 'Went the other way.' : held().reply),
    });
    const id = await drover.add({ prompt: 'Go' });
    await until('a request', () => drover.model.requests.length);
    await drover.reach(id, ({ session }) => session?.activity === 'working');
    await drover.api.interrupt({ task: id });
    assert.equal((await drover.reach(id, 'waiting')).reason, 'interrupted');
    await drover.api.send({ task: id, text: 'Other way' });
    assert.equal((await drover.reach(id, 'review')).summary, 'Went the other way.');
  });

  it('finishes a turn while no engine runs, and the next engine catches up once', async () => {
    const reply = held();
    const drover = await start({ script: turn(reply.reply, 'Wrote it.') });
    const id = await drover.add({ prompt: 'Write' });
    await until('a request', () => drover.model.requests.length);
    await drover.stop();
    reply.release({ write: { path: 'a', content: 'x' } });
    await until('the last request', () => drover.model.requests.length === 2);
    await drover.start();

    const task = await drover.reach(id, 'review');
    assert.deepEqual([task.summary, agents(task).length, drover.model.requests.length], ['Wrote it.', 1, 2]);
    assert.equal((await drover.api.timeline({ task: id })).filter(({ kind }) => kind === 'tool').length, 1);
  });

  it('is resumed in its conversation when killed, and the timeline says so', async () => {
    const pids = trace();
    const drover = await start({
      script: (request) =>
        request.prompts.length > 1 ? 'Carried on.' : turn({ shell: pids.add('$PPID') }, held().reply)(request),
    });
    const id = await drover.add({ prompt: 'The first prompt', allowTools: 'Bash' });
    await until('the second request', () => drover.model.requests.length === 2);
    process.kill(Number(pids.lines()[0]), 'SIGKILL');

    const task = await drover.reach(id, 'review');
    assert.deepEqual([task.summary, task.attempts, agents(task).length], ['Carried on.', 1, 2]);
    assert.match(drover.model.requests.at(-1).history, /The first prompt/);
    assert.match((await drover.decisions(id)).join(), /Resuming the conversation.*signal 9/);
  });

  it('is left to wait out a subscription limit, while the account’s other agents are ended', async () => {
    const both = held();
    const drover = await start({ script: () => both.reply, cli: { subscription: true } });
    const ids = await drover.submit({ tasks: [{ prompt: 'One' }, { prompt: 'Other' }] });
    await until('both requests', () => drover.model.requests.length === 2);
    both.release({ limit: { resetsAtMs: Date.now() + (process.env.DROVER_TEST_FULL ? 65_000 : 3_600_000) } });
    const tasks = await Promise.all(ids.map((id) => drover.reach(id, limited)));
    assert.equal(tasks.filter(({ session }) => session).length, 1);
    if (!process.env.DROVER_TEST_FULL) return;

    drover.model.script = () => 'Done.';
    const finished = await Promise.all(ids.map((id) => drover.reach(id, 'review', 240_000)));
    assert.deepEqual(finished.map((task) => agents(task).length).sort(), [1, 2]);
  }).timeout(300_000);
});

describe('questions from the real Claude Code', () => {
  const start = useDrover();

  it('take several parts, several choices and free text, and refuse what does not fit', async () => {
    const ask = [
      { question: 'Which formats?', options: ['CSV', 'JSON', 'XML'], multiple: true },
      { question: 'What name?', options: ['export', 'dump'] },
    ];
    const drover = await start({ script: turn({ write: { path: 'a.txt', content: 'x' } }, { ask }, 'Thanks.') });
    const id = await drover.add({ prompt: 'Export' });
    const { id: question, location } = await drover.question(id);
    assert.equal(location.file, `${(await drover.reach(id, 'waiting')).worktree}/a.txt`);
    await assert.rejects(drover.api.answer({ question, answer: 'CSV' }), { code: 'invalid_answer' });
    await drover.api.answer({ question, answer: 'csv, xml\nmy own name' });
    await assert.rejects(drover.api.answer({ question, answer: 'JSON\ndump' }), { code: 'question_closed' });

    await drover.reach(id, 'review');
    assert.match(lastResult(drover), /CSV, XML[^]*my own name/);
    await until('the last event', () => drover.eventsOf(id).includes('task.completed'));
    assert.deepEqual(drover.eventsOf(id).slice(3, -2), [
      'question.asked',
      'task.waiting',
      'question.answered',
      'task.resumed',
    ]);
  });

  it('are withdrawn when answered in the terminal', async () => {
    const drover = await start({ script: turn({ shell: 'node -e 1' }, 'Ran it.') });
    const id = await drover.add({ prompt: 'Run' });
    const { session } = await drover.question(id);
    await until('the dialog', async () => /1\. Yes/.test((await drover.api.output({ session })).text));
    // Claude Code ignores a key in a dialog's first moments. One Enter too many does nothing at its empty prompt.
    await until('the key to be taken', async () => {
      await drover.api.type({ session, data: '\r' });
      await setTimeout(300);
      return (await drover.api.questions({ task: id })).length === 0;
    });
    await drover.reach(id, 'review');
    assert.ok(drover.eventsOf(id).includes('question.withdrawn'));
  });

  it('include a plan and a permission, but none for the check', async () => {
    const command = "node -e \"fs.writeFileSync('ran', '')\"";
    const check = 'sh check.sh';
    const drover = await start({
      files: { 'check.sh': 'echo checked; test -e ran' },
      script: turn({ plan: '# Plan\nDo it.' }, { shell: command }, { shell: check }, 'Done.'),
    });
    const id = await drover.add({ prompt: 'Plan', permissions: 'plan', check });
    assert.match((await drover.answer(id, 'Approve')).detail.text, /Do it/);
    assert.equal((await drover.answer(id, 'Allow for this task')).detail.text, command);

    const task = await drover.reach(id, 'review');
    assert.match(drover.model.requests.at(-1).results.join('\n'), /approved[^]*checked/);
    assert.deepEqual([task.check, task.diff.files], ['passed', 1]);
    assert.equal(drover.eventsOf(id).filter((type) => type === 'question.asked').length, 2);
  });
});
