import { useQuickGit } from './quick-git';
import { takeStep } from './steps';
import { startWorld } from './world';

const { DROVER_USER_SEED = '1', DROVER_USER_STEPS, DROVER_TEST_FULL } = process.env;
const steps = Number(DROVER_USER_STEPS ?? (DROVER_TEST_FULL === '1' ? 5000 : 100));
/** Each sequence has new repositories and the next seed, so a failure is quick to replay and short enough to read. */
const STEPS_IN_A_SEQUENCE = 50;

describe('a user who does things at random', () => {
  useQuickGit();
  const counts = new Map();
  const count = (what, times = 1) => counts.set(what, (counts.get(what) ?? 0) + times);
  after(() => {
    for (const [what, times] of [...counts].sort()) console.log(`${String(times).padStart(10)}  ${what}`);
  });

  for (let taken = 0; taken < steps; taken += STEPS_IN_A_SEQUENCE) {
    const seed = Number(DROVER_USER_SEED) + taken / STEPS_IN_A_SEQUENCE;
    const length = Math.min(STEPS_IN_A_SEQUENCE, steps - taken);

    it(`loses nothing and is told the truth, through ${length} steps with seed ${seed}`, async () => {
      const world = await startWorld(seed, count);
      let step = 1;
      try {
        for (; step <= length; step++) await takeStep(world, step);
      } catch (cause) {
        const replay = `To replay it: npm run user -- --seed ${seed} --steps ${step}`;
        throw new Error([cause.message, '', ...world.log, '', replay].join('\n'), { cause });
      } finally {
        world.dispose();
      }
    }).timeout(length * 10_000);
  }
});
