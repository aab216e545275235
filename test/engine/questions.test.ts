import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import { useDrover } from '../support/engine';
import { turn } from '../support/model';
import { kill, parentOf, processesWith } from '../support/processes';
import { until } from '../support/until';

const lastResult = ({ model }) => model.requests.at(-1).results.at(-1);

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

  for (const victim of ['agent', 'keeper']) {
    it(`keep an answer that was on its way when the ${victim} was killed`, async () => {
      const ask = { ask: [{ question: 'Which?', options: ['Oak', 'Ash'] }] };
      const drover = await start({ script: ({ history }) => (history.includes('Elm') ? 'Elm it is.' : ask) });
      const id = await drover.add({ prompt: 'Plant a tree' });
      const { session } = await drover.question(id);
      const [agent] = processesWith('cmdline', `--settings=${drover.home}/sessions/${session}`);
      const frozen = victim === 'agent' ? agent : parentOf(agent);
      // Frozen, it cannot pass the answer on, nor save it with the conversation.
      process.kill(frozen, 'SIGSTOP');
      await drover.answer(id, 'Elm');
      if (victim === 'agent') await drover.reach(id, ({ session }) => session.activity === 'working');
      kill(frozen);

      const task = await drover.reach(id, ({ state, reason }) => state === 'review' || reason === 'question');
      assert.equal(task.summary, 'Elm it is.');
      assert.equal(drover.eventsOf(id).filter((type) => type === 'question.asked').length, 1);
    });
  }

  it('include start-up dialogs', async () => {
    const drover = await start({ cli: { trust: [] } });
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
      script: turn({ ask }, { shell: "node -e \"fs.writeFileSync('ran', '')\"" }, 'Done.\nAssumption: A is meant.'),
    });
    const task = await drover.reach(
      await drover.add({ prompt: 'Go', questions: { after: '1s', then: 'decide' } }),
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
    const rests = (session) =>
      drover.reach(id, ({ sessions }) => sessions.find(({ id }) => id === session).activity === 'idle');
    async function startsPlanning() {
      const session = await addAgent();
      await rests(session);
      return /plan mode on/.test((await drover.api.output({ session })).text);
    }
    await drover.reach(id, 'review');

    const added = await addAgent();
    await rests(added);
    await drover.api.type({ session: added, data: 'Plan it' });
    await until('the prompt', async () => (await drover.api.output({ session: added })).text.includes('Plan it'));
    await drover.api.type({ session: added, data: '\r' });
    await drover.answer(id, 'Approve');
    assert.equal(await startsPlanning(), true);

    await drover.api.send({ task: id, text: 'Plan it' });
    await drover.answer(id, 'Approve');
    assert.equal(await startsPlanning(), false);
  }).timeout(120_000);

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
    await drover.reach(objected, 'waiting');
    await drover.answer(objected, 'Too vague');
    await drover.reach(objected, 'review');
    assert.match(lastResult(drover), /Too vague/);

    await drover.api.configure({ settings: { planDelaySeconds: 0.1 } });
    const accepted = await drover.add({ prompt: 'Plan', permissions: 'plan', plans: 'accept' });
    await drover.reach(accepted, 'review');
    assert.match(lastResult(drover), /approved/);
    assert.ok(
      (await drover.api.timeline({ task: accepted })).some(
        ({ kind, detail }) => kind === 'plan' && /Do it/.test(detail),
      ),
    );
  });
});
