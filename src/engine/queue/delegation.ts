import { DroverError } from '../../base/errors';
import { Lanes } from '../../base/lanes';
import { count, oneLine } from '../../base/text';
import { isBudgetSpent, subtasksOf } from '../../core/opinions/family';
import type { Subtask } from '../../core/opinions/tools';
import { stepText, type TaskSpec } from '../../core/task/spec';
import { copyOf, isActive, type Task, type TaskSeed } from '../../core/task/task';
import { readTasks } from '../../core/task-file/read-tasks';
import { noRepoConfig } from '../../core/task-file/repo-config';
import { randomId, TASK_ID_LENGTH } from '../state/ids';
import type { State } from '../state/state';

type Parts = Pick<State, 'clock' | 'tasks' | 'ledger' | 'taskFiles' | 'environments'>;

const refused = (message: string) => new DroverError('not_allowed', `${message} Nothing was queued.`);

/** Queues the tasks that a task's agent asks for. All that they may do comes from that task, never from the call. */
export class Delegation {
  readonly #lanes = new Lanes();

  constructor(private readonly parts: Parts) {}

  /** Stores every new task or none, and returns the id of each that was asked for. One that is there already is not new. */
  queue(id: string, wanted: readonly Subtask[]): Promise<{ id: string; isNew: boolean }[]> {
    return this.#lanes.run(id, async () => {
      const { clock, tasks, ledger } = this.parts;
      const parent = tasks.get(id);
      const { delegate: limit = 0, agent } = parent.spec;
      if (parent.parent) throw refused('A task that an agent queued cannot queue tasks in turn.');
      if (limit === 0) throw refused('This task was not given "delegate", so it cannot queue tasks.');

      const earlier = subtasksOf(parent, tasks.find);
      const ids = new Map([
        [id, id],
        ...earlier.flatMap((each) => [each.id, each.parent?.name ?? each.id].map((name) => [name, each.id] as const)),
      ]);
      const context = {
        config: noRepoConfig,
        defaultAgent: agent,
        nowMs: clock.now(),
        knownTask: (name: string) => ids.has(name),
      };
      const entries = readTasks({ value: wanted }, context);
      const known = new Map(earlier.map((each) => [essenceOf(each.spec), each.id]));
      const asked = entries.map((entry) => {
        const same = known.get(essenceOf(entry.spec));
        const named = entry.name === undefined ? undefined : ids.get(entry.name);
        if (named !== undefined && named !== same)
          throw refused(`The id "${oneLine(entry.name ?? '')}" is that of another task that you have queued.`);
        const own = same ?? this.#freeId();
        known.set(essenceOf(entry.spec), own);
        if (entry.name !== undefined) ids.set(entry.name, own);
        return { entry, id: own, isNew: same === undefined };
      });

      const fresh = asked.filter(({ isNew }) => isNew);
      if (earlier.length + fresh.length > limit)
        throw refused(
          `This task may queue ${count(limit, 'task')}, and has queued ${earlier.length}. These ${fresh.length} are too many.`,
        );
      const seeds = fresh.map(({ entry, id: own }): TaskSeed => {
        const after = new Set([id, ...entry.after.map((name) => ids.get(name) ?? id)]);
        return { ...subtaskOf(parent, own, entry.spec), after: [...after], parent: { id, name: entry.name } };
      });
      if (hasCycle(seeds)) throw refused('Two of these tasks are the same, and one would wait for the other.');
      await (seeds.length > 0 ? this.#store(id, seeds) : ledger.save());
      return asked.map(({ id, isNew }) => ({ id, isNew }));
    });
  }

  async #store(id: string, seeds: readonly TaskSeed[]): Promise<void> {
    const { tasks, ledger, taskFiles, environments } = this.parts;
    const assertMayQueue = () => {
      if (!isActive(tasks.get(id))) throw refused('This task is no longer at work.');
      if (isBudgetSpent(tasks.get(id), tasks.find)) throw refused('The budget that they would share is spent.');
    };
    assertMayQueue();
    const { spec } = tasks.get(id);
    const [saved, given] = [await environments.read(id), await environments.of(tasks.get(id))];
    // The forge's token is kept from a task with an issue. These have no issue, so it is taken out, unless `pr` needs it.
    const kept = Object.entries(saved.environment ?? {}).filter(([name]) => spec.pr ?? name in given);
    const secrets = { environment: Object.fromEntries(kept), env: saved.env, mcpServers: {} };
    try {
      for (const seed of seeds) await taskFiles.writePrivate(seed.id, secrets);
      assertMayQueue();
      const subtasks = [...subtasksOf(tasks.get(id), tasks.find), ...seeds].map((each) => each.id);
      const text = `Its agent queued ${count(seeds.length, 'task')}: ${seeds.map((each) => each.spec.title).join('; ')}`;
      await Promise.all([
        ledger.commit(id, { task: { subtasks }, notes: [{ kind: 'decision', text }] }),
        ledger.add(seeds),
      ]);
    } catch (error) {
      await Promise.allSettled(seeds.flatMap((seed) => (tasks.find(seed.id) ? [] : taskFiles.forget(seed.id))));
      throw error;
    }
  }

  #freeId(): string {
    for (;;) {
      const id = randomId(TASK_ID_LENGTH);
      if (!this.parts.tasks.find(id)) return id;
    }
  }
}

const essenceOf = ({ title, steps }: TaskSpec): string => JSON.stringify([title, steps.map(stepText)]);

/** Its parent's options, with only the prompt its own. What makes the parent recur or go on all night is not passed down. */
function subtaskOf(parent: Task, id: string, { title, steps }: TaskSpec): TaskSeed {
  const seed = copyOf(parent, id, { state: 'queued' });
  const own = { delegate: undefined, schedule: undefined, respawn: undefined, issue: undefined };
  const repos = seed.workspace.repos.map((repo) => ({ ...repo, branch: undefined }));
  return { ...seed, spec: { ...seed.spec, ...own, title, steps }, workspace: { repos, inventory: [] } };
}

/** Reading the call has ruled cycles out, but taking two tasks for one can make another. */
function hasCycle(seeds: readonly TaskSeed[]): boolean {
  const waiting = new Map(seeds.map(({ id, after }) => [id, after]));
  for (let before = Infinity; waiting.size < before;) {
    before = waiting.size;
    for (const [id, after] of waiting) if (!after.some((each) => waiting.has(each))) waiting.delete(id);
  }
  return waiting.size > 0;
}
