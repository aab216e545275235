import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { turn } from '../support/model';
import { scratch } from '../support/scratch';
import { inTurns, median, nextEvent, withDrover } from './measure';

const TASKS = 20;
const file = (number) => `part-${number % 200}/file-${number}.txt`;

export function forecast() {
  const files = Object.fromEntries(Array.from({ length: 20_000 }, (_, number) => [file(number), `${number}\n`]));
  const GIT_TRACE = join(scratch(), 'trace');
  return withDrover({ files, env: { GIT_TRACE } }, async (drover) => {
    const others = Array.from({ length: TASKS - 1 }, (_, number) => ({
      steps: [{ run: `echo theirs > ${file(number)}` }],
    }));
    const ids = await drover.submit({ tasks: [...others, { prompt: 'Hello' }] });
    for (const id of ids) await drover.reach(id, 'review', 600_000);
    const task = ids.at(-1);

    // Each turn changes the file of one more task, so that exactly one more conflict is to be found.
    const merges = [];
    const [times] = await inTurns(7, async (round) => {
      drover.model.script = turn({ shell: `echo ours > ${file(round)}` }, 'Done.');
      writeFileSync(GIT_TRACE, '');
      const idle = nextEvent(drover.api, ({ activity }) => activity === 'idle');
      let watch;
      const named = new Promise<number>((resolve) => {
        const isNamed = ({ id, conflicts }) =>
          id === task && conflicts.some((conflict) => conflict.task === ids[round]);
        watch = drover.api.watch(({ tasks }) => tasks.some(isNamed) && resolve(performance.now()));
      });
      await drover.api.send({ task, text: 'Again' });
      const took = (await named) - (await idle);
      watch.dispose();
      await drover.reach(task, 'review');
      merges.push(readFileSync(GIT_TRACE, 'utf8').split('git merge-tree').length - 1);
      return took;
    });
    const pairs = (TASKS * (TASKS - 1)) / 2;
    return [
      {
        work: "Turn's end → conflict named, 20 tasks, 20,000 files",
        value: median(times),
        target: 'under 1 s',
        met: median(times) < 1000,
      },
      {
        work: 'Trial merges for that turn',
        value: median(merges),
        unit: 'merges',
        baseline: { name: 'every pair', value: pairs },
        target: 'changed pairs only',
        met: merges.every((amount) => amount > 0 && amount <= TASKS),
      },
    ];
  });
}
