import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readChild } from '../../src/keeper/folder/record';
import { GOAL, longJob, reviewed } from '../respawn/long-job';
import { conversationOf, linesOf } from '../support/conversation';
import { useDrover } from '../support/engine';
import { held, turn } from '../support/model';
import { scratch } from '../support/scratch';
import { smallAgent, withSmallAgent } from '../support/small-agent';
import { until } from '../support/until';

const profiles = {
  small: smallAgent('--start=banner'),
  spare: smallAgent(),
  ...Object.fromEntries(['login', 'version', 'crash', 'rubbish'].map((way) => [way, smallAgent(`--start=${way}`)])),
  ...Object.fromEntries(['text', 'nothing'].map((way) => [way, smallAgent(`--refused=${way}`)])),
  silence: { ...smallAgent('--refused=silence'), silenceMinutes: 0.1 },
  cat: { protocol: 'acp' },
  modeless: { ...smallAgent(), mode: 'timid' },
  other: {
    protocol: 'acp',
    command: 'sh',
    args: ['-c', 'echo "Usage: other FILE"; echo "No such option" >&2; exit 2'],
  },
};

describe('tasks on an agent that speaks ACP', function () {
  this.timeout(120_000);
  const startDrover = useDrover();
  const start = (script = undefined, settings = {}) =>
    startDrover({ script, env: withSmallAgent, settings: { profiles, defaultAgent: 'small', ...settings } });
  const logOf = async (drover, { sessions }) => (await drover.api.output({ session: sessions[0].id })).text;

  it('edits unasked, asks about the rest by the usual labels, repairs its check, and leaves a log to read', async () => {
    const outside = join(scratch(), 'outside.txt');
    const work = turn(
      { text: 'First the file.', write: { path: 'a.txt', content: 'one\n' } },
      { shell: 'echo allowed by prefix' },
      { shell: 'touch b.txt' },
      { shell: 'touch b.txt' },
      { write: { path: outside, content: 'no\n' } },
      'All done.',
    );
    const repair = turn({ write: { path: 'c.txt', content: '' } }, 'Repaired.');
    const drover = await start((request) => (request.prompt.includes('The check failed') ? repair : work)(request));
    const id = await drover.add({ prompt: 'Make files', allow: ['echo'], check: 'ls a.txt b.txt c.txt' });
    const first = await drover.answer(id, 'Allow for this task');
    assert.deepEqual([first.detail.text, first.options[0], first.options.at(-1)], ['touch b.txt', 'Allow', 'Deny']);
    assert.equal((await drover.answer(id, 'Keep to the worktree')).text, `Edit ${outside}?`);

    const task = await drover.reach(id, 'review');
    assert.deepEqual([task.check, task.summary, existsSync(outside)], ['passed', 'Repaired.', false]);
    assert.match(drover.model.requests.at(-1).history, /Keep to the worktree/);
    const log = await logOf(drover, task);
    assert.match(log, /^> Make files\n+First the file\.\n\* Edit a\.txt\n {4}\+one\n/m);
    assert.match(log, /^\* Run echo allowed by prefix\n {4}allowed by prefix$/m);
    assert.doesNotMatch(log, /jsonrpc/);
  });

  it('keeps a permission that is asked while no engine runs, and sends no prompt twice', async () => {
    const first = held();
    const drover = await start(turn(first.reply, { shell: 'touch late.txt' }, 'Done.'));
    const id = await drover.add({ prompt: 'Work alone' });
    await until('its request', () => drover.model.requests.length > 0);
    const [session] = (await drover.get(id)).sessions;
    await drover.stop();
    first.release({ write: { path: 'early.txt', content: '' } });
    const folder = join(drover.home, 'sessions', session.id);
    const journal = () => readdirSync(folder).filter((name) => name.startsWith('journal.'));
    await until('the ask', () =>
      journal().some((name) => readFileSync(join(folder, name), 'utf8').includes('"permission"')),
    );
    await drover.start();
    const { id: question } = await drover.question(id);
    await drover.restart();
    assert.equal((await drover.answer(id, 'Allow')).id, question);
    const task = await drover.reach(id, 'review');
    assert.deepEqual([task.diff.files, task.sessions.length, drover.model.requests.at(-1).prompts.length], [2, 1, 1]);
  });

  it('asks by a form and by its last message, and is interrupted and then followed up', async () => {
    const asking = turn(
      { ask: [{ question: 'Which dog?', options: ['Collie', 'Kelpie'] }] },
      '{"status": "need_input", "question": "Which field?"}',
    );
    const replies = { North: () => held().reply, Stop: () => 'Stopped.' };
    const drover = await start((request) => (replies[request.prompt] ?? asking)(request));
    const id = await drover.add({ prompt: 'Ask me' });
    assert.deepEqual((await drover.answer(id, 'Kelpie')).options, ['Collie', 'Kelpie']);
    assert.equal((await drover.answer(id, 'North')).text, 'Which field?');
    await until('its request', () => drover.model.requests.at(-1).prompt === 'North');
    await drover.reach(id, ({ session }) => session?.activity === 'working');
    await drover.api.interrupt({ task: id });
    await drover.reach(id, ({ reason }) => reason === 'interrupted');
    await drover.api.send({ task: id, text: 'Stop' });
    assert.equal((await drover.reach(id, 'review')).summary, 'Stopped.');
    assert.match(drover.model.requests.at(-1).history, /"q0":"Kelpie"/);
  });

  it('resumes after a kill, gives it the answer, and does not take the replayed history for new', async () => {
    const drover = await start(({ history }) => {
      if (!history.includes('Said before')) return { text: 'Said before.', write: { path: 'a.txt', content: '' } };
      return history.includes('made-it\n') ? 'Done.' : { shell: 'echo made-it' };
    });
    const id = await drover.add({ prompt: 'Be killed' });
    const { session } = await drover.question(id);
    process.kill(readChild(join(drover.home, 'sessions', session)).pid, 'SIGKILL');
    await drover.reach(id, ({ sessions }) => sessions[0].exit);
    await drover.answer(id, 'Allow');
    const task = await drover.reach(id, 'review');
    const log = (await drover.api.output({ session: task.sessions[1].id })).text;
    assert.equal(task.usage.costUsd, 3, 'a dollar for each reply that it saved');
    assert.match(log, /Resumed conversation/);
    assert.doesNotMatch(log, /Said before/);
    const said = linesOf(await conversationOf(drover.api, id)).filter((line) => /^(reply|tool)/.test(line));
    const ran = 'tool: Run echo made-it';
    assert.deepEqual(said, ['reply: Said before.', 'tool: Edit a.txt', ran, ran, 'reply: Done.']);
    assert.equal(drover.eventsOf(id).filter((type) => type === 'question.asked').length, 1);
  });

  it('takes what a person types in its terminal, and masks a secret that comes in pieces', async () => {
    const drover = await start(({ prompt }) => `You said ${prompt}, and the key is a-very-secret-value.`);
    const { id } = await drover.api.newSession({
      folder: drover.repo,
      options: { env: { KEY: 'a-very-secret-value' } },
    });
    const { session } = await drover.reach(id, (task) => task.session?.activity === 'idle');
    for (const data of ['hellp', '\x7f', 'o', '\r']) await drover.api.type({ session: session.id, data });
    const log = () => logOf(drover, { sessions: [session] });
    await until(log, async () => (await log()).includes('You said hello, and the key is [masked].'));
  });

  it('shows its words, its list and its command while the turn goes on', async () => {
    const entries = [{ content: 'Count', status: 'in_progress', priority: 'high' }];
    const listing = { text: 'A list first.', tool: { name: 'todo', input: { entries } } };
    const drover = await start(turn(listing, { shell: 'sleep 1000' }));
    const id = await drover.add({ prompt: 'Go on for ever', allow: ['sleep'] });
    const seen = () => conversationOf(drover.api, id);
    await until('its command', async () => (await seen()).some(({ status }) => status === 'running'));
    const [reply, list] = (await seen()).filter(({ kind }) => kind === 'reply' || kind === 'todos');
    assert.deepEqual([reply.text, list.todos], ['A list first.', [{ text: 'Count', status: 'in_progress' }]]);
    await drover.api.cancel({ task: id });
    await until('its end', async () => (await seen()).some(({ status }) => status === 'failed'));
  });

  it('respawns with a new conversation in the same process', async () => {
    const job = longJob(2);
    const drover = await start(job.script);
    const task = await reviewed(drover, await drover.add({ prompt: GOAL, respawn: { maxCycles: 1, clearAbove: 0 } }));
    assert.deepEqual([job.turns.map(({ step }) => step).join(), task.sessions.length], ['work,update,work', 1]);
    job.assertFreshContexts();
    const tools = linesOf(await conversationOf(drover.api, task.id)).filter((line) => line.startsWith('tool'));
    assert.deepEqual(tools, ['tool: Edit piece-1.txt', 'tool: Edit piece-2.txt']);
  });

  it('lets no turn that its model refused reach review, however the agent ends it', async () => {
    const refusal = { error: { status: 400, message: 'The gate is shut' } };
    const afterWork = turn({ write: { path: 'half.txt', content: '' } }, refusal);
    const drover = await start((request) =>
      request.history.includes('Begin') && request.prompts.length === 1 ? afterWork(request) : refusal,
    );
    for (const [agent, prompt, cause] of [
      ['small', 'Fail', /400 The gate is shut/],
      ['text', 'Fail', /400 The gate is shut/],
      ['nothing', 'Fail', /ended its turn with no reply/],
      ['nothing', 'Begin', /ended its turn with no reply/],
      ['silence', 'Fail', /said nothing for 6s/],
    ])
      assert.match((await drover.reach(await drover.add({ agent, prompt }), 'failed')).detail, cause);
  });

  it('asks once more for a last word, where a turn ends on a tool call', async () => {
    const silent = turn({ write: { path: 'a.txt', content: '' } }, { text: '' });
    const drover = await start((request) => (request.prompts.length === 1 ? silent(request) : 'I wrote a.txt.'));
    assert.equal((await drover.reach(await drover.add({ prompt: 'Write' }), 'review')).summary, 'I wrote a.txt.');
  });

  it('goes to its fallback at a limit that it gave as text, and asks about a key that is refused', async () => {
    const limit = { limit: { resetsAtMs: Date.now() + 3_600_000 } };
    const drover = await start(({ prompt }) => {
      if (prompt.includes('Wrong key')) return { error: { status: 401, message: 'Incorrect API key' } };
      return prompt.includes('taking over') ? 'Taken over.' : limit;
    });
    const id = await drover.add({ agent: 'text', prompt: 'Use it up', fallback: 'spare' });
    assert.equal((await drover.reach(id, 'review')).summary, 'Taken over.');
    assert.match((await drover.question(await drover.add({ prompt: 'Wrong key' }))).text, /Incorrect API key.*Log in/s);
  });

  it('asks for a login that it wants at its start, and then does the whole task', async () => {
    const drover = await start();
    const id = await drover.add({ agent: 'login', prompt: 'Count the flock' });
    assert.match(
      (await drover.question(id)).text,
      /login wants a login: Authentication required.*small-agent login first/s,
    );
    writeFileSync(join(drover.env.HOME, 'logged-in'), '');
    await drover.answer(id, 'Try again');
    await drover.reach(id, 'review');
    assert.match(drover.model.requests.at(-1).prompt, /Count the flock/);
  });

  it('says why an agent cannot start, with the end of its stderr', async () => {
    const drover = await start();
    for (const [agent, cause] of Object.entries({
      version: /speaks version 2 of ACP, and Drover speaks version 1/,
      crash: /exited with code 1 before it answered initialize.*Its settings are damaged/s,
      rubbish: /not ACP: "Loading the interface…"/,
      other: /not ACP: "Usage: other FILE".*No such option/s,
      cat: /does not speak ACP/,
      modeless: /no mode "timid"\. It has careless, careful/,
    })) {
      const { detail, sessions } = await drover.reach(await drover.add({ agent, prompt: 'Start' }), 'failed');
      assert.match(detail, cause);
      assert.equal(sessions.length, 1);
    }
  });

  it('is the adviser, is refused its tools then, and leaves no session behind', async () => {
    const made = join(scratch(), 'made');
    const choice = { json: { agent: 'spare', model: '', reason: 'It is free.' } };
    const choosing = turn({ shell: `touch ${made}` }, choice);
    const script = (request) => (request.prompt.includes('JSON Schema') ? choosing(request) : 'Done.');
    const drover = await start(script, { adviserAgent: 'small' });
    const id = await drover.add({ agent: 'auto', prompt: 'Choose' });
    const { sessions } = await drover.reach(id, 'review');
    assert.ok((await drover.decisions(id)).includes('Chose spare: It is free.'), await drover.describe(id));
    assert.deepEqual([existsSync(made), readdirSync(join(drover.home, 'sessions'))], [false, [sessions[0].id]]);
  });
});
