import assert from 'node:assert/strict';
import { processesWith } from '../../support/processes';
import { smallAgent, withSmallAgent } from '../../support/small-agent';
import { until } from '../../support/until';
import { startWindows } from '../windows';
import { violations } from './invariants';
import { killAtRandom } from './killer';
import { randomSource } from './random';
import { startUser } from './user';
import { createWorkload } from './workload';

const { DROVER_CHAOS_SEED: seed = '1', DROVER_CHAOS_KILLS, DROVER_TEST_FULL } = process.env;
const kills = Number(DROVER_CHAOS_KILLS ?? (DROVER_TEST_FULL === '1' ? 1000 : 20));
/** For the tasks under way to land, once the killing has stopped. */
const RECOVERY_MS = 180_000;

/** The chaos test. With `sandboxed`, which gives an environment its bubblewrap, half of the tasks run in a sandbox. */
export function chaos(sandboxed = undefined) {
  let drover;
  after(() => drover?.dispose());

  it(`loses nothing, repeats nothing and leaves nothing, through ${kills} kills with seed ${seed}`, async () => {
    const workload = createWorkload({ sandboxed });
    const settings = { concurrency: 8, profiles: { small: smallAgent() } };
    const amend = (env) => withSmallAgent(sandboxed?.(env) ?? env);
    drover = await startWindows({ script: workload.script, settings, amend });
    drover.open();
    const user = startUser(drover, workload, randomSource(seed, 'user'));
    const hits = await killAtRandom(drover, kills, randomSource(seed, 'killer'));
    const landedUnderFire = drover.events.filter(({ type }) => type === 'task.landed').length;
    const finished = await user.finish(RECOVERY_MS);

    const found = await violations(drover, workload, user);
    const attempts = drover.events.filter(({ type }) => type === 'task.started').length;
    console.log(`      kills: ${JSON.stringify(hits)}`);
    console.log(
      `      ${user.tasks.size} tasks (${landedUnderFire} landed before the last kill), ${attempts} attempts,`,
    );
    console.log(`      ${user.answers.length} answers, ${drover.events.length} events, ${found.length} violations`);
    assert.ok(found.length === 0, found.join('\n\n'));
    assert.ok(finished && user.answers.length >= user.tasks.size && user.tasks.size > 0);

    assert.deepEqual(drover.workers(), []);
    while (drover.windows.length > 0) await drover.closeHost('SIGTERM');
    const left = () => [...drover.keepers(), ...processesWith('environ', drover.home)];
    await until(
      () => `${left()} to go`,
      () => left().length === 0,
    );
  }).timeout(kills * 10_000 + 2 * RECOVERY_MS);
}
