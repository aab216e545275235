import { open } from '../store/samples';
import { withDrover } from './measure';

/** A home with this many finished tasks: copies of one that really ran, with its attempt and session. */
export const homeWithTasks = (amount) =>
  withDrover({}, async (drover) => {
    const id = await drover.add({ prompt: 'Describe the export endpoint in the guide. '.repeat(8) });
    await drover.reach(id, 'review');
    await drover.api.markDone({ task: id });
    await drover.reach(id, ({ worktree }) => !worktree);
    await drover.stop();

    const store = await open(drover.home);
    const rows = JSON.stringify({
      tasks: [store.task(id)],
      attempts: store.attempts(id),
      sessions: store.sessions({ task: id }),
    });
    for (let copy = 1; copy < amount; copy++) store.write(JSON.parse(rows.replaceAll(id, `t${copy}`)));
    await store.close();
    return { home: drover.home, repo: drover.repo };
  });
