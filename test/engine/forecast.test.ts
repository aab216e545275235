import assert from 'node:assert/strict';
import { sleep } from '../../src/engine/state/alarm';
import { useFakeDrover } from '../support/fake-engine';

const TASKS = 12;
const PAIRS = (TASKS * (TASKS - 1)) / 2;

describe('the forecast', () => {
  const start = useFakeDrover();

  /** Tasks that all change one file, on a git whose trial merges take `mergeMs` each. */
  async function conflicting(mergeMs) {
    const numbers = [...Array(TASKS).keys()];
    const commands = Object.fromEntries(numbers.map((n) => [`edit${n}`, { writes: { 'README.md': `${n}\n` } }]));
    const drover = await start({ commands, settings: { concurrency: TASKS } });
    const { git, clock } = drover.ports;
    const [at, merges] = [git.at.bind(git), { done: 0 }];
    git.at = (...place) => {
      const checkout = at(...place);
      const merge = checkout.merge.bind(checkout);
      return Object.assign(checkout, {
        async merge(...sides) {
          await sleep(clock, mergeMs, new AbortController().signal);
          merges.done++;
          return merge(...sides);
        },
      });
    };
    const ids = await drover.submit(numbers.map((n) => ({ steps: [{ run: `edit${n}` }] })));
    const list = (rescan = true) => drover.api.list({ rescan });
    await drover.until('review', async () => (await list(false)).every(({ state }) => state === 'review'));
    return { drover, ids, list, merges };
  }
  const named = (tasks) => tasks.flatMap(({ conflicts }) => conflicts).length / 2;

  it('tries each pair once, in this engine or any later one', async () => {
    const { drover, list, merges } = await conflicting(1);
    assert.equal(named(await list()), PAIRS);
    await drover.restart();
    const tasks = await list();
    assert.deepEqual([named(tasks), merges.done, tasks.some((task) => task.conflictsPending)], [PAIRS, PAIRS, false]);
  });

  it('says what it has so far, shows no unfinished task as clean, and goes on from there after each restart', async () => {
    const { drover, list, merges } = await conflicting(500);
    const counts = [];
    for (let tasks; !tasks || tasks.some((task) => task.conflictsPending); await drover.restart()) {
      tasks = await list();
      counts.push(named(tasks));
      for (const { conflicts, conflictsPending } of tasks)
        assert.equal(conflictsPending, conflicts.length < TASKS - 1 || undefined);
      assert.ok(counts.length < 8, String(counts));
    }
    assert.ok(counts[0] > 0 && counts[0] < PAIRS, String(counts));
    assert.equal(counts.at(-1), PAIRS);
    assert.ok(merges.done < 1.5 * PAIRS, `${merges.done} merges`);
  });
});
