import assert from 'node:assert/strict';
import { install } from '@sinonjs/fake-timers';
import { settingsSchema } from '../../src/core/settings';
import { COOLDOWN_MS, FIRST_BACKOFF_MS, STILL_BEFORE_JUDGING_MS } from '../../src/core/turn/judging';
import { Judge } from '../../src/engine/advice/judge';
import { systemClock } from '../../src/system/system';

describe('The judge', () => {
  let clock, settings, calls, judge, shown;

  beforeEach(() => {
    clock = install({ now: 1_000_000, toFake: ['Date', 'setTimeout', 'clearTimeout'] });
    [settings, calls, shown] = [settingsSchema.parse({}), [], []];
    const agent = {
      can: { askOnce: true },
      locate: async () => '/bin/agent',
      askOnce: (request) => new Promise((resolve, reject) => calls.push({ ...request, resolve, reject })),
    };
    const agents = { names: () => ['claude'], get: () => agent };
    judge = new Judge({ clock: systemClock, agents, settings: () => settings, logger: { warn() {} } });
  });
  afterEach(() => clock.uninstall());

  function session(text = 'All done.\n> ') {
    const self = {
      outputAtMs: 0,
      verdicts: [],
      reading: { activity: 'unknown' },
      screenTail: () => ({ text, outputAtMs: self.outputAtMs }),
      judged: (...verdict) => self.verdicts.push(verdict),
    };
    return self;
  }
  const consider = (which, signal = new AbortController().signal) =>
    judge.consider(which, { env: {}, onJudging: (asking) => shown.push(asking) }, signal);
  async function answer(yes: boolean) {
    await clock.tickAsync(0);
    calls.at(-1).resolve({ yes, reason: 'so it seems' });
    await clock.tickAsync(0);
  }
  async function fail(which, afterMs = 0) {
    const ruling = consider(which);
    await clock.tickAsync(afterMs);
    calls.at(-1).reject(new Error('no network'));
    return (await ruling).verdict;
  }

  for (const [verdict, text, answers] of [
    ['idle', 'All done.', [true]],
    ['working', 'Compiling', [false]],
    ['plan', 'Here is my plan. Go on?', [true]],
    ['idle', 'The plan is carried out.', [false, true]],
    ['working', 'Planning', [false, false]],
  ] as const)
    it(`rules "${text}" ${verdict}, and passes on only a positive verdict`, async () => {
      const which = session(text);
      const ruling = consider(which);
      for (const yes of answers) await answer(yes);
      assert.deepEqual(await ruling, { verdict, reason: 'so it seems' });
      assert.deepEqual(
        which.verdicts,
        verdict === 'working' ? [] : [[verdict, 'a model judged the screen: so it seems']],
      );
      assert.deepEqual([calls.length, shown], [answers.length, [true, false]]);
      assert.ok(calls[0].prompt.includes(text));
    });

  it('waits for the screen to be still', async () => {
    const which = session();
    which.outputAtMs = Date.now();
    void consider(which);
    await clock.tickAsync(STILL_BEFORE_JUDGING_MS - 1);
    assert.equal(calls.length, 0);
    await clock.tickAsync(1);
    assert.equal(calls.length, 1);
  });

  it('cools down after a negative verdict, for that session alone', async () => {
    const which = session();
    void consider(which);
    await answer(false);
    void consider(which);
    void consider(session());
    await answer(true);
    await clock.tickAsync(COOLDOWN_MS - 1);
    assert.equal(calls.length, 2);
    await clock.tickAsync(1);
    assert.equal(calls.length, 3);
  });

  it('hears one case at a time', async () => {
    const rulings = [consider(session()), consider(session())];
    await clock.tickAsync(30_000);
    assert.equal(calls.length, 1);
    await answer(true);
    await clock.tickAsync(1000);
    await answer(true);
    assert.deepEqual(
      (await Promise.all(rulings)).map(({ verdict }) => verdict),
      ['idle', 'idle'],
    );
  });

  for (const [verdict, event, happen] of [
    ['dropped', 'output comes', (which) => (which.outputAtMs = Date.now())],
    ['dropped', 'a rule recognises the screen', (which) => (which.reading = { activity: 'permission' })],
    ['off', 'it is switched off', () => (settings = { ...settings, judge: false })],
  ] as const)
    it(`drops its verdict if ${event} meanwhile`, async () => {
      const which = session();
      const ruling = consider(which);
      await clock.tickAsync(0);
      happen(which);
      await answer(true);
      assert.deepEqual([(await ruling).verdict, which.verdicts], [verdict, []]);
    });

  it('lets a cancel win over an answer in the same instant, and is free afterwards', async () => {
    const [which, cancel] = [session(), new AbortController()];
    const ruling = consider(which, cancel.signal);
    await clock.tickAsync(0);
    calls[0].resolve({ yes: true, reason: '' });
    cancel.abort();
    await assert.rejects(ruling, { name: 'AbortError' });
    assert.deepEqual([which.verdicts, shown, clock.countTimers()], [[], [true, false], 0]);
    const next = consider(which);
    await answer(true);
    assert.equal((await next).verdict, 'idle');
  });

  it('backs off after errors, switches off at the third, and comes back when its settings change', async () => {
    const which = session();
    assert.equal(await fail(which), 'dropped');
    assert.equal(await fail(which, FIRST_BACKOFF_MS), 'dropped');
    const third = consider(which);
    await clock.tickAsync(2 * FIRST_BACKOFF_MS - 1);
    assert.equal(calls.length, 2);
    await clock.tickAsync(1);
    calls[2].reject(new Error('no network'));
    assert.deepEqual(await third, { verdict: 'off', reason: 'the judge failed 3 times in a row: no network' });
    assert.deepEqual([(await consider(session())).verdict, calls.length, which.verdicts], ['off', 3, []]);

    settings = { ...settings, adviserModel: 'other' };
    void consider(which);
    await clock.tickAsync(0);
    assert.equal(calls[3].model, 'other');
  });

  it('counts only errors in a row', async () => {
    await fail(session());
    await fail(session(), 60_000);
    void consider(session());
    await clock.tickAsync(60_000);
    await answer(true);
    assert.equal(await fail(session()), 'dropped');
  });

  it('shows the model only the plain end of a screen of 1 MB', async () => {
    void consider(session(`${'\x1b[31mnoise\n'.repeat(100_000)}the very end`));
    await clock.tickAsync(0);
    const [{ prompt }] = calls;
    assert.ok(prompt.length < 12_000 && prompt.includes('the very end') && !prompt.includes('[31m'));
  });
});
