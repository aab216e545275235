import assert from 'node:assert/strict';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { held, turn, useFakeDrover } from '../support/fake-engine';

const agents = ({ sessions }) => sessions.filter(({ kind }) => kind === 'agent');
const limited = (task) => task.state === 'queued' && task.reason === 'limit';

describe('agent processes', () => {
  const start = useFakeDrover();

  it('finish a turn while no engine runs, and the next engine catches up once', async () => {
    const reply = held();
    const drover = await start({ script: turn(reply.reply, 'Wrote it.') });
    const id = await drover.add({ prompt: 'Write' });
    await drover.until('a request', () => drover.model.requests.length);
    await drover.stop();
    reply.release({ write: { path: 'a', content: 'x' } });
    await drover.until('the last request', () => drover.model.requests.length === 2);
    await drover.start();

    const task = await drover.reach(id, 'review');
    assert.deepEqual([task.summary, agents(task).length, drover.model.requests.length], ['Wrote it.', 1, 2]);
    assert.equal((await drover.api.timeline({ task: id })).filter(({ kind }) => kind === 'tool').length, 1);
  });

  it('are resumed in their conversation when killed, but only so often in one turn', async () => {
    const drover = await start({ script: () => held().reply });
    const id = await drover.add({ prompt: 'The first prompt' });
    for (let kills = 1; kills <= 6; kills++) {
      await drover.until('a request', () => drover.model.requests.length === kills);
      drover.processes().at(-1).kill();
    }
    assert.match((await drover.reach(id, 'failed')).detail, /signal 9. It had been restarted 5 times/);
    assert.match(drover.model.requests.at(-1).history, /The first prompt/);
  });

  it('are ended when idle, unless viewed, and resumed by id with their cost adding up', async () => {
    const drover = await start({ script: ({ prompts }) => `Turn ${prompts.length}.` });
    const id = await drover.add({ prompt: 'First' });
    const first = await drover.reach(id, ({ state, usage }) => state === 'review' && usage.costUsd > 0);
    const viewing = drover.api.view(first.session.id, () => undefined);
    const other = await drover.add({ prompt: 'Unwatched' });
    await drover.reach(other, 'review');
    const idleAtMs = drover.now();
    await drover.reach(other, ({ session }) => !session);
    assert.equal(drover.now() - idleAtMs, 3 * MINUTE_MS);
    await drover.pass(HOUR_MS);
    assert.equal((await drover.get(id)).session.id, first.session.id);
    viewing.dispose();
    await drover.reach(id, ({ session }) => !session);

    await drover.api.send({ task: id, text: 'Second' });
    const second = await drover.reach(
      id,
      ({ state, summary, session }) => state === 'review' && summary === 'Turn 2.' && !session,
    );
    assert.equal(second.usage.costUsd, 2 * first.usage.costUsd);
  });

  it('are capped: the longest waiting is ended, and later resumed with its answer', async () => {
    const drover = await start({
      script: (request) =>
        request.prompts[0] === 'Quick' ? 'Done.' : turn({ shell: 'touch ran' }, 'Ran it.')(request),
      settings: { maxLiveAgents: 1 },
    });
    const waiting = await drover.add({ prompt: 'Ask' });
    await drover.reach(waiting, 'waiting');
    await drover.reach(await drover.add({ prompt: 'Quick' }), 'review');
    assert.deepEqual([(await drover.get(waiting)).state, (await drover.get(waiting)).session], ['waiting', undefined]);
    await drover.restart();
    await drover.answer(waiting, 'Allow');

    const task = await drover.reach(waiting, 'review');
    assert.deepEqual([task.diff.files, task.attempts], [1, 1]);
    assert.match(drover.model.requests.at(-1).prompt, /The answer is: Allow/);
    assert.equal(drover.eventsOf(waiting).filter((type) => type === 'question.asked').length, 1);
  });
});

describe('accounts', () => {
  const start = useFakeDrover();

  it('are held at a limit, with no attempt spent, until one task has probed', async () => {
    const probe = held();
    const drover = await start({ script: () => ({ limit: { resetsAtMs: drover.now() + HOUR_MS } }) });
    const first = await drover.add({ prompt: 'First' });
    await drover.reach(first, limited);
    const [later, command] = await drover.submit({ tasks: [{ prompt: 'Later' }, { steps: [{ run: 'true' }] }] });
    await drover.reach(command, 'done');
    await drover.restart();
    assert.ok(limited(await drover.get(later)));
    assert.equal((await drover.api.queue()).holds.length, 1);

    drover.model.script = () => probe.reply;
    await drover.api.releaseHolds();
    await drover.reach(first, ({ session }) => session?.activity === 'working');
    assert.ok(limited(await drover.get(later)));
    probe.release();
    assert.equal((await drover.reach(first, 'review')).attempts, 1);
    await drover.reach(later, 'review');
  });

  for (const [when, lateMs, requests] of [
    ['20 s after the minute that was named', 20_000, 2],
    ['later still, as when clocks differ', 100_000, 4],
  ] as const)
    it(`go on soon after a limit that ends ${when}`, async () => {
      const drover = await start();
      const namedMs = drover.now() + HOUR_MS;
      let answeredAtMs;
      drover.model.script = () => {
        if (drover.now() < namedMs + lateMs) return { limit: { resetsAtMs: namedMs, rounded: true } };
        answeredAtMs = drover.now();
        return 'Done.';
      };
      await drover.reach(await drover.add({ prompt: 'Go' }), 'review');
      assert.equal(drover.model.requests.length, requests);
      assert.ok(answeredAtMs - namedMs - lateMs < 60_000);
    });

  it('hold an interactive session too, and leave its agent to the user', async () => {
    const drover = await start({ script: () => ({ limit: { resetsAtMs: drover.now() + HOUR_MS } }) });
    const { id } = await drover.api.newSession({ folder: drover.repo });
    await drover.reach(id, ({ reason }) => reason === 'idle');
    await drover.api.send({ task: id, text: 'Go' });
    const task = await drover.reach(id, limited);
    assert.deepEqual([task.session.activity, drover.model.requests.length], ['limit', 1]);
  });

  it('stay held past the reset when resuming is switched off', async () => {
    const drover = await start({
      script: () => ({ limit: { resetsAtMs: drover.now() + 120_000 } }),
      settings: { resumeAfterLimit: false },
      cli: { subscription: true },
    });
    const id = await drover.add({ prompt: 'Go' });
    const task = await drover.reach(id, limited);
    assert.deepEqual(
      [task.startsAtMs, task.session, (await drover.api.queue()).holds[0].untilMs],
      [undefined, undefined, undefined],
    );
    await drover.pass(HOUR_MS);
    assert.deepEqual([limited(await drover.get(id)), drover.model.requests.length], [true, 1]);
  });

  it('leave one agent to wait out a subscription limit, and end the others', async () => {
    const both = held();
    const drover = await start({ script: () => both.reply, cli: { subscription: true } });
    const ids = await drover.submit({ tasks: [{ prompt: 'One' }, { prompt: 'Other' }] });
    await drover.until('both requests', () => drover.model.requests.length === 2);
    both.release({ limit: { resetsAtMs: drover.now() + HOUR_MS } });
    const tasks = await Promise.all(ids.map((id) => drover.reach(id, limited)));
    assert.equal(tasks.filter(({ session }) => session).length, 1);

    drover.model.script = () => 'Done.';
    const finished = await Promise.all(ids.map((id) => drover.reach(id, 'review')));
    assert.deepEqual(finished.map((task) => agents(task).length).sort(), [1, 2]);
  });

  it('hand a limited task to its fallback, in the same workspace and with a recap', async () => {
    const drover = await start({
      script: (request) =>
        request.cli === 'codex'
          ? 'Took over.'
          : turn({ write: { path: 'half', content: 'x' } }, { limit: { resetsAtMs: drover.now() + HOUR_MS } })(request),
    });
    const task = await drover.reach(await drover.add({ prompt: 'The goal', fallback: 'codex' }), 'review');
    assert.deepEqual([task.agent, task.summary, task.attempts, task.diff.files], ['codex', 'Took over.', 1, 1]);
    assert.match(drover.model.requests.at(-1).prompt, /taking over[^]*The goal/);
  });

  it('raise one question for all their tasks when credit runs out', async () => {
    const drover = await start({
      script: () => ({ error: { status: 400, message: 'Your credit balance is too low' } }),
    });
    const ids = await drover.submit({ tasks: [{ prompt: 'One' }, { prompt: 'Other' }] });
    await Promise.all(ids.map((id) => drover.reach(id, (task) => task.state === 'waiting' || limited(task))));
    const questions = await drover.api.questions();
    assert.equal(questions.length, 1);

    drover.model.script = () => 'Done.';
    await drover.api.answer({ question: questions[0].id, answer: 'Try again' });
    const tasks = await Promise.all(ids.map((id) => drover.reach(id, 'review')));
    assert.deepEqual(
      tasks.map(({ attempts }) => attempts),
      [1, 1],
    );
  });

  it('price tokens from a setting, or say up front that a budget cannot be enforced', async () => {
    const drover = await start({ script: () => ({ text: 'Done.', usage: { input: 1000, output: 100 } }) });
    const [unpriced] = await drover.submit({ prompt: 'Go', agent: 'codex', budget: 1 }, { draft: true });
    assert.match((await drover.get(unpriced)).warning, /cannot be enforced/);

    await drover.api.configure({ settings: { prices: { codex: { input: 10, output: 100 } } } });
    const id = await drover.add({ prompt: 'Go', agent: 'codex', budget: 1 });
    const { usage, warning } = await drover.reach(id, ({ state, usage }) => state === 'review' && usage.costUsd > 0);
    assert.deepEqual([usage.costUsd, usage.costBasis, warning], [0.02, 'priced', undefined]);
  });
});

describe('an agent that falls silent', () => {
  const start = useFakeDrover();
  const profiles = { other: { command: 'other', args: ['{prompt}'] } };
  const fallsSilent = turn({ write: { path: 'a', content: '' } }, { screen: 'key=made-up-token ready>' });
  const judgings = ({ model }) => model.requests.filter(({ kind }) => kind === 'once');

  it("is judged by a model, which is not shown the task's secrets", async () => {
    const drover = await start({
      script: (request) =>
        request.kind === 'once' ? { json: { yes: true, reason: 'It shows a prompt.' } } : fallsSilent(request),
      settings: { profiles },
    });
    const id = await drover.add({ agent: 'other', prompt: 'Go', env: { TOKEN: 'made-up-token' } });
    assert.equal((await drover.reach(id, 'review')).diff.files, 1);
    assert.match(judgings(drover)[0].prompt, /key=\S+ ready>/);
    assert.doesNotMatch(judgings(drover)[0].prompt, /made-up-token/);
  });

  it('is never guessed at: with no judge, the user is asked', async () => {
    const drover = await start({ script: fallsSilent, settings: { judge: false, profiles } });
    const id = await drover.add({ agent: 'other', prompt: 'Go' });
    const { session } = await drover.reach(id, 'waiting');
    // The answer holds even if the session has ended meanwhile.
    await drover.api.endSession({ session: session.id });
    assert.match((await drover.answer(id, 'It has finished')).detail.text, /ready>/);
    assert.equal(agents(await drover.reach(id, 'review')).length, 1);
    assert.equal(judgings(drover).length, 0);
  });
});
