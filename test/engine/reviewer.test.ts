import assert from 'node:assert/strict';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { flagsOf } from '../../src/core/report/report';
import { turn, useFakeDrover } from '../support/fake-engine';
import { finding, isReview, verdict } from '../support/verdicts';

const writes = (content) => turn({ write: { path: 'sum.js', content } }, 'Done.');
const FAULT = finding('sum.js', 2, 'serious', 'It subtracts.');
const NIT = finding('sum.js', 1, 'minor', 'The comment says little.');
const TASK = { prompt: 'Write sum', reviewer: 'codex', check: 'true' };
const slowly = (text) => ({ text, takesMs: 10 * MINUTE_MS });

/** An author that writes a fault and mends it when told, and a reviewer that does as `review` says. */
const pair = (review) => (request) =>
  isReview(request)
    ? review(request)
    : writes(request.prompt.includes('It subtracts') ? '// sum\na + b\n' : '// sum\na - b\n')(request);
const sharp = ({ prompts: [prompt] }) => (prompt.includes('+a - b') ? verdict(FAULT, NIT) : verdict());

describe('a reviewer', () => {
  const start = useFakeDrover();
  const reviews = (drover) => drover.model.requests.filter(isReview);
  const reviewing = ({ phase }) => phase === 'reviewing';
  const atWork = (drover) => drover.until('the reviewer', () => reviews(drover).length > 0);
  const noCopyLeft = (drover) =>
    drover.until('its copy to go', () => drover.ports.store.tasks({}).every(({ scratch }) => !scratch));

  it('sends a serious finding back, has the check run again, and reviews the result', async () => {
    const drover = await start({ script: pair(sharp) });
    const id = await drover.add({ ...TASK, reviewer: { agent: 'claude', instructions: 'Mind the signs.' } });
    const { opinion, usage } = await drover.reach(id, 'review');
    assert.deepEqual(opinion, { agent: 'claude', standing: 'reviewed', summary: 'It is sound.', serious: 0, minor: 0 });
    assert.deepEqual(drover.ran(), ['true', 'true']);
    const [first, second] = reviews(drover);
    assert.match(first.prompt, /Mind the signs[^]*Write sum[^]*\+a - b/);
    assert.deepEqual([first.prompts.length, second.prompts.length], [1, 1]);
    assert.match(second.prompt, /Earlier findings[^]*It subtracts/);
    const told = drover.model.requests.findLast((request) => !isReview(request)).prompt;
    assert.match(told, /sum\.js:2\n> a - b\nIt subtracts/);
    assert.doesNotMatch(told, /says little/);
    assert.equal(usage.inputTokens, 100 * drover.model.requests.length);
    await noCopyLeft(drover);
  });

  it('stops after its rounds, even if the author changes nothing, and holds `land: auto` until the finding is dismissed', async () => {
    const drover = await start({
      script: (request) => (isReview(request) ? verdict(FAULT, NIT) : writes('a\nb\n')(request)),
    });
    const id = await drover.add({ ...TASK, land: 'auto' });
    const task = await drover.reach(id, 'review');
    assert.equal(reviews(drover).length, 3);
    assert.deepEqual(flagsOf(task), ['Its reviewer, codex, has 1 serious finding.']);
    const open = (await drover.api.comments({ task: id })).filter(({ sent }) => !sent);
    assert.deepEqual(
      open.map(({ reviewer, severity, line, quote }) => [reviewer, severity, line, quote]),
      [
        ['codex', 'serious', 2, 'b'],
        ['codex', 'minor', 1, 'a'],
      ],
    );
    await drover.pass(HOUR_MS);
    const landings = async () => (await drover.decisions(id)).filter((text) => text.startsWith('Landing it'));
    assert.deepEqual(await landings(), []);
    await drover.api.deleteComment({ task: id, comment: open[0].id });
    await drover.pass(MINUTE_MS);
    assert.equal((await landings()).length, 1);
    // The fake git cannot land.
    drover.errors.length = 0;
  });

  it('lets the user send what is left, and tells the next review what was dismissed', async () => {
    const drover = await start({ script: pair(sharp) });
    const id = await drover.add({ ...TASK, reviewer: { agent: 'codex', rounds: 0 } });
    await drover.reach(id, 'review');
    await drover.api.deleteComment({ task: id, comment: (await drover.api.comments({ task: id }))[1].id });
    await drover.api.requestChanges({ task: id });
    assert.equal((await drover.reach(id, 'review')).opinion.serious, 0);
    assert.match(reviews(drover)[1].prompt, /has dismissed[^]*says little/);
  });

  it('works on a copy, and is refused whatever it asks for', async () => {
    const meddling = turn(
      { write: { path: 'sum.js', content: 'mine' } },
      { shell: 'touch x' },
      { ask: [{ question: 'May I?', options: ['Yes'] }] },
      verdict(),
    );
    const drover = await start({ script: pair(meddling) });
    const id = await drover.add({ ...TASK, allow: ['touch'] });
    assert.equal((await drover.reach(id, 'review')).opinion.standing, 'reviewed');
    assert.equal(await drover.read(id, 'sum.js'), '// sum\na - b\n');
    assert.deepEqual(
      reviews(drover)
        .at(-1)
        .results.map((text) => text.includes('Nobody is here')),
      [false, true, true],
    );
    assert.ok(!drover.eventsOf(id).includes('question.asked'));
  });

  for (const [what, reply, why, fields] of [
    ['gives no verdict', 'Looks fine to me.', /no verdict/],
    ['meets an error', { error: { status: 401, message: 'Log in' } }, /reported an error: Log in/],
    ['meets a limit', { limit: { resetsAtMs: 9e12 } }, /Limit reached/],
    ['shows an unknown screen', { screen: 'What is this?' }, /does not know/],
    ['never ends', { text: verdict(), takesMs: 5 * HOUR_MS }, /out of time after 30m/],
    ["would outlast the task's timeout", slowly(verdict()), /out of time after 4m/, { timeout: '5m' }],
    [
      'spends the budget',
      { shell: 'true', usage: { input: 1e6, output: 0 } },
      /budget is spent/,
      { budget: 1, reviewer: 'claude' },
    ],
  ])
    it(`leaves the task in review, not reviewed and unlanded, if it ${what}`, async () => {
      const drover = await start({ script: pair(() => reply) });
      const id = await drover.add({ ...TASK, land: 'auto', ...fields });
      const { opinion, questions } = await drover.reach(id, 'review');
      assert.deepEqual([opinion.standing, questions], ['none', 0]);
      assert.match(opinion.why, why);
      await noCopyLeft(drover);
      assert.equal((await drover.get(id)).state, 'review');
    });

  it('is reminded once of the form of a verdict', async () => {
    const drover = await start({ script: pair(({ prompts }) => (prompts.length > 1 ? verdict(NIT) : 'Fine.')) });
    assert.equal((await drover.reach(await drover.add(TASK), 'review')).opinion.minor, 1);
  });

  it('keeps a finding whose place is not there', async () => {
    const lost = [finding('b/sum.js', 99, 'nit', 'Far down.'), finding('../gone.js', 3, 'low', 'Missing.')];
    const drover = await start({ script: pair(() => verdict(...lost)) });
    const id = await drover.add(TASK);
    await drover.reach(id, 'review');
    assert.deepEqual(
      (await drover.api.comments({ task: id })).map(({ path, line, text }) => `${path}:${line} ${text}`),
      ['sum.js:2 Far down.', 'sum.js:1 About ../gone.js:3: Missing.'],
    );
  });

  it('goes on through a restart at any moment, and is asked once for each version', async () => {
    const drover = await start({ script: pair(sharp) });
    const id = await drover.add(TASK);
    while ((await drover.get(id)).state !== 'review') {
      await drover.pass(300);
      await drover.restart();
    }
    assert.equal((await drover.get(id)).opinion.standing, 'reviewed');
    assert.equal(reviews(drover).length, 2);
    await noCopyLeft(drover);
  });

  it('waits for as long as nothing starts tasks, and then has its whole time', async () => {
    const drover = await start({ script: pair(() => verdict()) });
    const id = await drover.add({ ...TASK, check: 'sleep 60' });
    await drover.reach(id, ({ phase }) => phase === 'checking');
    await drover.stop();
    await drover.start({ dispatch: false });
    await drover.pass(2 * HOUR_MS);
    assert.match((await drover.reach(id, reviewing)).detail, /Nothing is moving it on/);
    await drover.restart();
    assert.equal((await drover.reach(id, 'review')).opinion.standing, 'reviewed');
  });

  it('starts again if its process is killed', async () => {
    const drover = await start({ script: pair(() => slowly(verdict())) });
    const id = await drover.add(TASK);
    await atWork(drover);
    drover.processes().at(-1).kill();
    assert.equal((await drover.reach(id, 'review')).opinion.standing, 'reviewed');
  });

  it('is stopped by a cancellation, which leaves the finished work in review', async () => {
    const drover = await start({ script: pair(() => slowly(verdict())) });
    const id = await drover.add({ ...TASK, land: 'auto' });
    await atWork(drover);
    const { state, opinion } = await drover.api.cancel({ task: id });
    assert.deepEqual([state, opinion.why], ['review', 'you cancelled the review']);
    await noCopyLeft(drover);
    assert.ok(drover.processes().every(({ exit }) => exit));
  });

  it('gives way to a follow-up, and then reads that too', async () => {
    const drover = await start({ script: pair(() => slowly(verdict())) });
    const id = await drover.add(TASK);
    await atWork(drover);
    await drover.api.send({ task: id, text: 'It subtracts, look again' });
    await drover.reach(id, 'review');
    assert.match(reviews(drover).at(-1).prompt, /What was asked[^]*look again[^]*\+a \+ b/);
  });

  it('says nothing of files that were edited by hand while it read', async () => {
    const drover = await start({ script: pair(() => slowly(verdict(FAULT))) });
    const id = await drover.add(TASK);
    await atWork(drover);
    drover.files.put((await drover.get(id)).worktree, { 'sum.js': '// sum\nmine\n' });
    const { opinion, check } = await drover.reach(id, 'review');
    assert.deepEqual([opinion.standing, check, await drover.read(id, 'sum.js')], ['stale', 'stale', '// sum\nmine\n']);
  });

  it('can be asked for on a task in review, once at a time', async () => {
    const drover = await start({ script: pair(sharp) });
    const id = await drover.add({ prompt: 'Write sum' });
    await assert.rejects(drover.api.reviewWithAgent({ task: id, agent: 'codex' }), { code: 'wrong_state' });
    assert.equal((await drover.reach(id, 'review')).opinion, undefined);
    await assert.rejects(drover.api.reviewWithAgent({ task: id }), /no reviewer, so name an agent/);
    await assert.rejects(drover.api.reviewWithAgent({ task: id, agent: 'nobody' }), { code: 'agent_unknown' });
    await drover.api.reviewWithAgent({ task: id, agent: 'codex' });
    await assert.rejects(drover.api.reviewWithAgent({ task: id, agent: 'codex' }), { code: 'wrong_state' });
    await drover.reach(id, reviewing);
    assert.equal((await drover.reach(id, 'review')).opinion.standing, 'reviewed');
    assert.equal(await drover.read(id, 'sum.js'), '// sum\na + b\n');
    await drover.api.reviewWithAgent({ task: id });
    await drover.reach(id, 'review');
    assert.equal(reviews(drover).length, 3);
  });

  it('holds a pull request back while a serious finding is open', async () => {
    const drover = await start({ script: pair(() => verdict(FAULT)) });
    const { publishing } = await drover.reach(await drover.add({ ...TASK, pr: true }), 'review');
    assert.equal(publishing.held, 'its reviewer has 1 serious finding');
  });

  it('is refused when the task is queued, if there is no such agent', async () => {
    const drover = await start();
    await assert.rejects(drover.add({ ...TASK, reviewer: 'nobody' }), /reviewer.*There is no agent "nobody"/s);
    await assert.rejects(drover.add({ ...TASK, reviewer: true }), /Name the agent that reviews/);
  });
});

describe('weakened tests', () => {
  const start = useFakeDrover();

  it('are flagged with no reviewer, for as long as the files and the check make it so', async () => {
    const files = { 'test/a.test.js': "it('adds', f);\n", 'check.sh': 'mocha\n' };
    const script = turn(
      { write: { path: 'test/a.test.js', content: "it.skip('adds', f);\n" } },
      { write: { path: 'check.sh', content: 'true\n' } },
      'Done.',
    );
    const drover = await start({ files, script, commands: { 'sh check.sh': {} } });
    const id = await drover.add({ prompt: 'Make it pass', check: 'sh check.sh' });
    const task = await drover.reach(id, 'review');
    assert.deepEqual(flagsOf(task), [
      "A passing check means less here, since it skips tests in test/a.test.js; changes its check's own script: check.sh.",
    ]);
    await drover.api.check({ task: id, command: 'true' });
    assert.deepEqual((await drover.reach(id, 'review')).weakened, ['skips tests in test/a.test.js']);
    drover.files.put(task.worktree, { 'test/a.test.js': files['test/a.test.js'] });
    await drover.pass(MINUTE_MS);
    assert.equal((await drover.get(id)).weakened, undefined);
  });
});
