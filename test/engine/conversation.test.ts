import assert from 'node:assert/strict';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { conversationOf, linesOf } from '../support/conversation';
import { held, turn, useFakeDrover } from '../support/fake-engine';

describe("a task's conversation", () => {
  const start = useFakeDrover();
  const read = async (drover, id) => linesOf(await conversationOf(drover.api, id));
  const waiting = async (drover, task) => (await drover.api.conversation({ task })).waiting;

  /** A task whose agent is in a turn that lasts until `finish`. */
  async function atWork(fields = {}, environment = undefined) {
    const { reply, release } = held();
    const drover = await start({ script: ({ prompts }) => (prompts.length === 1 ? reply : 'That too.') });
    const [id] = await drover.submit({ prompt: 'Count the flock', ...fields }, environment && { environment });
    const { worktree } = await drover.reach(id, ({ session }) => session?.activity === 'working');
    await drover.pass(1000);
    const say = (...entries) =>
      drover
        .processes()
        .findLast(({ cli }) => cli)
        .cli.say(...entries);
    return { drover, id, worktree, say, finish: release };
  }

  it('is told by the timeline and the questions for an agent that gives no entries', async () => {
    const ask = [{ question: 'Which dog?', options: ['Collie', 'Kelpie'] }];
    const drover = await start({ script: turn({ ask }, { shell: 'echo bark' }, { shell: 'true' }, 'A Kelpie.') });
    const id = await drover.add({ prompt: 'Choose a dog', allow: ['echo'] });
    await drover.answer(id, 'Kelpie');
    await drover.answer(id, 'Deny');
    await drover.reach(id, 'review');
    const lines = await read(drover, id);
    assert.match(lines.splice(2, 1)[0], /^decision: .*Run echo bark\?/);
    assert.deepEqual(lines, [
      'prompt: Choose a dog',
      'question: Which dog? → Kelpie',
      'tool: Run echo bark',
      'question: Run true? → Deny',
      'reply: A Kelpie.',
    ]);
    const { entries } = await drover.api.conversation({ task: id });
    assert.ok(entries.some(({ evidence, text }) => evidence && text === 'it is working'));
  });

  it('says once what both the agent and the timeline tell, and keeps a prompt that was typed', async () => {
    const { drover, id, say, finish } = await atWork();
    say(
      { kind: 'prompt', id: 'a', text: 'Be brief.\n\nCount the flock' },
      { kind: 'reply', id: 'b', text: 'Counting.' },
      { kind: 'prompt', id: 'c', text: 'Count the flock twice' },
      { kind: 'reply', id: 'd', text: 'There are **40**.' },
    );
    finish('There are 40.');
    await drover.reach(id, 'review');
    assert.deepEqual(await read(drover, id), [
      'prompt: Count the flock',
      'reply: Counting.',
      'prompt: Count the flock twice',
      'reply: There are **40**.',
    ]);
  });

  it('says a prompt once although it lost its colours and a dialog came before its agent had it', async () => {
    const drover = await start({ script: () => held().reply, cli: { dialog: ['Yes', 'No'] } });
    const id = await drover.add({ prompt: 'Count \x1b[31mthe flock' });
    await drover.answer(id, 'Yes');
    await drover.pass(1000);
    drover.processes()[0].cli.say({ kind: 'prompt', id: 'a', text: 'Count the flock' });
    assert.deepEqual(await read(drover, id), ['prompt: Count \x1b[31mthe flock', 'question: Trust this folder? → Yes']);
  });

  it('keeps a final message that the agent never gave as an entry', async () => {
    const { drover, id, say, finish } = await atWork();
    say({ kind: 'reply', id: 'a', text: 'Counting.' });
    finish('There are 40.');
    await drover.reach(id, 'review');
    assert.deepEqual((await read(drover, id)).slice(1), ['reply: Counting.', 'reply: There are 40.']);
  });

  it('gives a reader who waits only what has changed, with updates merged in place', async () => {
    const { drover, id, worktree, say } = await atWork();
    say(
      { kind: 'tool', id: 'a', text: `Edit ${worktree}/a.js`, status: 'running' },
      { kind: 'reply', id: 'b', text: 'The' },
    );
    const first = await drover.api.conversation({ task: id });
    drover.ports.clock.setTimer(5 * MINUTE_MS, () =>
      say({ kind: 'tool', id: 'a', status: 'done', edits: [{ path: `${worktree}/a.js`, diff: '+1' }] }),
    );
    const { reset, entries } = await drover.api.conversation({ task: id, after: first.cursor, wait: true });
    const before = first.entries.find(({ kind }) => kind === 'tool');
    assert.deepEqual([first.reset, reset, before.text], [true, false, 'Edit a.js']);
    assert.deepEqual(entries, [{ ...before, status: 'done', edits: [{ path: 'a.js', diff: '+1' }] }]);
  });

  it('starts a reader afresh after a hand-over or a long absence, and refuses a cursor that is none', async () => {
    const { drover, id } = await atWork({ timeout: '5h' });
    for (const leave of [drover.restart, () => drover.pass(HOUR_MS)]) {
      const { cursor, entries } = await drover.api.conversation({ task: id });
      await leave();
      const again = await drover.api.conversation({ task: id, after: cursor, wait: true });
      assert.ok(again.reset && entries.every((entry) => again.entries.some((each) => each.id === entry.id)));
    }
    await assert.rejects(drover.api.conversation({ task: id, after: 'yesterday' }), /cursor of an earlier answer/);
  });

  it('comes in pages, the latest first, that add up to all of it', async () => {
    const { drover, id, say } = await atWork();
    const texts = Array.from({ length: 6000 }, (_, index) => `Sheep ${index}`);
    say(...texts.map((text) => ({ kind: 'reply', id: text, text })));
    const { more, entries } = await drover.api.conversation({ task: id });
    assert.deepEqual([more, entries[0].text, entries.length], [true, 'Sheep 5999', 300]);
    assert.deepEqual(
      (await read(drover, id)).slice(1),
      texts.map((text) => `reply: ${text}`),
    );
  });

  it('masks secrets before they are kept, however they are cut, coloured or streamed', async () => {
    const [secret, key] = ['made-up-secret-value', 'sk-made-up-0123456789'];
    const { drover, id, say } = await atWork({ env: { PASS: secret } }, { HOME: '/user', MODEL_API_KEY: key });
    await drover.api.send({ task: id, text: `Use ${secret}` });
    say(
      { kind: 'reply', id: 'a', text: 'It is made-up-secr' },
      {
        kind: 'tool',
        id: 'b',
        text: `Run ${secret}`,
        input: key,
        output: `${'x'.repeat(7990)}${secret}${'x'.repeat(9000)}`,
      },
      { kind: 'tool', id: 'c', output: 'made-\x1b[1mup-secret-value', edits: [{ path: secret, diff: `+${key}` }] },
      { kind: 'todos', id: 'd', todos: [{ text: secret, status: 'pending' }] },
    );
    const all = JSON.stringify([
      await drover.api.conversation({ task: id }),
      await drover.ports.taskFiles.readConversation(id),
    ]);
    assert.doesNotMatch(all, /made-/);
    assert.match(all, /It is \[masked\].*Use \[masked\].*characters left out/);
  });

  it('spans attempts, and does not show a call as running once its session has ended', async () => {
    const { drover, id, say } = await atWork();
    say({ kind: 'tool', id: 'a', text: 'Run sleep', status: 'running' });
    await drover.api.cancel({ task: id });
    drover.model.script = () => ({ takesMs: HOUR_MS });
    await drover.api.retry({ task: id });
    await drover.reach(id, ({ session, attempts }) => attempts === 2 && session?.activity === 'working');
    say({ kind: 'tool', id: 'a', text: 'Run count', status: 'running' });
    const calls = (await conversationOf(drover.api, id)).filter(({ kind }) => kind === 'tool');
    assert.deepEqual(
      calls.map(({ text, attempt, status }) => [text, attempt, status]),
      [
        ['Run sleep', 1, undefined],
        ['Run count', 2, 'running'],
      ],
    );
  });

  it('shows the follow-ups that wait, and never sends one that is withdrawn', async () => {
    const { drover, id, finish } = await atWork();
    for (const text of ['Shear them', 'Dip them', 'Shear them']) await drover.api.send({ task: id, text });
    const [first, second] = await waiting(drover, id);
    await drover.api.withdraw({ task: id, followUp: first.id });
    await assert.rejects(drover.api.withdraw({ task: id, followUp: first.id }), { code: 'follow_up_gone' });
    assert.deepEqual(
      (await waiting(drover, id)).map(({ text }) => text),
      ['Dip them', 'Shear them'],
    );
    finish();
    await drover.reach(id, 'review');
    await assert.rejects(drover.api.withdraw({ task: id, followUp: second.id }), { code: 'follow_up_gone' });
    assert.deepEqual(drover.model.requests.at(-1).prompts, ['Count the flock', 'Dip them', 'Shear them']);
    assert.ok((await read(drover, id)).includes('answer: Withdrew a follow-up: Shear them'));
  });

  it('leaves a task cancelled when its follow-up is withdrawn, though an earlier one was cut short', async () => {
    const drover = await start({ script: (request) => (request.prompt === 'Slow' ? { takesMs: HOUR_MS } : 'Done.') });
    const id = await drover.add({ prompt: 'Quick' });
    await drover.reach(id, 'review');
    await drover.api.send({ task: id, text: 'Slow' });
    await drover.pass(MINUTE_MS);
    await drover.api.cancel({ task: id });
    await drover.api.pauseQueue({ paused: true });
    await drover.api.send({ task: id, text: 'Never mind' });
    const [earlier, mine] = await waiting(drover, id);
    const { state } = await drover.api.withdraw({ task: id, followUp: mine.id });
    assert.deepEqual([earlier.text, state, await waiting(drover, id)], ['Slow', 'cancelled', []]);
  });

  it('fails a task whose only turn met an error and changed nothing, though its check passes', async () => {
    const drover = await start({ script: () => ({ error: { status: 400, message: 'Broken' } }) });
    const { detail } = await drover.reach(await drover.add({ prompt: 'Fail', check: 'true' }), 'failed');
    assert.match(detail, /Broken/);
  });

  it('puts a task back as it stood when the follow-up that queued it is withdrawn', async () => {
    const scripts = {
      Review: turn({ write: { path: 'b', content: 'b' } }, { takesMs: HOUR_MS }),
      Fail: () => ({ error: { status: 400, message: 'Broken' } }),
      Again: () => 'I remember.',
    };
    const drover = await start({ script: (request) => scripts[request.prompt](request) });
    const reviewed = await drover.add({ prompt: 'Review' });
    await drover.pass(MINUTE_MS);
    await drover.api.interrupt({ task: reviewed });
    await drover.reach(reviewed, 'waiting');
    await drover.api.finish({ task: reviewed });
    const failed = await drover.add({ prompt: 'Fail' });
    const before = [await drover.reach(reviewed, 'review'), await drover.reach(failed, 'failed')];
    assert.equal(before[0].caveats.length, 1);
    await drover.api.pauseQueue({ paused: true });
    const standing = ({ state, reason, detail, caveats, attempts }) => ({ state, reason, detail, caveats, attempts });
    for (const task of before) {
      assert.equal((await drover.api.send({ task: task.id, text: 'Never mind' })).state, 'queued');
      await drover.restart();
      const now = await drover.api.withdraw({ task: task.id, followUp: (await waiting(drover, task.id))[0].id });
      assert.deepEqual(standing(now), standing(task));
    }
    await drover.api.pauseQueue({ paused: false });
    await drover.api.send({ task: failed, text: 'Again' });
    await drover.reach(failed, 'review');
    assert.deepEqual(drover.model.requests.at(-1).prompts, ['Fail', 'Again']);
  });

  it('refuses to withdraw a follow-up that a failed task has already started on', async () => {
    const drover = await start({
      script: ({ prompt }) => (prompt === 'Fail' ? { error: { status: 400, message: 'Broken' } } : 'Mended.'),
    });
    const id = await drover.add({ prompt: 'Fail' });
    await drover.reach(id, 'failed');
    await drover.api.pauseQueue({ paused: true });
    await drover.api.send({ task: id, text: 'Again' });
    const [followUp] = await waiting(drover, id);
    const { reply: slow, release } = held();
    const { open } = drover.ports.executor;
    drover.ports.executor.open = (...args) => slow.then(() => open(...args));
    await drover.api.pauseQueue({ paused: false });
    await drover.reach(id, 'running');
    await assert.rejects(drover.api.withdraw({ task: id, followUp: followUp.id }), { code: 'follow_up_gone' });
    release();
    assert.equal((await drover.reach(id, 'review')).summary, 'Mended.');
  });
});
