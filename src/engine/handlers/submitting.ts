import type { Handlers } from '../../api/method';
import type { taskMethods } from '../../api/methods/tasks';
import { DroverError } from '../../base/errors';
import { shared } from '../../base/lanes';
import type { Settings } from '../../core/settings';
import { refusal } from '../../core/task/refusal';
import type { Task } from '../../core/task/task';
import { exportTask } from '../../core/task-file/export-task';
import type { Agents } from '../ports/agents';
import type { TaskFiles } from '../ports/store';
import { admit, configOf, type Submission } from '../queue/intake';
import type { Environments } from '../state/environments';
import { derivedId, randomId } from '../state/ids';
import type { Ledger } from '../state/ledger';
import { copyOf, TASK_ID_LENGTH } from '../state/new-task';
import type { Workspaces } from '../workspace/contract';
import type { Views } from './views';

/** Enough to keep a disk busy, and far below any limit on open files. */
const FILES_AT_ONCE = 32;

interface Parts {
  readonly ledger: Ledger;
  readonly files: TaskFiles;
  readonly environments: Environments;
  readonly workspaces: Workspaces;
  readonly agents: Agents;
  readonly views: Views;
  readonly settings: () => Settings;
}

type Names = 'submit' | 'newSession' | 'edit' | 'duplicate' | 'exportTask';

/** The calls that make tasks. */
export function submittingHandlers(parts: Parts): Pick<Handlers<typeof taskMethods>, Names> {
  const { ledger, files, environments, views } = parts;
  const underWay = new Map<string, Promise<readonly Task[]>>();

  async function store(submission: Submission): Promise<readonly Task[]> {
    const before = ledger.store.tasks({ batch: submission.batch.key }).filter(({ series }) => !series);
    if (before.length > 0) {
      await ledger.save();
      return before.sort((one, other) => one.createdAtMs - other.createdAtMs);
    }
    const admitted = await admit(parts, submission);
    const tasks = admitted.map(({ task }) => ({ ...task, runNow: submission.interactive }));
    try {
      for (let from = 0; from < admitted.length; from += FILES_AT_ONCE) {
        await Promise.all(
          admitted.slice(from, from + FILES_AT_ONCE).map(({ task, secrets }) => files.writePrivate(task.id, secrets)),
        );
      }
      await ledger.add(tasks);
    } catch (error) {
      await Promise.allSettled(tasks.map(({ id }) => files.forget(id)));
      throw error;
    }
    return tasks;
  }

  async function submit(submission: Submission) {
    const stored = await shared(underWay, submission.batch.key, () => store(submission));
    return views.tasks(stored.map(({ id }) => ledger.task(id)));
  }

  return {
    submit: ({ key = randomId(), concurrency, ...submission }) =>
      submit({ ...submission, batch: { key, concurrency } }),

    newSession: async ({ key = randomId(), options, ...submission }) =>
      only(await submit({ ...submission, source: { value: options }, interactive: true, batch: { key } })),

    edit: async ({ task: id, key, source, environment }) =>
      views.task(
        await ledger.once(id, key, async ({ id, batch, workspace }) => {
          const folder = workspace.repos[0]?.path ?? '';
          const { task, secrets, entry } = only(await admit(parts, { folder, source, environment, batch }));
          if (follows(ledger, task, id))
            throw new DroverError('invalid_task', 'With this `after`, the task would wait for itself.');
          // An exported task names its variables without their values, which are kept.
          const kept = Object.entries((await environments.stored(id)).env).filter(([name]) =>
            entry.envNames.includes(name),
          );
          requireUnstarted(ledger.task(id));
          await files.writePrivate(id, { ...secrets, env: { ...Object.fromEntries(kept), ...secrets.env } });
          const queued = requireUnstarted(ledger.task(id)).status.state === 'queued' && task.status.state === 'queued';
          const { spec, after, agent, fallbacks, firstAgents, warning } = task;
          const edited = { spec, after, agent, fallbacks, firstAgents, warning, workspace: task.workspace };
          await ledger.commit(id, { key, task: edited, status: queued ? task.status : undefined });
        }),
      ),

    async duplicate({ task: original, key = randomId(), environment }) {
      const id = derivedId(['duplicate', key], TASK_ID_LENGTH);
      if (!ledger.lookUp(id)) {
        const task = ledger.task(original);
        await files.writePrivate(id, { ...(await environments.stored(task.id)), environment });
        await ledger.add([{ ...copyOf(task, id, { state: 'draft' }), batch: { key } }]);
      }
      return views.task(ledger.task(id));
    },

    async exportTask({ task: id }) {
      const task = ledger.task(id);
      const { env } = await environments.stored(task.id);
      return exportTask(task.spec, Object.keys(env), task.after, await configOf(task.workspace.repos[0]?.path ?? ''));
    },
  };
}

function only<Item>([item, ...others]: readonly Item[]): Item {
  if (item === undefined || others.length > 0) throw new DroverError('invalid_task', 'Give exactly one task here.');
  return item;
}

function requireUnstarted(task: Task): Task {
  if (task.attempts === 0 && ['draft', 'queued'].includes(task.status.state)) return task;
  throw refusal('edit', task, 'Only a task that has not started can be edited. Duplicate it instead.');
}

function follows(ledger: Ledger, task: Task, id: string): boolean {
  const reached = new Set(task.after);
  for (const each of reached) for (const earlier of ledger.lookUp(each)?.after ?? []) reached.add(earlier);
  return reached.has(id);
}
