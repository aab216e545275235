import assert from 'node:assert/strict';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { phoneProblems } from '../../src/engine/alerts/access';
import { asking, fakeSystem, turn, useFakeDrover } from '../support/fake-engine';

const webhook = { webhookUrl: 'http://me:hunter2@127.0.0.1/farm', webhookFormat: 'ntfy' };
const echo = ({ results }) => results.join();
const tree = { question: 'Which tree?', options: ['Oak', 'Elm'] };
const asks = (...ask) => turn({ ask }, echo);
const labels = ({ actions }) => actions.map(({ label }) => label);
const codeOf = ({ message }) => /send to this topic: (\w+)/.exec(message)[1];

describe('answers from a phone', () => {
  const startEngine = useFakeDrover();

  async function start(webhookAnswers, script, { open = false, ...options } = {}) {
    const drover = await startEngine({ script, settings: { ...webhook, webhookAnswers }, ...options });
    const { ntfy } = drover.system;
    if (!open) ntfy.protect();
    const shown = (amount = 1) => drover.until(`${amount} shown`, () => ntfy.shown().length === amount && ntfy.shown());
    const button = (wanted) =>
      ntfy
        .shown()
        .flatMap(({ actions }) => actions)
        .find(({ label }) => label === wanted);
    async function staysOpen(id) {
      await drover.pass(MINUTE_MS);
      assert.equal((await drover.api.questions({ task: id })).length, 1);
    }
    const result = async (id) => (await drover.reach(id, 'review')).summary;
    return { drover, ntfy, shown, button, staysOpen, result, tap: (label) => ntfy.tap(button(label)) };
  }

  it('takes a tap, says so on the timeline, clears the message and stops listening', async () => {
    const { drover, ntfy, shown, tap, result } = await start('questions', asks(tree), { open: true });
    assert.equal(ntfy.requests, 0);
    const id = await drover.add({ title: 'Plant', prompt: 'Go' });
    const [message] = await shown();
    assert.deepEqual([message.title, message.message], ['Needs you: Plant', 'Which tree?\n\n• Oak\n• Elm']);
    assert.deepEqual(labels(message), ['Oak', 'Elm']);
    assert.doesNotMatch(JSON.stringify(message), /hunter2|me@/);
    await tap('Elm');
    assert.equal(await result(id), 'Elm');
    assert.ok((await drover.api.timeline({ task: id })).some(({ text }) => text === 'Answered from a phone: Elm'));
    assert.deepEqual([ntfy.shown(), ntfy.subscribers], [[], 0]);
  });

  it("ignores strangers' messages, and a tap's replay at the same question asked again", async () => {
    const script = turn({ ask: [tree] }, { ask: [tree] }, echo);
    const { drover, ntfy, shown, button, tap, staysOpen, result } = await start('questions', script);
    const id = await drover.add({ prompt: 'Go' });
    const [first] = await shown();
    const [oak, elm] = [button('Oak'), button('Elm')];
    const guesses = ['Oak', oak.body.slice(1), `${oak.body}x`, (await drover.question(id)).id, first.sid, '{', ''];
    for (const topic of ['farm', 'farm-answers']) for (const guess of guesses) ntfy.publish(topic, guess);
    await staysOpen(id);
    await ntfy.tap(oak);
    await drover.until('the next', () => button('Oak') && button('Oak').body !== oak.body);
    await Promise.all([ntfy.tap(oak), ntfy.tap(elm)]);
    await drover.restart();
    await staysOpen(id);
    await tap('Elm');
    assert.equal(await result(id), 'Oak,Elm');
  });

  it('gives a question that is reopened new secrets', async () => {
    const { drover, shown, button, tap, staysOpen } = await start('questions', asks(tree));
    const id = await drover.add({ prompt: 'Go' });
    await shown();
    const oak = button('Oak');
    drover.processes()[0].cli.onReply = () => assert.fail('No such menu');
    await tap('Oak');
    await drover.until('a new offer', () => button('Oak') && button('Oak').body !== oak.body);
    await staysOpen(id);
    assert.equal(drover.eventsOf(id).filter((type) => type === 'question.answered').length, 1);
  });

  it('takes a tap made while no engine ran, before a deadline that has passed since', async () => {
    const { drover, ntfy, shown, tap, result } = await start('questions', asks(tree));
    const id = await drover.add({ prompt: 'Go', questions: { after: '25m', then: 'decide' } });
    const [{ message }] = await shown();
    assert.match(message, /\n\nIf nobody answers, the agent decides for itself in 25m, at 21:25\.$/);
    await drover.stop();
    await tap('Oak');
    await drover.pass(HOUR_MS);
    await drover.start();
    assert.equal(await result(id), 'Oak');
    assert.equal(ntfy.events.filter(({ title }) => title).length, 1);
  });

  it('lets a deadline pass while the server is down, and a later engine clears the message', async () => {
    const { drover, ntfy, shown, result } = await start('questions', asks(tree));
    const id = await drover.add({ prompt: 'Go', questions: { after: '25m', then: 'decide' } });
    await shown();
    ntfy.fault = 'down';
    assert.match(await result(id), /^Nobody is here/);
    await drover.stop();
    assert.match(drover.errors.splice(0).join('\n'), /^Could not update the phone.*ECONNREFUSED\.$/);
    ntfy.fault = undefined;
    await drover.start();
    await shown(0);
  });

  it('waits out a rate limit, asking seldom, and sends only what is still open', async () => {
    const { drover, ntfy, shown } = await start('questions', asks(tree));
    ntfy.fault = 429;
    const [, settled] = await drover.submit({ tasks: ['Open', 'Settled'].map((title) => ({ title, prompt: 'Go' })) });
    await drover.answer(settled, 'Oak');
    await drover.pass(10 * MINUTE_MS);
    assert.ok(ntfy.requests < 20, `${ntfy.requests} requests`);
    assert.deepEqual(drover.errors.splice(0), ['Could not update the phone, and will keep trying: it answered 429.']);
    ntfy.fault = undefined;
    await shown();
    await drover.pass(MINUTE_MS);
    assert.deepEqual(
      ntfy.events.map(({ title }) => title),
      ['Needs you: Open'],
    );
  });

  it('spreads choices and parts over messages, and keeps the first answer to each part', async () => {
    const many = { question: 'Which field?', options: ['A', 'B', 'C', 'D', 'E'] };
    const { drover, ntfy, shown, button, tap, result } = await start('questions', asks(many, tree));
    const id = await drover.add({ title: 'Plant', prompt: 'Go' });
    const messages = await shown(3);
    assert.deepEqual(messages.map(labels), [
      ['A', 'B', 'C'],
      ['D', 'E'],
      ['Oak', 'Elm'],
    ]);
    assert.equal(messages[2].title, 'Needs you: Plant (3/3)');
    const other = button('A');
    await tap('E');
    await ntfy.tap(other);
    await shown(1);
    await drover.restart();
    await tap('Elm');
    assert.equal(await result(id), 'E\nElm');
  });

  it('takes a written reply only with `all`, on the protected topic and with its code', async () => {
    const { drover, ntfy, shown, staysOpen, result } = await start('all', asks(tree));
    const id = await drover.add({ prompt: 'Go' });
    const stale = codeOf((await shown())[0]);
    ntfy.publish('farm-answers', `${stale} Nettles`);
    ntfy.publish('farm', 'Brambles');
    await staysOpen(id);
    await drover.api.configure({ settings: { webhookAnswers: 'questions' } });
    ntfy.publish('farm', `${stale} Thistles`);
    await staysOpen(id);
    assert.doesNotMatch((await shown())[0].message, /send to/);
    await drover.api.configure({ settings: { webhookAnswers: 'all' } });
    await staysOpen(id);
    ntfy.publish('farm', `${codeOf((await shown())[0]).toUpperCase()} A pear,\nby the wall`);
    assert.equal(await result(id), 'A pear,\nby the wall');
  });

  it('allows a command once, and that counts as the user being back', async () => {
    const script = turn({ shell: 'echo one' }, { shell: 'echo two' }, { shell: 'echo two' }, echo);
    const { drover, ntfy, shown, tap } = await start('all', script);
    const id = await drover.add({ prompt: 'Go', questions: { after: '1h', then: 'deny' } });
    const showing = (pattern) => drover.until(pattern, () => pattern.test(ntfy.shown()[0]?.message));
    await showing(/^Run this command\?\n\necho two\n.*denied in 30s/s);
    assert.deepEqual(labels((await shown())[0]), ['Allow', 'Deny']);
    await tap('Allow');
    await showing(/echo two\n.*denied in 1h/s);
    assert.deepEqual(await drover.api.grants({}), []);
    assert.equal((await drover.get(id)).state, 'waiting');
  });

  it('never reads written words as agreeing, and says so', async () => {
    const { drover, ntfy, shown, staysOpen, result } = await start('all', turn({ shell: 'echo hi' }, echo));
    const id = await drover.add({ prompt: 'Go' });
    for (const words of ['yes', 'Always allow in this repository', 'alow']) {
      ntfy.publish('farm', `${codeOf((await shown())[0])} ${words}`);
      await staysOpen(id);
      assert.match((await shown())[0].message, /^Your reply was not taken/);
    }
    ntfy.publish('farm', `${codeOf((await shown())[0])} Use the script`);
    assert.equal(await result(id), 'Use the script');
  });

  it('approves a plan', async () => {
    const { drover, shown, tap, result } = await start('all', turn({ plan: '1. Dig' }, echo));
    const id = await drover.add({ prompt: 'Go', permissions: 'plan' });
    assert.match((await shown())[0].message, /1\. Dig/);
    await tap('Approve');
    assert.equal(await result(id), 'The plan is approved.');
  });

  for (const rights of ['r', 'w', 'rw']) {
    it(`does not allow a command once the topic is open to "${rights}", and says why`, async () => {
      const { drover, ntfy, shown, tap, staysOpen } = await start('all', turn({ shell: 'echo hi' }, echo));
      const id = await drover.add({ prompt: 'Go' });
      await shown();
      ntfy.anonymous = (topic) => (topic === 'farm' ? rights : 'w');
      await tap('Allow');
      await staysOpen(id);
      const [{ message, actions }] = await shown();
      assert.deepEqual(actions, []);
      assert.match(message, /^Your answer was not taken.*Answer this in Drover.*with no login/s);
      assert.match(drover.errors.splice(0).join('\n'), /^The ntfy topic can be read or written with no login.*$/);
    });
  }

  it('posts taps to the topic itself where the second one takes none', async () => {
    const { drover, ntfy, shown, tap, result } = await start('questions', asks(tree));
    ntfy.anonymous = (topic) => (topic === 'farm' ? 'rw' : '');
    const id = await drover.add({ prompt: 'Go' });
    await shown();
    await tap('Oak');
    assert.equal(await result(id), 'Oak');
  });

  it('takes no tap once it is switched off', async () => {
    const { drover, ntfy, shown, button, staysOpen } = await start('questions', asks(tree));
    const id = await drover.add({ prompt: 'Go' });
    await shown();
    const oak = button('Oak');
    await drover.api.configure({ settings: { webhookAnswers: 'off' } });
    await ntfy.tap(oak);
    await staysOpen(id);
    assert.deepEqual([ntfy.shown(), ntfy.subscribers], [[], 0]);
  });

  describe('and the summary', () => {
    const commands = { ask: asking(tree) };
    const tasks = [
      { title: 'Plough', steps: [{ run: 'sleep 60' }, { run: 'ask' }] },
      { title: 'Sow', steps: [{ run: 'true' }] },
    ];
    const summaries = (drover) => drover.system.posts.map(({ body }) => body);
    const waiting = 'In the last 24 hours: 1 done, 1 waiting for you.\n\nNeeds you: Plough\nDone: Sow';

    it('is one message, after an answer that comes soon', async () => {
      const { drover, shown, tap } = await start('questions', undefined, { commands });
      await drover.submit({ tasks });
      await shown();
      await drover.pass(20 * MINUTE_MS);
      await tap('Oak');
      await drover.pass(HOUR_MS);
      assert.equal(summaries(drover).length, 1);
      assert.match(summaries(drover)[0], /^In the last 24 hours: 2 done\.\n\nDone: \w+\nDone: \w+$/);
    });

    for (const [when, end] of Object.entries({
      'nobody answers': (drover) => drover.pass(HOUR_MS),
      'the engine closes': (drover) => drover.stop(),
    })) {
      it(`waits no longer when ${when}`, async () => {
        const { drover, shown } = await start('questions', undefined, { commands });
        await drover.submit({ tasks });
        await shown();
        await end(drover);
        assert.deepEqual(summaries(drover), [waiting]);
      });
    }
  });
});

describe('the problems with answering from a phone', () => {
  const cases = [
    [undefined, { webhookAnswers: 'off' }, { fault: 'down' }],
    [undefined, { webhookAnswers: 'questions' }, {}],
    [/Set drover.webhookUrl/, { webhookUrl: '' }, {}],
    [/a slack webhook has no buttons/, { webhookFormat: 'slack' }, {}],
    [/127.0.0.1 cannot be used: connect ECONNREFUSED/, {}, { fault: 'down' }],
    [/refuses Drover's login/, {}, { fault: 401 }],
    [/does not answer as an ntfy topic does: it answered 404/, {}, { fault: 404 }],
    [/can be read or written with no login/, {}, {}],
    [/no buttons.*write-only/, {}, { anonymous: () => '' }],
  ];
  for (const [expected, settings, server] of cases) {
    it(`are ${expected ?? 'none'} with ${JSON.stringify(settings)}`, async () => {
      const system = fakeSystem();
      Object.assign(system.ntfy, server);
      const parts = { system, settings: () => ({ ...webhook, webhookAnswers: 'all', ...settings }) };
      const problems = await phoneProblems(parts, new AbortController().signal);
      assert.equal(problems.length, expected ? 1 : 0);
      if (expected) assert.match(problems[0], expected);
      assert.doesNotMatch(problems.join(), /hunter2|farm/);
      assert.deepEqual(system.ntfy.events, []);
    });
  }
});
