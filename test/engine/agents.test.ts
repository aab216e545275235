import assert from 'node:assert/strict';
import { trace, useDrover } from '../support/engine';
import { held, turn } from '../support/model';
import { until } from '../support/until';

const agents = ({ sessions }) => sessions.filter(({ kind }) => kind === 'agent');
const limited = (task) => task.state === 'queued' && task.reason === 'limit';

describe('agent processes', () => {
  const start = useDrover();

  it('finish a turn while no engine runs, and the next engine catches up once', async () => {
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

  it('are resumed in their conversation when killed, and the timeline says so', async () => {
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

  it('are ended when idle, unless viewed, and resumed by id with their cost adding up', async () => {
    const drover = await start({ script: ({ prompts }) => `Turn ${prompts.length}.` });
    const id = await drover.add({ prompt: 'First' });
    const first = await drover.reach(id, ({ state, usage }) => state === 'review' && usage.costUsd > 0);
    const viewing = drover.api.view(first.session.id, () => undefined);
    const other = await drover.add({ prompt: 'Unwatched' });
    await drover.reach(other, 'review');
    await drover.api.configure({ settings: { idleAgentMinutes: 0.02 } });
    await drover.reach(other, ({ session }) => !session);
    assert.equal((await drover.get(id)).session.id, first.session.id);
    viewing.dispose();
    await drover.reach(id, ({ session }) => !session);

    await drover.api.send({ task: id, text: 'Second' });
    const second = await drover.reach(
      id,
      ({ state, summary, session }) => state === 'review' && summary === 'Turn 2.' && !session,
    );
    assert.ok(
      Math.abs(second.usage.costUsd / first.usage.costUsd - 2) < 0.5,
      JSON.stringify([first.usage, second.usage]),
    );
  });

  it('are capped: the longest waiting is ended, and later resumed with its answer', async () => {
    const command = "node -e \"fs.writeFileSync('ran', '')\"";
    const drover = await start({
      script: (request) => (request.prompts[0] === 'Quick' ? 'Done.' : turn({ shell: command }, 'Ran it.')(request)),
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
  const start = useDrover();

  it('are held at a limit, with no attempt spent, until one task has probed', async () => {
    const probe = held();
    const drover = await start({ script: () => ({ limit: { resetsAtMs: Date.now() + 3_600_000 } }) });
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

  it('hold an interactive session too, and leave its agent to the user', async () => {
    const drover = await start({ script: () => ({ limit: { resetsAtMs: Date.now() + 3_600_000 } }) });
    const { id } = await drover.api.newSession({ folder: drover.repo });
    await drover.reach(id, ({ reason }) => reason === 'idle');
    await drover.api.send({ task: id, text: 'Go' });
    const task = await drover.reach(id, limited);
    assert.deepEqual([task.session.activity, drover.model.requests.length], ['limit', 1]);
  });

  it('stay held past the reset when resuming is switched off', async () => {
    const drover = await start({
      script: () => ({ limit: { resetsAtMs: Date.now() + 120_000 } }),
      settings: { resumeAfterLimit: false },
      cli: { subscription: true },
    });
    const task = await drover.reach(await drover.add({ prompt: 'Go' }), limited);
    assert.deepEqual(
      [task.startsAtMs, task.session, (await drover.api.queue()).holds[0].untilMs],
      [undefined, undefined, undefined],
    );
  });

  it('leave one Claude Code to wait out a subscription limit, and end the others', async () => {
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

  it('hand a limited task to its fallback, in the same workspace and with a recap', async () => {
    const drover = await start({
      script: (request) =>
        request.cli === 'codex'
          ? 'Took over.'
          : turn({ write: { path: 'half', content: 'x' } }, { limit: { resetsAtMs: Date.now() + 3_600_000 } })(request),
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

describe('any other CLI', () => {
  const start = useDrover();
  const profile = (script) => ({
    profiles: { other: { command: '/bin/sh', args: ['-c', script, 'other', '{prompt}'] } },
  });

  it('has finished when it exits cleanly, and is launched again for each prompt', async () => {
    const drover = await start({ settings: profile('printf "%s" "$1" > "turn-$(ls | wc -l)"; echo finished') });
    const id = await drover.add({ agent: 'other', steps: [{ prompt: '$(touch pwned) first' }, { prompt: 'second' }] });
    assert.equal((await drover.reach(id, 'review')).diff.files, 2);
    assert.match(await drover.read(id, 'turn-1'), /\$\(touch pwned\) first$/);
    assert.match(await drover.read(id, 'turn-2'), /second$/);
  });

  it('is told its own question along with the answer', async () => {
    const ask = `echo '{"status":"need_input","question":"Tea or coffee?"}'`;
    const drover = await start({
      settings: profile(`[ -e asked ] && printf "%s" "$1" > told || { touch asked; ${ask}; }`),
    });
    const id = await drover.add({ agent: 'other', prompt: 'Serve' });
    await drover.answer(id, 'the second');
    await drover.reach(id, 'review');
    assert.match(await drover.read(id, 'told'), /Serve[^]*Tea or coffee\?[^]*the second/);
  });

  it('fails its step when it exits with an error', async () => {
    const drover = await start({ settings: profile('echo no such flag; exit 2') });
    assert.match(
      (await drover.reach(await drover.add({ agent: 'other', prompt: 'Go' }), 'failed')).detail,
      /code 2[^]*no such flag/,
    );
  });

  it("is judged by a model when it falls silent, which is not shown the task's secrets", async () => {
    const drover = await start({
      script: turn({ json: { yes: true, reason: 'It shows a prompt.' } }, 'Done.'),
      settings: profile('touch a; echo "key=$TOKEN ready>"; sleep 600'),
    });
    const id = await drover.add({ agent: 'other', prompt: 'Go', env: { TOKEN: 'made-up-token' } });
    assert.equal((await drover.reach(id, 'review')).diff.files, 1);
    assert.match(drover.model.requests[0].prompt, /key=\S+ ready>/);
    assert.doesNotMatch(drover.model.requests[0].prompt, /made-up-token/);
  });

  it('is never guessed at: with no judge, the user is asked', async () => {
    const drover = await start({ settings: { judge: false, ...profile('touch a; echo "ready>"; sleep 600') } });
    const id = await drover.add({ agent: 'other', prompt: 'Go' });
    const { session } = await drover.reach(id, 'waiting');
    // The answer holds even if the session has ended meanwhile.
    await drover.api.endSession({ session: session.id });
    assert.match((await drover.answer(id, 'It has finished')).detail.text, /ready>/);
    assert.equal(agents(await drover.reach(id, 'review')).length, 1);
    assert.equal(drover.model.requests.length, 0);
  });
});
