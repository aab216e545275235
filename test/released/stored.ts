import { until } from '../support/until';

/** All that the Api tells of a home. */
export async function readHome(api) {
  const tasks = {};
  for (const { id: task, title, state, shelf } of await api.list({ shelves: ['none', 'archived', 'removed'] })) {
    tasks[title] = {
      detail: await api.get({ task }),
      timeline: await api.timeline({ task }),
      questions: await api.questions({ task }),
      comments: await api.comments({ task }),
      checkpoints: await api.checkpoints({ task }),
      patch: state === 'review' && !shelf ? await api.patch({ task }) : undefined,
    };
  }
  const events = [];
  const subscription = api.subscribe((event) => events.push(event), 0);
  const isLast = ({ type, title }) => type === 'task.queued' && title === 'Behind the pause';
  await until('the stored events', () => events.some(isLast));
  subscription.dispose();
  const { spend } = await api.report({ hours: 48 });
  return { tasks, events, spend, queue: await api.queue(), settings: await api.settings() };
}
