import type { Api, Changes, Subscription } from '../../api/api';
import { hasCode, messageOf } from '../../base/errors';
import { coalesce } from '../../base/lanes';
import type { Logger } from '../../base/logger';
import { gathered, subtasksAmong } from '../../core/opinions/wording';
import { byStartOrder, type QueuePlace } from '../../core/scheduling/start-order';
import { taskStates, type TaskState } from '../../core/task/task';
import type { QueueView, TaskView } from '../../core/task/view';
import { mentions } from './search';

type Order = (a: TaskView, b: TaskView) => number;

const oldestFirst: Order = (a, b) => a.createdAtMs - b.createdAtMs;
const longestWaitingFirst: Order = (a, b) => a.stateSinceMs - b.stateSinceMs;
const latestFirst: Order = (a, b) => b.stateSinceMs - a.stateSinceMs;
/** An engine of 0.1.0 gives no place. */
const placeOf = ({ queuePlace, priority, createdAtMs }: TaskView): QueuePlace =>
  queuePlace ?? { lead: 0, priority, createdAtMs, waitsSinceMs: Infinity };
const isDraft = ({ state }: TaskView) => Number(state === 'draft');
const nextToStartFirst: Order = (a, b) =>
  isDraft(a) - isDraft(b) ||
  (isDraft(a) ? placeOf(a).createdAtMs - placeOf(b).createdAtMs : byStartOrder(placeOf(a), placeOf(b), Date.now()));

/** Tasks are grouped by what they need, in the order in which the tree shows them. */
export const groupKinds = {
  needsYou: { title: 'Needs you', order: longestWaitingFirst },
  running: { title: 'Running', order: oldestFirst },
  queued: { title: 'Queued', order: nextToStartFirst },
  review: { title: 'Review', order: latestFirst },
  finished: { title: 'Finished', order: latestFirst },
  archived: { title: 'Archived', order: latestFirst },
} as const;

export type GroupId = keyof typeof groupKinds;

export interface Group {
  readonly id: GroupId;
  /** The pages shown so far. */
  readonly tasks: readonly TaskView[];
  /** By the id of one of those: the candidates that its row stands for. They may belong to other groups. */
  readonly candidates: ReadonlyMap<string, readonly TaskView[]>;
  /** By the id of one of those: the subtasks that show under it. */
  readonly subtasks: ReadonlyMap<string, readonly TaskView[]>;
  readonly more: boolean;
  /** Absent when only the store knows. */
  readonly total?: number;
}

function groupOf(task: TaskView): GroupId {
  if (task.shelf) return 'archived';
  if (task.state === 'waiting' || task.questions > 0) return 'needsYou';
  if (task.state === 'draft' || task.state === 'queued') return 'queued';
  return task.state === 'running' || task.state === 'review' ? task.state : 'finished';
}

/** A subtask shows under its parent, unless it would be missed there: it needs the user, or its parent is finished first. */
const sitsUnder = (task: TaskView, parent: TaskView): boolean =>
  groupOf(task) === groupOf(parent) || (isOpen(parent) && !task.shelf && groupOf(task) !== 'needsYou');

/** Rows in a page: a screenful or two. */
export const PAGE_SIZE = 50;

/** How many of the latest finished tasks a search reads in full. Older ones are found by their titles. */
const SEARCHED_IN_FULL = 200;

const finishedStates: readonly TaskState[] = ['done', 'failed', 'cancelled'];
const openStates = taskStates.filter((state) => !finishedStates.includes(state));

export interface Filter {
  /** Absent means every repository. */
  readonly folders?: string[];
  readonly search?: string;
  readonly states?: readonly TaskState[];
}

/** The ids of the tasks that changed. None means that the board was read again. */
type Listener = (changed: readonly string[]) => void;

const isOpen = (task: TaskView): boolean => !task.shelf && openStates.includes(task.state);

/**
 * What a window knows of the tasks. It holds every open task of its folders, whatever the search, so that counts stay
 * true. Of finished tasks it holds only the pages on show, so nothing here grows with history.
 */
export class Board {
  queue: QueueView | undefined;
  /** The repositories that had open tasks when those were last read, here or not. */
  busyRepositories: readonly string[] = [];
  #open = new Map<string, TaskView>();
  #pages = new Map<string, TaskView>();
  /** What the engine makes of the filter's folders. */
  #repositories: readonly string[] | undefined;
  #limits: Partial<Record<GroupId, number>> = {};
  #openIsStale = true;
  /** Changes that came during a read, which may be newer than what it returns. */
  #changesDuringRead: Changes[] | undefined;
  readonly #listeners = new Set<Listener>();
  readonly #watch: Subscription;

  constructor(
    private readonly api: Pick<Api, 'list' | 'repositoriesOf' | 'queue' | 'watch'>,
    private readonly log: Logger,
    public filter: Filter,
  ) {
    this.#watch = api.watch((changes) => this.#receive(changes));
  }

  /** Resolves once the board has caught up with the engine. */
  readonly load = coalesce(async () => {
    try {
      await this.#read();
    } catch (error) {
      this.#openIsStale = true;
      this.log.error(`Could not read the tasks: ${messageOf(error)}`);
    }
  });

  onChange(listener: Listener): Subscription {
    this.#listeners.add(listener);
    return { dispose: () => void this.#listeners.delete(listener) };
  }

  get isFiltered(): boolean {
    return this.filter.search !== undefined || this.filter.states !== undefined;
  }

  task(id: string): TaskView | undefined {
    return this.#open.get(id) ?? this.#pages.get(id);
  }

  /** Every task on the board, open ones first. */
  tasks(): TaskView[] {
    return [...this.#open.values(), ...this.#pages.values()];
  }

  /** A whole group, whatever the search. */
  inGroup(id: GroupId): TaskView[] {
    const tasks = this.tasks().filter((task) => groupOf(task) === id);
    return tasks.sort(groupKinds[id].order);
  }

  /** Those of a group that the search and the filter let through, past the first page too. */
  matching(id: GroupId): TaskView[] {
    return this.inGroup(id).filter((task) => this.#matches(task));
  }

  /** What the tree shows. Empty groups are left out. */
  groups(): Group[] {
    const ids = Object.keys(groupKinds) as GroupId[];
    const shown = ids.flatMap((id) => this.matching(id));
    const { under, others } = subtasksAmong(shown, sitsUnder);
    // Candidates go together in the group of the most pressing, which comes first.
    const rows = gathered(others);
    const groupOfRow = (row: readonly TaskView[]) => ids.find((id) => row.some((task) => groupOf(task) === id));
    return ids.flatMap((id) => {
      const own = rows.filter((row) => groupOfRow(row) === id);
      const tasks = own.flatMap((row) => row.slice(0, 1));
      const candidates = new Map(
        own.flatMap((row) => (row[0]?.candidate?.choice === 'open' ? [[row[0].id, row] as const] : [])),
      );
      const subtasks = new Map([...under].filter(([parent]) => tasks.some((task) => task.id === parent)));
      const limit = this.#limit(id);
      const more = tasks.length > limit;
      const total = more && (id === 'finished' || id === 'archived') ? undefined : tasks.length;
      return tasks.length > 0 ? [{ id, tasks: tasks.slice(0, limit), candidates, subtasks, more, total }] : [];
    });
  }

  setFilter(change: Filter): Promise<void> {
    this.filter = { ...this.filter, ...change };
    this.#limits = {};
    this.#openIsStale ||= 'folders' in change;
    return this.load();
  }

  showMore(id: GroupId): Promise<void> {
    this.#limits[id] = this.#limit(id) + PAGE_SIZE;
    return this.load();
  }

  dispose(): void {
    this.#watch.dispose();
    this.#listeners.clear();
  }

  #limit(id: GroupId): number {
    return this.#limits[id] ?? PAGE_SIZE;
  }

  #matches(task: TaskView): boolean {
    const { search, states } = this.filter;
    return (search === undefined || mentions(task, search)) && (states?.includes(task.state) ?? true);
  }

  #isHere({ repos }: TaskView): boolean {
    return this.#repositories?.some((repo) => repos.includes(repo)) ?? true;
  }

  async #repositoriesOf(folders: string[]): Promise<readonly string[] | undefined> {
    try {
      return await this.api.repositoriesOf({ folders });
    } catch (error) {
      // Another window may still run the engine of 0.1.0. Showing too many tasks is the safer mistake.
      if (hasCode(error, 'unknown_method')) return undefined;
      throw error;
    }
  }

  #concerns(task: TaskView): boolean {
    return this.#isHere(task) || this.task(task.id) !== undefined;
  }

  async #read(): Promise<void> {
    const { folders, search, states = taskStates } = this.filter;
    // What a rescan finds comes as a change, so the tree need not wait for one.
    const list: Api['list'] = (query) => this.api.list({ ...query, rescan: false });
    const page = async (id: GroupId, shelves: ('none' | 'archived' | 'removed')[], wanted: TaskState[]) => {
      if (wanted.length === 0) return [];
      const query = { folders, shelves, states: wanted };
      const byTitle = await list({ ...query, search, limit: this.#limit(id) + 1 });
      if (search === undefined) return byTitle;
      const latest = await list({ ...query, limit: SEARCHED_IN_FULL });
      return [...byTitle, ...latest.filter((task) => mentions(task, search))];
    };
    const readsOpen = this.#openIsStale;
    this.#openIsStale = false;
    const changesDuringRead: Changes[] = (this.#changesDuringRead = []);

    const [queue, repositories, open, finished, archived] = await Promise.all([
      this.api.queue(),
      readsOpen ? folders && this.#repositoriesOf(folders) : this.#repositories,
      readsOpen ? list({ states: openStates }) : undefined,
      page(
        'finished',
        ['none'],
        finishedStates.filter((state) => states.includes(state)),
      ),
      page('archived', ['archived', 'removed'], [...states]),
    ]).finally(() => (this.#changesDuringRead = undefined));

    this.queue = queue;
    this.#repositories = repositories;
    if (open) {
      this.busyRepositories = [...new Set(open.flatMap(({ repos }) => repos))];
      this.#open = new Map(open.filter((task) => this.#isHere(task)).map((task) => [task.id, task]));
    }
    this.#pages = new Map([...finished, ...archived].map((task) => [task.id, task]));
    for (const id of this.#pages.keys()) this.#open.delete(id);
    for (const changes of changesDuringRead) this.#apply(changes);
    this.#announce([]);
  }

  #receive(changes: Changes): void {
    const tasks = changes.tasks.filter((task) => this.#concerns(task));
    const needsRead = (task: TaskView) => !isOpen(task) || this.#pages.has(task.id);
    this.#openIsStale ||= changes.reset;
    if (this.#openIsStale || tasks.some(needsRead)) void this.load();

    const isQueueChanged = JSON.stringify(changes.queue) !== JSON.stringify(this.queue);
    // All of them, since the read may be for other folders.
    this.#changesDuringRead?.push(changes);
    if (!this.queue) return;
    this.#apply(changes);
    if (tasks.length > 0 || isQueueChanged) this.#announce(tasks.map(({ id }) => id));
  }

  #apply({ tasks, queue }: Changes): void {
    this.queue = queue;
    for (const task of tasks.filter((each) => this.#concerns(each))) {
      if (isOpen(task)) {
        this.#open.set(task.id, task);
        this.#pages.delete(task.id);
      } else if (this.task(task.id)) {
        // It moves at once, so that its row does not blink. The read that follows corrects it if need be.
        this.#pages.set(task.id, task);
        this.#open.delete(task.id);
      }
    }
  }

  #announce(changed: readonly string[]): void {
    for (const listener of this.#listeners) listener(changed);
  }
}
