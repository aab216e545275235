import { withBubblewrap } from '../support/bubblewrap';
import { inTurns, median, withDrover } from './measure';

export const sandbox = () =>
  withDrover({ env: withBubblewrap }, async (drover) => {
    const untilRequest = (fields) => async () => {
      const asked = new Promise<number>(
        (resolve) => (drover.model.script = () => (resolve(performance.now()), 'Done.')),
      );
      const startedAt = performance.now();
      const task = await drover.add({ prompt: 'Hello', ...fields });
      const took = (await asked) - startedAt;
      await drover.reach(task, 'review').then(() => drover.api.cancel({ task }));
      return took;
    };
    const [ours, plain] = await inTurns(5, untilRequest({ sandbox: true }), untilRequest({}));
    return [
      {
        work: 'Sandboxed task queued → first model request',
        value: median(ours),
        baseline: { name: 'the same with no sandbox', value: median(plain) },
        target: 'at most 1 s more',
        met: median(ours) - median(plain) <= 1000,
      },
    ];
  });
