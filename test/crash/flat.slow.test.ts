import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { queryObjects } from 'node:v8';
import { useDrover } from '../support/engine';
import { keepersOf, kill, parentOf, processesWith } from '../support/processes';
import { until } from '../support/until';

const SESSIONS = process.env.DROVER_TEST_FULL === '1' ? 200 : 40;
/** Each round has a session for each way of ending, so two of them have run all the code once. */
const WARM_ROUNDS = 2;
const SESSIONS_A_ROUND = 4;
/** The first sessions also leave compiled code. */
const MAX_HEAP_GROWTH_BYTES = 2_000_000 + SESSIONS * 5000;

describe(`${SESSIONS} sessions`, () => {
  const start = useDrover();

  it('leave processes, descriptors, listeners and heap flat', async () => {
    const drover = await start();
    const workers = () => processesWith('environ', `DROVER_HOOK_SCRIPT=${drover.home}/`);
    const left = () => [...workers(), ...keepersOf(drover.home)];

    /** Watches and types in a session that has a detached child, and has `end` finish it. */
    async function session(name, end, state) {
      const task = await drover.add({ steps: [{ run: `setsid sleep 600 & echo up; read go; exit $go # ${name}` }] });
      const { id } = (await drover.reach(task, ({ session }) => session)).session;
      let shown = '';
      const view = drover.api.view(id, ({ data = '' }) => void (shown += data));
      await until('its output', () => shown.includes('up'));
      await drover.api.type({ session: id, data: ' ' });
      await end({ task, session: id, shell: processesWith('cmdline', `# ${name}\0`)[0] });
      await drover.reach(task, state);
      view.dispose();
    }
    const round = (number) => {
      const name = (way) => `${drover.home} ${number} ${way}`;
      return Promise.all([
        session(name('exits'), ({ session }) => drover.api.type({ session, data: '0\r' }), 'done'),
        session(name('is cancelled'), ({ task }) => drover.api.cancel({ task }), 'cancelled'),
        session(name('is killed'), ({ shell }) => kill(shell), 'failed'),
        session(name('loses its keeper'), ({ shell }) => kill(parentOf(shell)), 'failed'),
      ]);
    };
    async function measure() {
      // The one spare keeper would end by itself within a minute.
      await until('the sessions to go', () => workers().length === 0 && keepersOf(drover.home).length <= 1);
      keepersOf(drover.home).forEach(kill);
      await until('the spare to go', () => left().length === 0);
      // Its pipes close a moment after it has gone. A rescan of every worktree would outlast this call.
      await drover.api.list({ rescan: false });
      // These are kept by the test, not by the engine.
      drover.events.length = 0;
      return {
        descriptors: readdirSync('/proc/self/fd').length,
        socketFiles: readdirSync(join(drover.home, 'keepers')).length,
        // Every listener, timer, socket and child holds a function. Counting them also collects the garbage.
        functions: queryObjects(Function, { format: 'count' }),
        heap: process.memoryUsage().heapUsed,
      };
    }

    for (let number = 0; number < WARM_ROUNDS; number++) await round(-number);
    // Work that is still under way would raise the mark, so it is taken once two readings agree.
    let before = await measure();
    await until(
      'the engine to be at rest',
      async () => {
        const earlier = before;
        before = await measure();
        return (
          before.descriptors === earlier.descriptors &&
          Math.abs(before.functions - earlier.functions) < SESSIONS_A_ROUND
        );
      },
      120_000,
    );
    for (let number = 1; number <= SESSIONS / SESSIONS_A_ROUND; number++) await round(number);

    // Node makes a few of its functions on first use. A leak in any one way of ending would exceed this.
    const slack = SESSIONS / SESSIONS_A_ROUND - 1;
    const allowed = {
      descriptors: 0,
      socketFiles: 0,
      functions: slack,
      heap: MAX_HEAP_GROWTH_BYTES,
    };
    let after;
    await until(
      () => `${JSON.stringify(after)} to return to ${JSON.stringify(before)}`,
      async () => {
        after = await measure();
        return Object.keys(allowed).every((name) => after[name] - before[name] <= allowed[name]);
      },
      120_000,
    );
    console.log(`      before: ${JSON.stringify(before)}\n      after:  ${JSON.stringify(after)}`);
    assert.equal(readdirSync(join(drover.home, 'sessions')).length, SESSIONS + WARM_ROUNDS * SESSIONS_A_ROUND);
  }).timeout(SESSIONS * 10_000);
});
