import type { Api, Changes } from '../api/api';
import type { DroverEvent } from '../core/task/events';
import type { TaskView } from '../core/task/view';
import { QUEUE_IS_PAUSED, tellNotices } from './engine';
import { unlessInterrupted } from './exit';
import { tell } from './output';
import { Progress } from './progress';

/** Whether a task will move on with no command but an answer. */
export const isUnderWay = ({ state, blocked, shelf }: TaskView): boolean =>
  shelf !== 'removed' && (state === 'running' || state === 'waiting' || (state === 'queued' && !blocked));

export interface Subject {
  /** Reads the tasks as they are now. It is called again after a hand-over. */
  read(): Promise<readonly TaskView[]>;
  /** The tasks to follow. Without it all are followed, and each is let go of when it is no longer under way. */
  readonly ids?: ReadonlySet<string>;
  isOver(tasks: readonly TaskView[]): boolean;
}

/** Prints the progress of some tasks until they are over, and returns them as they are then. */
export async function follow(
  api: Api,
  begin: () => Promise<Subject>,
  { json = false }: { json?: boolean },
): Promise<TaskView[]> {
  const progress = new Progress(json);
  const tasks = new Map<string, TaskView>();
  const read = async (subject: Subject) => {
    const views = await subject.read();
    tasks.clear();
    for (const view of views) tasks.set(view.id, view);
  };
  let wasPaused = false;

  function takeQueue({ notices, paused }: Changes['queue']): void {
    tellNotices(notices);
    if (paused && !wasPaused) tell(QUEUE_IS_PAUSED);
    wasPaused = paused;
  }

  // What the engine says waits here, in order, while the tasks are being queued or read.
  const inbox: (DroverEvent | Changes)[] = [];
  let wake: () => void = () => undefined;
  const post = (item: DroverEvent | Changes) => (inbox.push(item), wake());
  const subscriptions = [api.subscribe(post), api.watch(post)];

  try {
    const subject = await unlessInterrupted(begin());
    await read(subject);
    takeQueue(await api.queue());
    for (;;) {
      for (let item; (item = inbox.shift());) {
        if ('seq' in item) {
          if (subject.ids?.has(item.task) === false) continue;
          const view = tasks.get(item.task) ?? (await api.get({ task: item.task }).catch(() => undefined));
          progress.event(item, view);
          continue;
        }
        const { queue } = item;
        progress.above(() => takeQueue(queue));
        if (item.reset) await read(subject);
        for (const view of item.tasks) if (subject.ids?.has(view.id) ?? true) tasks.set(view.id, view);
      }
      for (const view of tasks.values()) if (!subject.ids && !isUnderWay(view)) tasks.delete(view.id);
      const views = [...tasks.values()];
      if (subject.isOver(views)) return views;
      progress.show(views.filter(isUnderWay));
      await unlessInterrupted(new Promise<void>((resolve) => (wake = resolve)));
    }
  } finally {
    for (const subscription of subscriptions) subscription.dispose();
    progress.close();
  }
}
