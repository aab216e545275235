import assert from 'node:assert/strict';
import { CYCLE, DONE, HOUR, isWork, MINUTE, textsOf, World } from './simulation';

const on = (instruction, plan) => (turn) => (turn.instruction === instruction ? plan : {});
const doneAtFirstKickstart =
  (behave = () => ({})) =>
  (turn, world) =>
    turn.instruction === 'kickstart' ? { message: DONE } : behave(turn, world);

async function ran(options, behave, setUp = {}) {
  const world = Object.assign(new World(options, behave), setUp);
  await world.run();
  return world;
}

describe('a respawn cycle', () => {
  it('goes update, clear, init, kickstart, and keeps its figures', async () => {
    const world = await ran({ maxCycles: 2 });
    assert.equal(world.steps, `goal ${CYCLE} ${CYCLE}`);
    assert.match(world.ending.detail, /not done after 2 cycles/);
    const diff = { files: 1, added: 1, removed: 0 };
    const figures = { durationMs: MINUTE + 8000, tokens: 500, costUsd: 1.25, diff };
    assert.deepEqual(world.events[0], { type: 'respawn.cycle', cycle: 1, outcome: 'progress', ...figures });
    assert.deepEqual([world.events.length, world.events[1].tokens], [2, 400]);
  });

  it('gives the fresh context the goal, the latest note, the answers, the work and the failing check', async () => {
    const check = ({ edits }) => ({ passed: false, output: `${edits} tests fail` });
    const world = await ran({ maxCycles: 2 }, on('goal', { halt: { activity: 'question', ms: HOUR } }), { check });
    const [init, kickstart, more] = world.context;
    assert.deepEqual([init, more], ['/init', undefined]);
    assert.match(
      kickstart,
      /Port the parser[^]*Note 2[^]*Which\?\s+Answer: Answer 0[^]*2 files changed[^]*2 tests fail/,
    );
    assert.doesNotMatch(kickstart, /Note 1/);
  });

  it('reminds each fresh context of a follow-up that was sent long before', async () => {
    const world = Object.assign(new World({ maxCycles: 3 }), { waitingFollowUps: ['Use tabs.'] });
    await world.run(1000);
    world.waitingFollowUps = ['Keep the old API.'];
    await world.run(MINUTE);
    world.waitingFollowUps = [];
    await world.run();
    assert.match(world.context.at(-1), /has added since\s+- Use tabs.\n- Keep the old API.\n/);
  });

  for (let bits = 0; bits < 16; bits++) {
    const switches = Object.fromEntries(CYCLE.split(' ').map((step, index) => [step, Boolean(bits & (1 << index))]));
    const steps = Object.keys(switches).filter((step) => switches[step]);
    it(`runs with only these steps on: ${steps.join(', ') || 'none'}`, async () => {
      const world = await ran({ ...switches, maxCycles: 2 });
      assert.equal(world.steps, ['goal', ...steps, ...steps].join(' '));
      assert.deepEqual([world.ending.outcome, world.events.length], ['unfinished', 2]);
    });
  }

  it("uses the user's own prompts, and puts the memory on the first one after the clear", async () => {
    const world = await ran({ maxCycles: 1, update: 'Sum up.', init: 'Read the plan.', kickstart: 'Next item.' });
    assert.deepEqual(textsOf(world, 'update'), ['Sum up.']);
    assert.match(textsOf(world, 'init')[0], /Port the parser[^]*Read the plan/);
    assert.match(textsOf(world, 'kickstart')[0], /^Next item/);
  });

  it('has the work done in the update when there is no kickstart', async () => {
    const world = await ran({ kickstart: false }, (turn, { saved }) =>
      turn.instruction === 'update' ? { edits: true, message: saved.cycle === 3 ? DONE : 'Half way' } : {},
    );
    assert.deepEqual([world.ending.outcome, world.asked], ['done', []]);
    assert.match(textsOf(world, 'update')[1], /Port the parser[^]*Half way[^]*Carry on with the job/);
  });

  it('sends no kickstart when init has set the agent working', async () => {
    const edited = await ran({ init: 'Go.', maxCycles: 1 }, on('init', { edits: true }));
    const long = await ran({ maxCycles: 1 }, on('init', { edits: true, ms: 18 * MINUTE }));
    for (const { steps, events, interrupts } of [edited, long])
      assert.deepEqual([steps, events.length, interrupts], ['goal update clear init', 1, 0]);
  });

  for (const [contextPercent, options, steps] of [
    [29, {}, 'update kickstart'],
    [30, {}, CYCLE],
    [undefined, {}, CYCLE],
    [10, { init: 'Read the plan.' }, 'update init kickstart'],
    [75, { clearAbovePercent: 90 }, 'update compact kickstart'],
    [75, { clear: false }, 'update compact init kickstart'],
    [undefined, { clear: false, init: false }, 'update kickstart'],
  ])
    it(`is "${steps}" at ${contextPercent}% of the context with ${JSON.stringify(options)}`, async () => {
      assert.equal((await ran({ ...options, maxCycles: 1 }, undefined, { contextPercent })).steps, `goal ${steps}`);
    });

  it('starts a CLI that has no clear afresh', async () => {
    const world = await ran({ maxCycles: 1 }, undefined, { can: { clear: false, init: false, compact: false } });
    assert.deepEqual([world.steps, world.restarts, world.context.length], ['goal update kickstart', 1, 1]);
  });

  it('waits for a user who is typing, and for a turn that they began', async () => {
    const world = Object.assign(new World({ maxCycles: 1 }), { userTyping: true });
    await world.run(5 * MINUTE);
    world.userTyping = false;
    world.userPrompts({ ms: 5 * MINUTE });
    await world.run(4 * MINUTE);
    assert.deepEqual([world.steps, world.saved.phase], ['goal', 'watching']);
    await world.run();
    assert.equal(world.steps, `goal ${CYCLE}`);
  });
});

describe('a respawn step that goes wrong', () => {
  const hangs = { ms: 50 * HOUR };
  for (const [what, step, plan, expected, note] of [
    ['an update that hangs', 'update', hangs, { interrupts: 1, restarts: 0 }, /note is late/],
    ['an update that fails', 'update', { outcome: 'failed' }, { interrupts: 0, restarts: 0 }, /No hand-over note/],
    ['a clear that is never confirmed', 'clear', { untaken: true }, { interrupts: 0, restarts: 1 }, /started afresh/],
    ['a clear that fails', 'clear', { outcome: 'failed' }, { interrupts: 0, restarts: 1 }, /started afresh/],
    ['an init that runs no turn', 'init', { untaken: true }, { interrupts: 0, restarts: 0 }, /Init is late/],
    ['an init that fails', 'init', { outcome: 'failed' }, { interrupts: 0, restarts: 0 }, /Init failed/],
  ])
    it(`gets past ${what}, and says so`, async () => {
      const { steps, ending, interrupts, restarts, notes, context } = await ran(
        {},
        doneAtFirstKickstart(on(step, plan)),
      );
      assert.deepEqual([steps, ending.outcome, { interrupts, restarts }], [`goal ${CYCLE}`, 'done', expected]);
      assert.match(notes.join('\n'), note);
      assert.match(context.at(-1), /Port the parser/);
    });

  it('gets past a compaction that hangs', async () => {
    const world = await ran({ clearAbovePercent: 99 }, doneAtFirstKickstart(on('compact', hangs)), {
      contextPercent: 80,
    });
    assert.deepEqual(
      [world.steps, world.interrupts, world.ending.outcome],
      ['goal update compact kickstart', 1, 'done'],
    );
  });

  for (const plan of [{ untaken: true }, { outcome: 'failed', message: 'API error', edits: false }])
    it(`asks the user after kickstarts that keep coming to ${JSON.stringify(plan)}`, async () => {
      const world = await ran({}, on('kickstart', plan), { choose: () => 'fail' });
      assert.deepEqual(
        world.events.map(({ outcome }) => outcome),
        ['progress', 'error', 'error'],
      );
      assert.match(textsOf(world, 'kickstart')[1], /ended in an error/);
      assert.equal(world.ending.outcome, 'stuck');
    });
});

describe('the end of respawn', () => {
  const passing = { check: () => ({ passed: true, output: '' }) };

  it('takes the phrase and a passing check together', async () => {
    const check = ({ edits }) => ({ passed: edits > 2, output: 'one fails' });
    const world = await ran({}, (turn) => (isWork(turn) ? { message: DONE } : {}), { check });
    assert.deepEqual([world.ending.outcome, world.events.length], ['done', 2]);
    assert.match(textsOf(world, 'kickstart')[0], /not done yet[^]*one fails/);
  });

  it('takes a green check alone only with "until: check"', async () => {
    assert.equal((await ran({}, undefined, passing)).ending.outcome, 'unfinished');
    assert.deepEqual((await ran({ until: 'check' }, undefined, passing)).steps, 'goal');
  });

  it("takes neither the prompt's echo nor a note for the phrase", async () => {
    const world = await ran({ maxCycles: 2 }, (turn) => ({ message: isWork(turn) ? turn.text : DONE }));
    assert.equal(world.ending.outcome, 'unfinished');
  });

  it('comes at the duration, mid-turn, and time at a limit does not count', async () => {
    const halt = { activity: 'limit', ms: 5 * HOUR };
    const world = await ran({ durationMs: 10 * MINUTE }, on('goal', { halt, ms: HOUR }));
    assert.match(world.ending.detail, /not done after 10m/);
    assert.equal(world.clock.now, 5 * HOUR + 10 * MINUTE);
  });

  it('comes after a check that ran past the duration', async () => {
    const world = await ran({ durationMs: MINUTE + 1000 });
    assert.deepEqual([world.steps, world.ending.outcome], ['goal', 'unfinished']);
  });

  it('comes when the user skips the step', async () => {
    assert.equal((await ran({}, on('goal', { outcome: 'skipped' }))).ending.outcome, 'skipped');
  });
});

describe('a fault beneath respawn', () => {
  it('is passed on, with no timer left, whether the action or the watch beside it met it', async () => {
    for (const failing of ['assess', 'measure']) {
      const world = new World({}, on('goal', { ms: 30 * MINUTE }));
      world[failing] = () => Promise.reject(new Error('The worktree has gone.'));
      await assert.rejects(world.run(), /worktree has gone/);
      assert.equal(world.waiters, 0);
    }
  });
});

describe('the circuit breaker', () => {
  const onlyClaims = (turn) => (isWork(turn) ? { edits: false, message: 'Great progress!' } : {});

  it('half-opens after two cycles without progress, opens after three, and then allows one more', async () => {
    const world = await ran({}, onlyClaims, { choose: ({ asked }) => (asked.length < 2 ? 'continue' : 'review') });
    const warned = textsOf(world, 'kickstart').map((text) => /made no progress/.test(text));
    assert.deepEqual(warned, [false, true, true]);
    assert.deepEqual([world.asked.map(({ cycle }) => cycle), world.ending.outcome], [[2, 3], 'review']);
  });

  it('passes on what the user wrote, once', async () => {
    const choose = ({ asked }) => (asked.length < 2 ? 'continue' : 'fail');
    const behave = (turn, { saved }) =>
      isWork(turn) ? { edits: saved.cycle === 2 && turn.text.includes('lexer') } : {};
    const world = await ran({}, behave, { choose, guidance: 'Start with the lexer.', contextPercent: 1 });
    assert.deepEqual(
      textsOf(world, 'kickstart').map((text) => text.includes('lexer')),
      [false, false, true, false, false, false],
    );
  });

  it('closes again on progress', async () => {
    const world = await ran({}, (turn, { saved }) => (isWork(turn) ? { edits: saved.cycle % 3 === 1 } : {}));
    assert.deepEqual([world.asked, world.events.length], [[], 10]);
  });

  it('does not count what the update writes', async () => {
    const world = await ran({}, (turn) => ({ edits: turn.instruction === 'update' }), { choose: () => 'fail' });
    assert.match(world.ending.detail, /3 cycles in a row have made no progress/);
  });

  it('opens after five cycles with the same failure, though the files change', async () => {
    const check = ({ clock }) => ({ passed: false, output: `1 failing (${clock.now}ms)` });
    const world = await ran({}, undefined, { check, choose: () => 'fail' });
    assert.deepEqual(
      [world.events.length, world.asked[0].why],
      [4, '5 cycles in a row have ended in the same failure'],
    );
  });
});

describe('a stuck agent', () => {
  it('gets a warning, is interrupted three times, and then fails the task', async () => {
    const world = await ran({ durationMs: 9 * HOUR }, (turn) => (isWork(turn) ? { ms: 50 * HOUR } : {}));
    assert.deepEqual([world.interrupts, world.ending.outcome], [3, 'stuck']);
    assert.deepEqual(world.notes.slice(0, 2), [
      'No file has changed for 20m.',
      'No file has changed for 40m: interrupting (recovery 1 of 3).',
    ]);
    assert.match(textsOf(world, 'kickstart')[0], /was interrupted/);
  });

  it('is not one whose long turn keeps changing files', async () => {
    const world = new World({}, on('goal', { ms: 110 * MINUTE, message: DONE }));
    while (!(await world.run(15 * MINUTE))) world.edits++;
    assert.deepEqual([world.ending.outcome, world.interrupts, world.notes.length], ['done', 0, 1]);
  });

  it('is left alone while its CLI is retrying', async () => {
    const world = new World({}, on('goal', { ms: 50 * HOUR }));
    await world.run(MINUTE);
    world.activity = 'retrying';
    await world.run(HOUR);
    world.activity = 'working';
    assert.equal(world.interrupts, 0);
    await world.run(MINUTE);
    assert.equal(world.interrupts, 1);
  });
});

describe("the user's controls", () => {
  async function midTurn(options = {}) {
    const world = new World({ maxCycles: 1, ...options }, on('goal', { ms: 10 * MINUTE, message: 'So far' }));
    await world.run(MINUTE);
    return world;
  }

  it('pause lets the turn end, then types nothing and spends no time, and resume goes on from idle', async () => {
    const world = await midTurn({ durationMs: 5 * MINUTE });
    world.command('pause');
    await world.run(9 * HOUR);
    assert.deepEqual(
      [world.steps, world.saved.phase, world.parked, world.clock.countTimers()],
      ['goal', 'paused', true, 0],
    );
    world.command('resume');
    await world.run();
    assert.equal(world.steps, `goal ${CYCLE}`);
  });

  it('pause between steps sends nothing more', async () => {
    const world = new World({ maxCycles: 1 });
    world.command('pause');
    await world.run(HOUR);
    assert.deepEqual([world.steps, world.parked], ['', true]);
    world.command('stop');
    await world.run();
    assert.deepEqual([world.steps, world.ending.outcome], ['goal', 'stopped']);
  });

  it('stop lets the turn end, and keeps its message', async () => {
    const world = await midTurn();
    world.command('stop');
    await world.run();
    assert.deepEqual([world.steps, world.ending.outcome, world.saved.work.message], ['goal', 'stopped', 'So far']);
  });

  it('Respawn Now ends the turn first, and clears however little context is used, also from a pause', async () => {
    for (const commands of [['now'], ['pause', 'now']]) {
      const world = Object.assign(await midTurn(), { contextPercent: 1 });
      for (const command of commands) world.command(command);
      await world.run(MINUTE);
      assert.deepEqual([world.steps, world.interrupts], [`goal ${CYCLE}`, 1]);
    }
  });
});
