import assert from 'node:assert/strict';
import fc from 'fast-check';
import { schedule } from '../../src/core/scheduling/schedule';
import { nextFiring, retryDelayMs } from '../../src/core/scheduling/timing';
import { priorities } from '../../src/core/task/spec';

const HOUR = 3_600_000;
const NOW = 100 * HOUR;
const running = { state: 'running', phase: 'step' };

function task(id, { priority = 'normal', agent = 'claude', kind = 'prompt', isolation, age = 0, ...rest } = {}) {
  return {
    id,
    spec: { title: id, priority, isolation, steps: kind ? [{ kind }] : [] },
    batch: { key: id },
    after: [],
    createdAtMs: NOW - age,
    stateSinceMs: NOW - age,
    status: { state: 'queued' },
    agent: { name: agent, account: agent },
    attempts: 0,
    workspace: { repos: [{ path: '/repo' }] },
    ...rest,
  };
}

function plan(all, { concurrency = 4, agentConcurrency = {}, dailyBudget = 0, ...rest } = {}) {
  const byId = new Map(all.map((each) => [each.id, each]));
  return schedule({
    tasks: all.filter(({ status }) => ['queued', 'running', 'waiting'].includes(status.state)),
    lookUp: (id) => byId.get(id),
    nowMs: NOW,
    paused: false,
    diskFull: false,
    settings: { concurrency, agentConcurrency, dailyBudget },
    spentTodayUsd: 0,
    dayEndsAtMs: NOW + HOUR,
    holds: [],
    ...rest,
  });
}

describe('the scheduler', () => {
  it('starts Run Now, then started tasks, then by priority, then by age, then in the order of the file', () => {
    const tasks = [
      task('first in file'),
      task('second in file'),
      task('older', { age: 5 }),
      task('urgent', { priority: 'urgent' }),
      task('started', { priority: 'low', progress: {} }),
      task('now', { priority: 'low', runNow: true }),
    ];
    const order = ['now', 'started', 'urgent', 'older', 'first in file', 'second in file'];
    assert.deepEqual(plan(tasks, { concurrency: 9 }).start, order);
  });

  it('ages a low task past new high ones in two hours, and past urgent ones only after a day', () => {
    const winner = (age, priority) => plan([task('new', { priority }), task('low', { priority: 'low', age })]).start[0];
    assert.deepEqual([winner(HOUR, 'high'), winner(2 * HOUR, 'high')], ['new', 'low']);
    assert.deepEqual([winner(23 * HOUR, 'urgent'), winner(24 * HOUR, 'urgent')], ['new', 'low']);
  });

  it('gives no slot to a task that waits, lands or is driven by the user', () => {
    const tasks = [
      task('asks', { status: { state: 'waiting' } }),
      task('lands', { status: { state: 'running', phase: 'landing' } }),
      task('session', { kind: null, status: running }),
      task('a'),
      task('b'),
      task('new session', { kind: null }),
    ];
    assert.deepEqual(plan(tasks, { concurrency: 1 }).start, ['a', 'new session']);
  });

  it("caps a batch by its own number in place of the default, and still by its agent's", () => {
    const batch = (concurrency) => [...'abcde'].map((id) => task(id, { batch: { key: 'k', concurrency } }));
    assert.equal(plan(batch(5), { concurrency: 2 }).start.length, 5);
    assert.equal(plan(batch(1)).start.length, 1);
    assert.equal(plan(batch(5), { agentConcurrency: { claude: 3 } }).start.length, 3);
  });

  it('lets Run Now past caps, pause and back-off, but not past what it follows', () => {
    const status = { state: 'queued', notBefore: { atMs: NOW + 1, reason: 'backoff' } };
    const tasks = [
      task('a', { status: running }),
      task('b', { runNow: true, status }),
      task('c', { runNow: true, after: ['a'] }),
      task('d'),
    ];
    const { start, waits } = plan(tasks, { concurrency: 1, paused: true });
    assert.deepEqual([start, waits.get('c').reason, waits.get('d').reason], [['b'], 'task', 'pause']);
  });

  it('says why a follower waits, and blocks a whole chain behind a task that needs a person', () => {
    const behind = (state, more = {}) =>
      plan([task('c', { after: ['b'] }), task('b', { after: ['a'] }), task('a', { status: { state }, ...more })]);
    for (const state of ['review', 'done']) assert.deepEqual(behind(state).start, ['b']);
    assert.deepEqual(behind('done', { shelf: 'removed' }).start, ['b']);
    assert.deepEqual(behind('running').waits.get('b'), { reason: 'task', detail: 'Waits for "a".' });
    for (const { waits } of [
      behind('failed'),
      behind('cancelled'),
      behind('draft'),
      behind('review', { shelf: 'removed' }),
    ])
      assert.deepEqual([waits.get('b').blocked, waits.get('c').blocked], [true, true]);
    assert.match(behind('failed').waits.get('b').detail, /"a", which failed/);
  });

  it('holds one account at a limit, and lets one task probe at the reset', () => {
    const tasks = [task('a'), task('b'), task('other', { agent: 'codex' }), task('command', { kind: 'run' })];
    const at = (hold, all = tasks) => plan(all, { holds: [{ account: 'claude', text: 'Limit', ...hold }] });
    assert.deepEqual(
      [at({ untilMs: NOW + 9 }).start, at({ untilMs: NOW + 9 }).wakeAtMs],
      [['other', 'command'], NOW + 9],
    );
    assert.deepEqual([at({}).waits.get('a').reason, at({}).wakeAtMs], ['limit', undefined]);
    assert.deepEqual(at({ untilMs: NOW }).start, ['a', 'other', 'command']);
    assert.deepEqual(at({ untilMs: NOW }, [task('a', { status: running }), task('b')]).start, []);
  });

  it('holds the whole queue on a spent daily budget, until the day ends, and on a full disk', () => {
    const { waits, wakeAtMs } = plan([task('a')], { dailyBudget: 5, spentTodayUsd: 5 });
    assert.deepEqual([waits.get('a').reason, wakeAtMs], ['budget', NOW + HOUR]);
    assert.deepEqual(plan([task('a')], { dailyBudget: 5, spentTodayUsd: 4.99 }).start, ['a']);
    assert.equal(plan([task('a', { runNow: true })], { diskFull: true }).waits.get('a').reason, 'disk');
  });

  it("gives the user's folder, and a schedule's turn, to one task until that one has ended", () => {
    const backoff = { state: 'queued', notBefore: { atMs: NOW + 1, reason: 'backoff' } };
    for (const shared of [{ isolation: 'none' }, { series: 'first' }]) {
      const next = task('next', { ...shared, priority: 'urgent' });
      for (const status of [running, { state: 'waiting' }, backoff])
        assert.equal(plan([task('a', { ...shared, status }), next]).waits.get('next').reason, 'task');
      assert.deepEqual(plan([task('a', { ...shared, status: { state: 'review' } }), next]).start, ['next']);
      assert.deepEqual(
        plan([task('a', { ...shared, progress: {} }), task('b', { ...shared, progress: {} }), next]).start,
        ['a'],
      );
    }
  });

  it('plans for a chain of 2,000 tasks', () => {
    const chain = Array.from({ length: 2000 }, (_, n) => task(`t${n + 1}`, { after: [`t${n}`] })).reverse();
    const { waits } = plan([...chain, task('t0', { status: { state: 'failed' } })]);
    assert.equal([...waits.values()].filter(({ blocked }) => blocked).length, 2000);
  });

  const anyTask = fc.record({
    priority: fc.constantFrom(...priorities),
    agent: fc.constantFrom('claude', 'codex'),
    age: fc.nat(1000),
    follows: fc.array(fc.nat(), { maxLength: 2 }),
    dueInMs: fc.constantFrom(0, 0, 0, 3, 8),
    isolation: fc.constantFrom('worktree', 'worktree', 'none'),
  });
  const anyEnd = fc.tuple(fc.nat(), fc.constantFrom('review', 'done', 'failed', 'waiting'));

  it('over any history: breaks no cap, keeps order, starts nothing twice and leaves no slot idle', () => {
    const history = [
      fc.array(anyTask, { maxLength: 25, size: 'max' }),
      fc.array(anyEnd, { minLength: 30, maxLength: 30 }),
    ];
    const holds = fc.property(...history, fc.integer({ min: 1, max: 5 }), fc.integer({ min: 1, max: 3 }), check);
    fc.assert(holds, { seed: 3, numRuns: 200 });

    function check(drafts, ends, concurrency, claudeCap) {
      const tasks = drafts.map(({ follows, dueInMs, ...rest }, index) =>
        task(`t${index}`, {
          ...rest,
          after: index > 0 ? follows.map((n) => `t${n % index}`) : [],
          status: { state: 'queued', notBefore: { atMs: NOW + dueInMs, reason: 'time' } },
        }),
      );
      const byId = (id) => tasks.find((each) => each.id === id);
      const inState = (...states) => tasks.filter(({ status }) => states.includes(status.state));
      const claudes = () => inState('running').filter(({ agent }) => agent.name === 'claude').length;
      const inFolder = () => inState('running', 'waiting').filter(({ spec }) => spec.isolation === 'none').length;
      const rank = ({ spec, createdAtMs }) => priorities.indexOf(spec.priority) * HOUR - createdAtMs;
      const started = new Set();

      ends.forEach(([pick, state], tick) => {
        const nowMs = NOW + tick;
        const runnable = () =>
          inState('queued').filter(
            (each) =>
              each.status.notBefore.atMs <= nowMs &&
              each.after.every((id) => inState('review', 'done').includes(byId(id))) &&
              inState('running').length < concurrency &&
              (each.agent.name !== 'claude' || claudes() < claudeCap) &&
              (each.spec.isolation !== 'none' || inFolder() === 0),
          );
        const { start, waits, wakeAtMs } = plan(tasks, { concurrency, agentConcurrency: { claude: claudeCap }, nowMs });
        for (const id of start) {
          assert.ok(!started.has(id), 'started twice');
          assert.ok(runnable().includes(byId(id)), 'started past a cap, its time or a predecessor');
          assert.equal(rank(byId(id)), Math.max(...runnable().map(rank)), 'started out of turn');
          started.add(id);
          byId(id).status = running;
        }
        assert.deepEqual(runnable(), [], 'left idle beside a free slot');
        assert.deepEqual(new Set(waits.keys()), new Set(inState('queued').map(({ id }) => id)));
        const due = [...waits]
          .filter(([, { reason }]) => reason === 'time')
          .map(([id]) => byId(id).status.notBefore.atMs);
        assert.equal(wakeAtMs, due.length > 0 ? Math.min(...due) : undefined);

        const active = inState('running', 'waiting');
        if (active.length > 0) active[pick % active.length].status = { state };
      });
    }
  });
});

describe('back-off', () => {
  const delays = (backoff) => [1, 2, 3, 999].map((failed) => retryDelayMs({ delayMs: 30_000, backoff }, failed) / 1000);
  it('is fixed, linear or exponential, and stops growing at six hours', () => {
    assert.deepEqual(delays('fixed'), [30, 30, 30, 30]);
    assert.deepEqual(delays('linear'), [30, 60, 90, 21_600]);
    assert.deepEqual(delays('exponential'), [30, 60, 120, 21_600]);
  });
});

describe('the next firing', () => {
  const next = (expression, after) =>
    new Date(nextFiring({ kind: 'cron', expression, zone: 'America/New_York' }, Date.parse(after))).toISOString();

  it('is strictly later, in the zone, and once a night when the clocks change', () => {
    assert.equal(next('0 2 * * *', '2027-01-10T07:00:00Z'), '2027-01-11T07:00:00.000Z');
    assert.match(next('30 2 * * *', '2027-03-14T00:00Z'), /^2027-03-14T07/);
    assert.equal(next('30 1 * * *', '2027-11-07T05:30Z'), '2027-11-08T06:30:00.000Z');
  });

  it('of a single time is that time, and then none', () => {
    assert.deepEqual(
      [4, 5].map((afterMs) => nextFiring({ kind: 'once', atMs: 5 }, afterMs)),
      [5, undefined],
    );
  });
});
