import assert from 'node:assert/strict';
import { HOUR_MS, MINUTE_MS } from '../../src/base/time';
import { turn, useFakeDrover } from '../support/fake-engine';
import { finding, isReview, verdict } from '../support/verdicts';

const WORK = { claude: 'good\nand long\n', codex: 'bad\n', gemini: 'good\n' };
const script = (request) =>
  request.prompt.includes('Follow')
    ? turn({ write: { path: 'next.txt', content: 'next\n' } }, 'Followed.')(request)
    : turn(
        { write: { path: 'a.txt', content: WORK[request.cli] } },
        { text: `By ${request.cli}.`, takesMs: request.model === 'slow' ? HOUR_MS : 1000 },
      )(request);
const commands = { test: ({ read }) => ({ code: read('a.txt').startsWith('good') ? 0 : 1 }) };
const TASK = {
  id: 'a',
  prompt: 'Write',
  check: { run: 'test', repairs: 0 },
  candidates: ['claude', 'codex', 'gemini'],
};
const FOLLOWER = { prompt: 'Follow', after: 'a' };

describe('candidates', () => {
  const startDrover = useFakeDrover();
  async function start(tasks, options = {}) {
    const drover = await startDrover({ script, commands, ...options });
    const ids = await drover.submit(tasks);
    await drover.pass(options.passMs ?? 5 * MINUTE_MS);
    const standing = async () =>
      (await drover.api.list({ ids })).map(
        ({ state, shelf, candidate }) => shelf ?? (candidate?.choice === 'picked' ? 'picked' : state),
      );
    return { drover, ids, standing };
  }

  it('are ranked by what was measured, and not forecast against each other', async () => {
    const { drover, ids } = await start(TASK);
    const compared = await drover.api.compare({ task: ids[1] });
    assert.deepEqual(
      compared.map(({ agent, because, conflicts }) => [agent, because, conflicts]),
      [
        ['gemini', 'Ahead of candidate 1: its change is smaller (1 line against 2 lines).', []],
        ['claude', 'Behind candidate 3: its change is larger (2 lines against 1 line).', []],
        ['codex', 'Behind candidate 1: its check fails.', []],
      ],
    );
    assert.equal(await drover.api.patch({ task: ids[0], against: ids[2] }), '+++ b/a.txt\n+and long\n');
  });

  it('start from the same commit, though the base moves between them', async () => {
    const { drover, ids } = await start(
      { ...TASK, candidates: [{ model: 'slow' }, {}] },
      { settings: { concurrency: 1 } },
    );
    drover.files.put(drover.repo, { 'later.txt': 'later' });
    await drover.git.at(drover.repo).commitAll('Later');
    const starts = [];
    for (const id of ids) starts.push((await drover.reach(id, 'review', 2 * HOUR_MS)).workspace.inventory[0].start);
    assert.equal(starts[0], starts[1]);
  });

  it('share one budget', async () => {
    const dear = turn({ write: { path: 'a.txt', content: 'good' }, usage: { input: 200_000, output: 0 } }, 'Done.');
    const { drover, ids, standing } = await start(
      { ...TASK, candidates: 3, budget: 1 },
      { script: dear, settings: { concurrency: 1 } },
    );
    assert.deepEqual(await standing(), ['review', 'failed', 'failed']);
    assert.match((await drover.get(ids[2])).detail, /The 3 tasks that share its budget of \$1.00 spent \$1.20/);
    await assert.rejects(drover.api.retry({ task: ids[2] }), { code: 'budget_spent' });
  });

  it('keep a follower waiting for the choice, which it then starts from', async () => {
    const { drover, ids, standing } = await start([TASK, FOLLOWER]);
    const waiting = await drover.get(ids[3]);
    assert.deepEqual(
      [waiting.blocked, waiting.detail],
      [true, 'Follows "Write", which has candidates. Pick one to go on.'],
    );
    await assert.rejects(drover.api.land({ tasks: [ids[0]] }), /pick it first/);
    await assert.rejects(drover.api.createPullRequest({ task: ids[0] }), /pick it first/);
    await assert.rejects(drover.api.pick({ task: ids[1] }), /has failed/);
    await assert.rejects(drover.api.pick({ task: ids[3] }), /not one of several/);

    await drover.api.pick({ task: ids[2] });
    await drover.reach(ids[3], 'review');
    assert.deepEqual(await standing(), ['removed', 'removed', 'picked', 'review']);
    assert.equal(await drover.read(ids[3], 'a.txt'), WORK.gemini);
    const late = await drover.add({ ...FOLLOWER, after: ids[0] });
    assert.deepEqual((await drover.get(late)).after, [ids[2]]);
    await drover.api.restore({ task: ids[0] });
    await assert.rejects(drover.api.pick({ task: ids[0] }), /"Follow" has started from it/);
    await assert.rejects(drover.api.land({ tasks: [ids[0]] }), /pick it first/);
    await assert.rejects(drover.api.createPullRequest({ task: ids[0] }), /pick it first/);
    assert.equal((await drover.api.report()).tasks.find(({ id }) => id === ids[0]).next, 'compare');
  });

  it('take only the first of two picks at once, and another only once it is restored, edits and all', async () => {
    const { drover, ids, standing } = await start(TASK);
    drover.files.put((await drover.get(ids[2])).worktree, { 'mine.txt': 'mine' });
    const picks = await Promise.allSettled([0, 2, 0].map((index) => drover.api.pick({ task: ids[index] })));
    assert.deepEqual(
      picks.map(({ status }) => status),
      ['fulfilled', 'rejected', 'fulfilled'],
    );
    assert.match(picks[1].reason.message, /picked already.*restore it first/);
    await drover.api.restore({ task: ids[2] });
    await drover.pass(MINUTE_MS);
    assert.deepEqual(await standing(), ['picked', 'removed', 'review']);
    await drover.api.pick({ task: ids[2] });
    assert.deepEqual(await standing(), ['removed', 'removed', 'picked']);
    assert.equal(await drover.read(ids[2], 'mine.txt'), 'mine');
  });

  it('are stopped by a pick, also if the engine that stored it got no further', async () => {
    const candidates = [{}, { model: 'slow' }, {}];
    const { drover, ids, standing } = await start({ ...TASK, candidates }, { settings: { concurrency: 1 } });
    await drover.stop();
    const { store } = drover.ports;
    store.write({ tasks: [{ ...store.task(ids[0]), candidate: { of: ids, choice: 'picked' } }] });
    await drover.start();
    await drover.pass(MINUTE_MS);
    assert.deepEqual(await standing(), ['picked', 'removed', 'removed']);
    assert.ok(drover.processes().every(({ exit, cli }) => exit || cli.launch.options.model !== 'slow'));
  });

  it('are picked among by `pr`, once all have stopped, and only that one gets a pull request', async () => {
    const drover = await startDrover({ script, commands });
    drover.git.remote = new Map([['trunk', await drover.git.at(drover.repo).resolve('trunk')]]);
    const ids = await drover.submit({
      ...TASK,
      pr: true,
      candidates: ['claude', 'codex', { agent: 'gemini', model: 'slow' }],
    });
    await drover.pass(10 * MINUTE_MS);
    assert.equal(drover.forge.pulls.length, 0);
    await drover.reach(ids[2], (task) => task.pullRequests, 2 * HOUR_MS);
    assert.equal(drover.forge.pulls.length, 1);
    assert.match(
      (await drover.decisions(ids[2])).join(),
      /Picked it, since it has "pr" and is the best that passed. Ahead of/,
    );
  });

  it('are left to the user by `land: auto` if none is fit', async () => {
    const reviewed = (request) =>
      isReview(request) ? verdict(finding('a.txt', 1, 'serious', 'No.')) : script(request);
    const { standing } = await start(
      { ...TASK, land: 'auto', reviewer: { agent: 'codex', rounds: 0 } },
      { script: reviewed },
    );
    assert.deepEqual(await standing(), ['review', 'failed', 'review']);
  });

  it('are queued together from drafts, and cannot be edited', async () => {
    const { drover, ids, standing } = await start({ ...TASK, draft: true });
    await assert.rejects(
      drover.api.edit({ task: ids[0], source: { value: { prompt: 'Other' } } }),
      /set when a task is queued/,
    );
    await drover.api.enqueue({ task: ids[1] });
    await drover.pass(MINUTE_MS);
    assert.deepEqual(await standing(), ['review', 'failed', 'review']);
  });

  it('are refused where they cannot work', async () => {
    const drover = await startDrover();
    for (const [fields, message] of [
      [{ isolation: 'none' }, /worktree of its own/],
      [{ schedule: '0 2 * * *' }, /recurs/],
      [{ land: 'auto', check: null }, /Give the task a "check"/],
      [{ prompt: null, steps: [{ run: 'true' }] }, /this task has none/],
      [{ candidates: 11 }, /10/],
      [{ candidates: ['claude'] }, /from 2 to 10/],
      [{ candidates: ['claude', 'nobody'] }, /candidates.*no agent "nobody"/s],
    ])
      await assert.rejects(drover.submit({ ...TASK, ...fields }), message);
    assert.deepEqual(await drover.api.list(), []);
  });
});
