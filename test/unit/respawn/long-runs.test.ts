import assert from 'node:assert/strict';
import fc from 'fast-check';
import { presets } from '../../../src/core/respawn/options';
import { CYCLE, DONE, HOUR, MINUTE, textsOf, World } from './simulation';

describe('respawn over a long time', () => {
  const anyPlan = fc.record(
    {
      ms: fc.constantFrom(1, 1000, MINUTE, 30 * MINUTE, 3 * HOUR),
      edits: fc.boolean(),
      outcome: fc.constantFrom('completed', 'completed', 'completed', 'failed'),
      untaken: fc.constantFrom(false, false, false, true),
      halt: fc.record({ activity: fc.constantFrom('question', 'permission', 'limit'), ms: fc.constant(HOUR) }),
    },
    { requiredKeys: [] },
  );
  const anyAct = fc.tuple(
    fc.constantFrom(0, 500, 1000, 5000, MINUTE, 20 * MINUTE),
    fc.constantFrom('pause', 'resume', 'now', 'now', 'reload', 'reload', 'pause', 'resume', 'stop'),
  );
  const anyOptions = fc.record({
    update: fc.boolean(),
    clear: fc.boolean(),
    init: fc.boolean(),
    kickstart: fc.boolean(),
  });

  it('in any order of events: types into no dialog, sends no step twice, ends, and leaves no timer', async () => {
    const plans = fc.array(anyPlan, { minLength: 1, maxLength: 12 });
    const holds = fc.asyncProperty(
      anyOptions,
      plans,
      fc.array(anyAct, { maxLength: 12 }),
      async (options, plans, acts) => {
        // The simulated agent itself fails the run if it is typed to, or interrupted, in a dialog.
        const world = new World({ ...options, maxCycles: 6 }, (_turn, { sent }) => ({
          ...plans[sent.length % plans.length],
          ...(sent.length === 1 && { untaken: false }),
        }));
        for (const [afterMs, act] of [...acts, [0, 'resume']]) {
          await world.run(afterMs);
          if (act === 'reload') world.reload();
          else world.command(act);
        }
        assert.ok(await world.run(), `never ended, in ${world.saved.phase}`);
        assert.equal(new Set(world.sent.map(({ key }) => key)).size, world.sent.length);
        assert.ok(!/\bgoal\b.*\bgoal\b/.test(world.steps));
        for (const step of CYCLE.split(' '))
          assert.ok(textsOf(world, step).length <= world.events.length + 1, world.steps);
        assert.deepEqual(
          world.events.map(({ cycle }) => cycle),
          world.events.map((_event, index) => index + 1),
        );
        assert.deepEqual([world.clock.countTimers() - world.agentTimers, world.waiters], [0, 0]);
      },
    );
    await fc.assert(holds, { seed: 5, numRuns: 400 });
  });

  it('neither repeats nor skips a step when the engine is replaced twice a second', async () => {
    const world = new World({ maxCycles: 3 }, () => ({ ms: 2000 }));
    while (!(await world.run(500))) if (world.saved.phase !== 'assessing') world.reload();
    assert.equal(world.steps, `goal ${CYCLE} ${CYCLE} ${CYCLE}`);
  });

  it('gets through a 24-hour night of limits, questions, crashes and one hang', async () => {
    let turns = 0;
    const world = new World(presets.overnight.options, (turn, { saved, context }) => {
      if (turn.instruction !== 'kickstart') return {};
      assert.deepEqual(context, ['/init']);
      assert.match(turn.text, new RegExp(`Port the parser[^]*Note ${saved.cycle + 1}\\n`));
      turns++;
      if (turns === 33) return { ms: 50 * HOUR };
      if (turns % 25 === 0) return { halt: { activity: 'limit', ms: 4.5 * HOUR } };
      if (turns % 7 === 0) return { halt: { activity: 'question', ms: 10 * MINUTE } };
      if (turns % 11 === 0) return { losesConversation: true, ms: 8 * MINUTE };
      if (turns % 13 === 0) return { outcome: 'failed', message: 'The agent crashed.', edits: false };
      return { ms: 7 * MINUTE, message: turns === 90 ? DONE : 'More to do.' };
    });
    world.check = ({ edits }) => ({ passed: turns >= 90, output: `${100 - edits} failing` });
    while (!(await world.run(47 * MINUTE))) world.reload();

    assert.deepEqual([world.ending.outcome, world.events.length, world.interrupts], ['done', 90, 1]);
    assert.equal(world.steps, `goal${` ${CYCLE}`.repeat(90)}`);
    assert.ok(world.clock.now > 24 * HOUR && world.moment().runningMs < 10 * HOUR);
    assert.equal(world.context.at(-1).match(/Answer: /g).length, 12);
  });
});
