import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { git, scratch } from '../support/scratch';
import { bareClaude } from './bare-claude';
import { inTurns, median, withDrover } from './measure';

/** Lets the last round's processes be gone. */
const REST_MS = 1000;

export const launch = () =>
  withDrover({}, async (drover) => {
    async function untilRequest(start) {
      await setTimeout(REST_MS);
      const asked = new Promise<number>(
        (resolve) => (drover.model.script = () => (resolve(performance.now()), 'Done.')),
      );
      const startedAt = performance.now();
      const finish = await start();
      const took = (await asked) - startedAt;
      await finish();
      return took;
    }
    const [ours, theirs] = await inTurns(
      9,
      () =>
        untilRequest(async () => {
          const task = await drover.add({ prompt: 'Hello' });
          return () => drover.reach(task, 'review').then(() => drover.api.cancel({ task }));
        }),
      (round) =>
        untilRequest(async () => {
          const cwd = join(scratch(), 'tree');
          git(drover.repo, 'worktree', 'add', '-b', `by-hand-${round}`, cwd);
          return (await bareClaude({ cwd, env: drover.env }, ['Hello'])).close;
        }),
    );
    const baseline = { name: '`git worktree add`, then `claude PROMPT`', value: median(theirs) };
    return [
      {
        work: 'Task queued → first model request',
        value: median(ours),
        baseline,
        target: 'at most 300 ms more',
        met: median(ours) - baseline.value <= 300,
      },
    ];
  });
