import { inTurns, median, nextEvent, quantile, timed, withDrover } from './measure';
import { homeWithTasks } from './stored-tasks';

const task = { steps: [{ run: 'true' }] };

async function measure(amount) {
  return withDrover(await homeWithTasks(amount), async (drover) => {
    const { api } = drover;
    await api.pauseQueue({ paused: true });
    const ids = [];
    const [adds] = await inTurns(100, () => timed(async () => ids.push(await drover.add(task))));
    const [updates, decisions] = await inTurns(
      15,
      (round) =>
        timed(async () => {
          let watch;
          const seen = new Promise((resolve) => {
            watch = api.watch(
              ({ tasks }) => tasks.some(({ id, priority }) => id === ids[round] && priority === 'high') && resolve(),
            );
          });
          await Promise.all([seen, api.prioritise({ task: ids[round], priority: 'high' })]);
          watch.dispose();
        }),
      async (round) => {
        const started = nextEvent(api, ({ type }) => type === 'task.started');
        const took = await timed(() => Promise.all([api.runNow({ task: ids[round] }), started]));
        await drover.reach(ids[round], ({ state, worktree }) => state === 'done' && !worktree);
        return took;
      },
    );
    return { add: quantile(adds, 0.95), update: median(updates), decision: median(decisions) };
  });
}

export async function history() {
  const [few, many] = [await measure(1000), await measure(10_000)];
  const row = (work, field, target, met) => ({
    work,
    value: many[field],
    baseline: { name: 'at 1,000', value: few[field] },
    target,
    met,
  });
  // Ten times the tasks would show as far more than the noise that this allows.
  const flat = (field) => many[field] < few[field] * 1.5;
  return [
    row('Durable add at 10,000 tasks, p95', 'add', 'under 50 ms', Math.max(few.add, many.add) < 50),
    row('Run Now → started, at 10,000 tasks', 'decision', 'does not grow', flat('decision')),
    row('A change → its tree update, at 10,000 tasks', 'update', 'does not grow', flat('update')),
  ];
}
