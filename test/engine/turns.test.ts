import assert from 'node:assert/strict';
import { MINUTE_MS } from '../../src/base/time';
import { held, turn, useFakeDrover } from '../support/fake-engine';

const write = (path, content = 'text\n') => ({ write: { path, content } });
const prompts = ({ model }) => model.requests.filter(({ results }) => results.length === 0).map(({ prompt }) => prompt);
const agents = ({ sessions }) => sessions.filter(({ kind }) => kind === 'agent');

describe('a task with an agent', () => {
  const start = useFakeDrover();

  it('waits on a plain question that changed nothing, which can be answered in the terminal', async () => {
    const drover = await start({
      script: (request) =>
        request.prompts.length === 1 ? 'Tabs or spaces?' : turn(write('a'), 'Anything else?')(request),
    });
    const id = await drover.add({ prompt: 'Format it' });
    assert.equal((await drover.question(id)).text, 'Tabs or spaces?');
    const { session } = await drover.reach(id, 'waiting');
    await drover.api.type({ session: session.id, data: 'Tabs\r' });

    assert.equal((await drover.reach(id, 'review')).summary, 'Anything else?');
    assert.ok(drover.eventsOf(id).includes('question.withdrawn'));
  });

  it('gives each step its own conversation when it names another model, and long results as a file', async () => {
    const plan = `The plan:\n${'Do a thing.\n'.repeat(400)}The end.`;
    const drover = await start({ script: ({ model }) => (/haiku/.test(model) ? plan : 'Built.') });
    const id = await drover.add({
      steps: [{ prompt: 'Plan it', model: 'claude-haiku-4-5' }, { prompt: 'Build it' }, { prompt: 'Polish it' }],
    });
    await drover.reach(id, 'review');

    assert.deepEqual(
      drover.model.requests.map((request) => request.prompts.length),
      [1, 1, 2],
    );
    assert.equal(drover.files.text(/in the file (\S+)/.exec(prompts(drover)[1])[1]), plan);
  });

  it('repairs a failing check, which it may run unasked, a bounded number of times', async () => {
    const check = 'sh check.sh';
    const drover = await start({
      commands: {
        [check]: ({ read }) => ({ output: 'wants-fixed-file', code: read('fixed') || !read('begun') ? 0 : 1 }),
      },
      script: (request) =>
        !/Mend/.test(request.prompts[0])
          ? turn(write('begun'), 'Tried.')(request)
          : turn(
              ...(request.prompts.length === 1 ? [write('begun'), { shell: check }] : [write('fixed')]),
              'Done.',
            )(request),
    });
    const [mended, hopeless] = await drover.submit({
      tasks: [
        { prompt: 'Mend it', check },
        { prompt: 'Fail it', check },
      ],
    });

    assert.equal((await drover.reach(mended, 'review')).check, 'passed');
    const failed = await drover.reach(hopeless, 'failed');
    assert.equal(failed.reason, 'check');
    assert.match(failed.detail, /after 3 repairs/);
    const opening = drover.model.requests.filter(({ results }) => results.length === 0);
    assert.equal(opening.filter(({ prompt }) => prompt.includes('wants-fixed-file')).length, 4);
    assert.ok(!drover.eventsOf(mended).includes('question.asked'));
  });

  it('fails on an API error, and tells the next attempt what failed', async () => {
    const drover = await start({
      script: ({ prompt }) =>
        /earlier attempt/.test(prompt) ? 'Fine now.' : { error: { status: 400, message: 'bad luck' } },
    });
    const task = await drover.reach(await drover.add({ prompt: 'Try', retry: { attempts: 2, delay: '1s' } }), 'review');
    assert.deepEqual(
      task.history.map(({ outcome }) => outcome),
      ['failed', 'review'],
    );
    assert.match(prompts(drover).at(-1), /bad luck[^]*Try/);
  });

  it('keeps a follow-up whose turn failed for the next attempt', async () => {
    const drover = await start();
    const id = await drover.add({ prompt: 'First' });
    await drover.reach(id, 'review');
    drover.model.script = () => ({ error: { status: 400, message: 'bad luck' } });
    await drover.api.send({ task: id, text: 'Also this' });
    await drover.reach(id, 'failed');
    drover.model.script = ({ prompt }) => `Did: ${prompt}`;
    await drover.api.retry({ task: id });
    assert.equal((await drover.reach(id, 'review')).summary, 'Did: Also this');
  });

  it('waits when interrupted, until a follow-up', async () => {
    const drover = await start({
      script: ({ prompt }) => (prompt.includes('Other way') ? 'Went the other way.' : held().reply),
    });
    const id = await drover.add({ prompt: 'Go' });
    await drover.until('a request', () => drover.model.requests.length);
    await drover.reach(id, ({ session }) => session?.activity === 'working');
    await drover.api.interrupt({ task: id });
    assert.equal((await drover.reach(id, 'waiting')).reason, 'interrupted');
    await drover.api.send({ task: id, text: 'Other way' });
    assert.equal((await drover.reach(id, 'review')).summary, 'Went the other way.');
  });

  it('says so when its agent does not stop at an interrupt', async () => {
    const drover = await start({ script: () => held().reply });
    const id = await drover.add({ prompt: 'Go' });
    await drover.reach(id, ({ session }) => session?.activity === 'working');
    drover.processes().find(({ cli }) => cli).cli.frozen = true;
    await assert.rejects(drover.api.interrupt({ task: id }), { message: /did not stop/ });
    assert.equal((await drover.get(id)).state, 'running');
  });

  it('holds follow-ups until the turn is over', async () => {
    const first = held();
    const drover = await start({ script: ({ prompt }) => (prompt === 'Go' ? first.reply : `Did: ${prompt}`) });
    const id = await drover.add({ prompt: 'Go' });
    await drover.until('a request', () => drover.model.requests.length);
    for (const text of ['one', 'one', 'two']) await drover.api.send({ task: id, text, key: text });
    first.release();
    assert.equal((await drover.reach(id, 'review')).summary, 'Did: two');
    assert.deepEqual(prompts(drover), ['Go', 'one', 'two']);
  });

  it('is stopped at its budget, and never retried', async () => {
    const costly = { ...write('a'), usage: { input: 1000, output: 200_000 } };
    const drover = await start({ script: turn(costly, held().reply), settings: { dailyBudget: 1 } });
    const id = await drover.add({ prompt: 'Spend', budget: 0.5, retry: { attempts: 3, delay: '1s' } });
    const task = await drover.reach(id, 'failed');

    assert.deepEqual([task.reason, task.attempts, agents(task)[0].exit.cause], ['budget', 1, 'ended']);
    await assert.rejects(drover.api.retry({ task: id }), { code: 'budget_spent' });
    assert.equal((await drover.api.queue()).spentTodayUsd, task.usage.costUsd);
    assert.equal((await drover.get(await drover.add({ prompt: 'More' }))).reason, 'budget');
  });

  it('is not finished while a background shell runs: the agent is asked once, then the user', async () => {
    const drover = await start({
      script: (request) =>
        request.prompts.length === 1 ? turn({ background: 'sleep 86400' }, 'Started.')(request) : 'Leaving it.',
    });
    const id = await drover.add({ prompt: 'Serve', allowTools: 'Bash' });
    assert.match((await drover.answer(id, 'Finish anyway')).text, /background shells/);
    await drover.reach(id, 'review');
    drover.model.script = () => 'Still here.';
    await drover.api.send({ task: id, text: 'More' });
    await drover.reach(id, ({ state, summary }) => state === 'review' && summary === 'Still here.');
    assert.equal(prompts(drover).filter((prompt) => /you started in the background/.test(prompt)).length, 1);
  });

  it('gets a warning, and is not stopped, when it shows no progress', async () => {
    const slow = held();
    const drover = await start({ script: () => slow.reply });
    const id = await drover.add({ prompt: 'Think' });
    await drover.pass(19 * MINUTE_MS);
    assert.equal((await drover.get(id)).warning, undefined);
    assert.equal(
      (await drover.reach(id, ({ warning }) => /No progress/.test(warning), 2 * MINUTE_MS)).state,
      'running',
    );
    slow.release();
    assert.equal((await drover.reach(id, 'review')).warning, undefined);
  });

  it('can be a plain session, which takes no slot and ends when the user finishes it', async () => {
    const drover = await start({
      script: turn(write('mine.txt'), 'Shall I go on?'),
    });
    await drover.api.pauseQueue({ paused: true });
    const { id } = await drover.api.newSession({ folder: drover.repo });
    const { session } = await drover.reach(id, ({ reason }) => reason === 'idle');
    await drover.api.type({ session: session.id, data: 'Write mine.txt\r' });
    await drover.reach(id, ({ reason, diff }) => reason === 'idle' && diff?.files === 1);
    await drover.pass(30 * MINUTE_MS);
    await drover.api.finish({ task: id });

    const task = await drover.reach(id, 'review');
    assert.equal(drover.committed(task.branch)['mine.txt'], 'text\n');
    assert.deepEqual(
      agents(task).map(({ exit }) => exit),
      [undefined],
    );
  });
});
