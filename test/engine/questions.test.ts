import assert from 'node:assert/strict';
import { MINUTE_MS } from '../../src/base/time';
import { held, turn, useFakeDrover } from '../support/fake-engine';

const lastResult = ({ model }) => model.requests.at(-1).results.at(-1);

describe('questions from an agent', () => {
  const start = useFakeDrover();

  for (const victim of ['agent', 'keeper']) {
    it(`keep an answer that was on its way when the ${victim} was killed`, async () => {
      const ask = turn({ ask: [{ question: 'Which?', options: ['Oak', 'Ash'] }] }, held().reply);
      // A CLI that is killed may not have saved the answer, so only a prompt that repeats it counts.
      const drover = await start({
        script: (request) => (request.prompt.includes('Elm') ? 'Elm it is.' : ask(request)),
      });
      const id = await drover.add({ prompt: 'Plant a tree' });
      await drover.question(id);
      const [agent] = drover.processes();
      agent.cli.frozen = victim === 'keeper';
      await drover.answer(id, 'Elm');
      assert.equal((await drover.get(id)).session.activity, victim === 'agent' ? 'working' : 'question');
      if (victim === 'agent') agent.kill();
      else agent.killKeeper();

      const task = await drover.reach(id, ({ state, reason }) => state === 'review' || reason === 'question');
      assert.equal(task.summary, 'Elm it is.');
      assert.equal(drover.eventsOf(id).filter((type) => type === 'question.asked').length, 1);
    });
  }

  it("show none of the task's secrets, and the agent still gets the option that was chosen", async () => {
    const env = { ONE: 'made-up-one', TWO: 'made-up-two' };
    const ask = [{ question: 'Is it made-up-one?', options: Object.values(env) }];
    const drover = await start({ script: turn({ shell: 'login made-up-one' }, { ask }, 'I used made-up-two.') });
    const id = await drover.add({ prompt: 'Log in', env });
    const { detail, options } = await drover.answer(id, 'Deny');
    assert.deepEqual([detail.text, options], ['login [masked]', ['Allow', 'Deny']]);
    await drover.answer(id, '[masked] (2)');
    const task = await drover.reach(id, 'review');
    assert.match(JSON.stringify(lastResult(drover)), /made-up-two/);
    assert.doesNotMatch(JSON.stringify([task, drover.events, await drover.api.timeline({ task: id })]), /made-up/);
  });

  it('include start-up dialogs', async () => {
    const drover = await start({ cli: { dialog: ['No, exit', 'Yes, I trust it'] } });
    const id = await drover.add({ prompt: 'Hello' });
    const { kind, options } = await drover.question(id);
    assert.equal(kind, 'dialog');
    await drover.answer(
      id,
      options.find((label) => /^Yes/.test(label)),
    );
    await drover.reach(id, 'review');
  });

  it('allow a command for the task, or for the repository and all who are asking', async () => {
    const drover = await start({
      script: turn({ shell: 'node -e 1' }, { shell: 'node -e 1' }, { shell: 'node -e 2' }, 'Done.'),
    });
    const [one, other] = await drover.submit({ tasks: [{ prompt: 'One' }, { prompt: 'Other' }] });
    await drover.question(other);
    assert.equal((await drover.answer(one, 'Allow for this task')).detail.text, 'node -e 1');
    assert.equal((await drover.question(one)).detail.text, 'node -e 2');
    assert.equal((await drover.answer(other, 'Allow')).detail.text, 'node -e 1');
    assert.equal((await drover.answer(other, 'Allow')).detail.text, 'node -e 1');
    assert.equal((await drover.answer(other, 'Always allow in this repository')).detail.text, 'node -e 2');
    await Promise.all([one, other].map((id) => drover.reach(id, 'review')));

    await drover.restart();
    drover.model.script = turn({ shell: 'node -e 2' }, 'Done.');
    const later = await drover.add({ prompt: 'Later' });
    await drover.reach(later, 'review');
    assert.match((await drover.decisions(later)).join(), /standing permission/);
  });

  it('are left to the agent at a deadline, which shows its assumption and is granted nothing', async () => {
    const ask = [{ question: 'Which?', options: ['A', 'B'] }];
    const drover = await start({
      script: turn({ ask }, { shell: 'touch ran' }, 'Done.\nAssumption: A is meant.'),
    });
    const task = await drover.reach(
      await drover.add({ prompt: 'Go', questions: { after: '30m', then: 'decide' } }),
      'review',
    );

    const [decided, refused] = drover.model.requests.at(-1).results;
    assert.match(decided, /Choose what seems best/);
    assert.match(refused, /refused/);
    assert.equal(task.diff.files, 0);
    assert.equal(task.assumptions.at(-1), 'A is meant.');
  });

  it('take a task out of planning only for its own plan, not that of an added session', async () => {
    const plans = ({ prompt, results }) => (/Plan/.test(prompt) && results.length === 0 ? { plan: '# Plan' } : 'Done.');
    const drover = await start({ script: plans });
    const id = await drover.add({ prompt: 'Look around', permissions: 'plan' });
    const addAgent = async () => (await drover.api.addSession({ task: id, agent: 'claude' })).id;
    async function startsPlanning() {
      await addAgent();
      return drover.processes().at(-1).cli.launch.options.permissions === 'plan';
    }
    await drover.reach(id, 'review');

    const added = await addAgent();
    await drover.reach(id, ({ sessions }) => sessions.find(({ id }) => id === added).activity === 'idle');
    await drover.api.type({ session: added, data: 'Plan it\r' });
    await drover.answer(id, 'Approve');
    assert.equal(await startsPlanning(), true);

    await drover.api.send({ task: id, text: 'Plan it' });
    await drover.answer(id, 'Approve');
    assert.equal(await startsPlanning(), false);
  });

  it('accept a plan after a delay, unless the user objects', async () => {
    const drover = await start({
      script: turn({ plan: '# Plan\nDo it.' }, 'Done.'),
      settings: { planDelaySeconds: 600 },
    });
    const objected = await drover.add({ prompt: 'Plan', permissions: 'plan', plans: 'accept' });
    const question = await drover.question(objected);
    assert.deepEqual(
      [question.kind, question.deadline.then, (await drover.get(objected)).state],
      ['plan', 'accept', 'running'],
    );
    await drover.api.holdQuestion({ question: question.id });
    await drover.pass(20 * MINUTE_MS);
    await drover.reach(objected, 'waiting');
    await drover.answer(objected, 'Too vague');
    await drover.reach(objected, 'review');
    assert.match(lastResult(drover), /Too vague/);

    const accepted = await drover.add({ prompt: 'Plan', permissions: 'plan', plans: 'accept' });
    await drover.question(accepted);
    await drover.pass(10 * MINUTE_MS - 1);
    assert.equal((await drover.api.questions({ task: accepted })).length, 1);
    await drover.reach(accepted, 'review', MINUTE_MS);
    assert.match(lastResult(drover), /approved/);
    assert.ok(
      (await drover.api.timeline({ task: accepted })).some(
        ({ kind, detail }) => kind === 'plan' && /Do it/.test(detail),
      ),
    );
  });
});
