import { GOAL, longJob, reviewed } from '../respawn/long-job';
import { repository } from '../support/scratch';
import { bareClaude } from './bare-claude';
import { inTurns, median, withDrover } from './measure';

const CYCLES = 20;

/** Scripts a job, and gives the mean time from one turn of work to the next. */
async function perCycle(model, drive) {
  const times = [];
  const job = longJob(CYCLES + 1, (_, { results }) => void (results.length === 0 && times.push(performance.now())));
  model.script = job.script;
  await drive(job);
  return (times[CYCLES] - times[0]) / CYCLES;
}

export async function cycles() {
  const files = { 'CLAUDE.md': 'Ours\n' };
  let prompts;
  const [ours, theirs] = await inTurns(
    3,
    () =>
      withDrover({ files }, (drover) =>
        perCycle(drover.model, async (job) => {
          await reviewed(
            drover,
            await drover.add({ prompt: GOAL, respawn: { maxCycles: CYCLES, clearAbove: 0 } }),
            600_000,
          );
          prompts = { update: job.of('update')[0].prompt, work: job.of('work')[1].prompt };
        }),
      ),
    () =>
      withDrover({ repo: repository(files) }, ({ model, repo, env }) =>
        perCycle(model, async () => {
          const bare = await bareClaude({ cwd: repo, env });
          const say = (text, hook = 'Stop') => Promise.all([bare.hook(hook), bare.type(text)]);
          await bare.ready();
          await say(GOAL);
          for (let cycle = 0; cycle < CYCLES; cycle++) {
            await say(prompts.update);
            await say('/clear', 'SessionStart');
            await say('/init');
            await say(prompts.work);
          }
          await bare.close();
        }),
      ),
  );
  const baseline = { name: 'script that types on hooks', value: median(theirs) };
  return [
    {
      work: 'One respawn cycle, over 20',
      value: median(ours),
      baseline,
      target: 'at most 300 ms more',
      met: median(ours) - baseline.value <= 300,
    },
  ];
}
