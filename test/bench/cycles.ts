import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { GOAL, longJob, reviewed } from '../respawn/long-job';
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
  const droverCycles = () =>
    withDrover({ files }, (drover) =>
      perCycle(drover.model, async (job) => {
        const task = await drover.add({ prompt: GOAL, respawn: { maxCycles: CYCLES, clearAbove: 0 } });
        await reviewed(drover, task, 600_000);
        prompts = { update: job.of('update')[0].prompt, work: job.of('work')[1].prompt };
      }),
    );
  const bareCycles = (careful) => () =>
    withDrover({ files }, ({ model, repo, env }) =>
      perCycle(model, async () => {
        const bare = await bareClaude({ cwd: repo, env });
        const git = (...args) => promisify(execFile)('git', args, { cwd: repo, env });
        async function takeTurn(text) {
          await Promise.all([bare.hook('Stop'), bare.type(text), careful && bare.nextRest()]);
          if (careful) await git('add', '--all').then(() => git('write-tree'));
        }
        await bare.ready();
        await takeTurn(GOAL);
        for (let cycle = 0; cycle < CYCLES; cycle++) {
          if (careful) await git('commit', '--message=Work');
          await takeTurn(prompts.update);
          await Promise.all([bare.hook('SessionStart'), bare.type('/clear')]);
          await takeTurn('/init');
          await takeTurn(prompts.work);
        }
        await bare.close();
      }),
    );
  const [ours, theirs, least] = await inTurns(3, droverCycles, bareCycles(false), bareCycles(true));
  const baseline = { name: 'script that types on hooks', value: median(theirs) };
  return [
    {
      work: 'One respawn cycle, over 20',
      value: median(ours),
      baseline,
      target: 'at most 300 ms more',
      met: median(ours) - baseline.value <= 300,
    },
    { work: 'That script, if it awaits the title, saves each turn and commits', value: median(least), baseline },
  ];
}
