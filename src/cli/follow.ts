import type { Api, Changes } from '../api/api';
import type { DroverEvent } from '../core/task/events';
import type { QueueView, TaskView } from '../core/task/view';
import { QUEUE_IS_PAUSED, tellNotices } from './engine';
import { unlessInterrupted } from './exit';
import { aligned, flushed, isBacklogged, isTerminal, printJsonLine, render, tell, write, type Line } from './output';
import { eventText, nameOf, taskRow } from './wording';

/** Whether a task will move on with no command but an answer. */
export const isUnderWay = ({ state, blocked, shelf, publishing }: TaskView): boolean =>
  shelf !== 'removed' &&
  (state === 'running' || state === 'waiting' || (state === 'queued' && !blocked) || !!publishing?.underWay);

export interface Followed {
  /** Reads the tasks as they are now. It is called again after a hand-over. */
  read(): Promise<readonly TaskView[]>;
  /** The tasks to follow. Without it, every task is followed for as long as it is under way. */
  readonly ids?: ReadonlySet<string>;
  isOver(tasks: readonly TaskView[], queue: QueueView): boolean;
}

/** Prints the progress of some tasks until they are over, and returns them as they are then. */
export async function follow(
  api: Api,
  begin: () => Promise<Followed>,
  { json = false }: { json?: boolean },
): Promise<TaskView[]> {
  const progress = new Progress(json);
  const tasks = new Map<string, TaskView>();
  const read = async (followed: Followed) => {
    const views = await followed.read();
    tasks.clear();
    for (const view of views) tasks.set(view.id, view);
  };

  // Events and changes wait here, in order, while the tasks are being queued or read.
  const inbox: (DroverEvent | Changes)[] = [];
  let wake: () => void = () => undefined;
  const post = (item: DroverEvent | Changes) => (inbox.push(item), wake());
  const subscribe = (afterSeq?: number) => [api.subscribe(post, afterSeq), api.watch(post)];
  let subscriptions = subscribe();
  let lastSeq: number | undefined;

  /** Events are stored, so those that come while nobody reads are fetched afterwards, and do not pile up here. */
  async function waitForReader(followed: Followed, afterSeq: number): Promise<void> {
    for (const subscription of subscriptions) subscription.dispose();
    await unlessInterrupted(flushed());
    subscriptions = subscribe(afterSeq);
    await read(followed);
  }

  try {
    const followed = await unlessInterrupted(begin());
    await read(followed);
    let queue = tellOfQueue(await api.queue());
    for (;;) {
      for (let item; (item = inbox.shift());) {
        if ('seq' in item) {
          lastSeq = item.seq;
          if (followed.ids?.has(item.task) === false) continue;
          // An event comes ahead of its change, and the line for this one says whether the task is ready.
          const known = item.type === 'task.completed' && !json ? undefined : tasks.get(item.task);
          const view = known ?? (await api.get({ task: item.task }).catch(() => undefined));
          progress.event(item, view);
          continue;
        }
        const latest = item.queue;
        progress.above(() => (queue = tellOfQueue(latest, queue)));
        if (item.reset) await read(followed);
        const own = item.tasks.filter(({ id }) => followed.ids?.has(id) ?? true);
        for (const view of own) tasks.set(view.id, view);
        // What a task's agent queues is followed too.
        if (own.some(({ subtasks }) => subtasks?.some((id) => followed.ids?.has(id) === false))) await read(followed);
      }
      if (isBacklogged() && lastSeq !== undefined) {
        await waitForReader(followed, lastSeq);
        continue;
      }
      for (const view of tasks.values()) if (!followed.ids && !isUnderWay(view)) tasks.delete(view.id);
      const views = [...tasks.values()];
      if (followed.isOver(views, queue)) return views;
      progress.show(views.filter(isUnderWay));
      await unlessInterrupted(new Promise<void>((resolve) => (wake = resolve)));
    }
  } finally {
    for (const subscription of subscriptions) subscription.dispose();
    progress.close();
  }
}

function tellOfQueue(queue: QueueView, before?: QueueView): QueueView {
  tellNotices(queue.notices);
  if (queue.paused && !before?.paused) tell(QUEUE_IS_PAUSED);
  return queue;
}

/** The times shown are in seconds. */
const TICK_MS = 1000;
const MAX_LIVE_ROWS = 12;

/** With wrapping off, each row takes one line however wide its characters are, so the rows can be counted and erased. */
const unwrapped = (text: string) => `\x1b[?7l${text}\x1b[?7h`;
const erase = (rows: number) => (rows > 0 ? `\r\x1b[${rows}A\x1b[J` : '');

/** Events as lines, of JSON or of words. On a terminal a live list of the tasks stays below them. */
class Progress {
  readonly #tick: NodeJS.Timeout | undefined;
  #tasks: readonly TaskView[] = [];
  #drawnRows = 0;

  constructor(private readonly json: boolean) {
    if (isTerminal && !json) this.#tick = setInterval(() => this.#tasks.length > 0 && this.#draw(), TICK_MS);
  }

  event(event: DroverEvent, task: TaskView | undefined): void {
    if (this.json) return printJsonLine(event);
    const text = eventText(event, task);
    if (text === undefined) return;
    const time = new Date(event.at).toTimeString().slice(0, 8);
    const title = task ? `${nameOf(task, 50)}: ` : '';
    this.#draw(`${render([[`${time} ${event.task} `, 'dim'], title, text])}\n`);
  }

  /** Lets `print` put something above the tasks. */
  above(print: () => void): void {
    write(erase(this.#drawnRows));
    this.#drawnRows = 0;
    print();
    this.#draw();
  }

  show(tasks: readonly TaskView[]): void {
    if (!this.#tick) return;
    const rank = ({ state }: TaskView) => ['running', 'waiting'].indexOf(state);
    this.#tasks = tasks.toSorted((a, b) => rank(b) - rank(a));
    this.#draw();
  }

  close(): void {
    this.show([]);
    clearInterval(this.#tick);
  }

  #draw(above = ''): void {
    const room = Math.max(1, Math.min(MAX_LIVE_ROWS, (process.stdout.rows || Infinity) - 3));
    // Rows that nobody is reading would pile up, a set each second.
    const tasks = isBacklogged() ? [] : this.#tasks;
    const rows: Line[] = aligned(tasks.slice(0, room).map(taskRow));
    if (tasks.length > room) rows.push([[`and ${tasks.length - room} more`, 'dim']]);
    const live = rows.map((row) => `${unwrapped(render(row))}\n`).join('');
    write(erase(this.#drawnRows) + above + live);
    this.#drawnRows = rows.length;
  }
}
