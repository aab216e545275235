import type { SomeHandlers } from '../../api/api';
import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { defaultTitle } from '../../core/task-file/build-spec';
import { exportTask } from '../../core/task-file/export-task';
import { MAX_NAME_LENGTH } from '../../core/task-file/values';
import { refusal } from '../../core/task/lifecycle';
import { copyOf, type Task, type TaskSeed } from '../../core/task/task';
import type { TaskView } from '../../core/task/view';
import type { Preflights } from '../preflight/preflight';
import type { Intake } from '../queue/intake';
import type { Issues } from '../queue/issues';
import { derivedId, randomId, TASK_ID_LENGTH } from '../state/ids';
import type { State } from '../state/state';
import type { Tasks } from '../state/tasks';
import type { Repositories } from '../workspace/repositories';
import type { Views } from './views';

const COPY = ' (copy)';

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'taskFiles' | 'environments'> {
  readonly repositories: Repositories;
  readonly intake: Intake;
  readonly issues: Issues;
  readonly preflights: Preflights;
  readonly views: Views;
}

/** The calls that make tasks, or try what they would need. */
export function submittingHandlers(parts: Parts) {
  const { tasks, ledger, taskFiles, environments, repositories, intake, issues, preflights, views } = parts;
  const viewsOf = (ids: readonly string[]) => views.tasks(ids.map((id) => tasks.get(id)));

  return {
    async submit({ key = randomId(), concurrency, ...submission }) {
      const submitted = viewsOf(await intake.submit({ ...submission, batch: { key, concurrency } }));
      const isOld = ({ id, issue }: TaskView) => issue !== undefined && tasks.get(id).batch.key !== key;
      return submitted.map((view) => (isOld(view) ? { ...view, alreadyQueued: true } : view));
    },

    async issues({ folder, environment, ...query }, signal) {
      const { root } = await repositories.locate(folder, environment);
      return issues.list({ root, environment }, query, signal);
    },

    async newSession({ key = randomId(), options, ...submission }) {
      const source = { value: options };
      return only(viewsOf(await intake.submit({ ...submission, source, interactive: true, batch: { key } })));
    },

    preflight: ({ key = randomId(), ...request }, signal) => preflights.run(key, request, signal),
    preflightProgress: ({ of, after }, signal) => preflights.progress(of, after, signal),

    edit: async ({ task: id, key, source, environment }) =>
      views.task(
        await ledger.once(id, key, async ({ id, batch, workspace: before }) => {
          const { path: folder = '', queuedIn } = before.repos[0] ?? {};
          const { seed, secrets, entry } = only(await intake.admit({ folder, source, environment, batch }));
          if (seed.spec.candidates ?? tasks.get(id).candidate)
            throw new DroverError(
              'invalid_task',
              'Candidates are set when a task is queued. Remove this task, and queue a new one.',
            );
          if (seed.spec.delegate && tasks.get(id).parent)
            throw new DroverError('invalid_task', 'A task that an agent queued cannot delegate in turn.');
          if (follows(tasks, seed, id))
            throw new DroverError('invalid_task', 'With this `after`, the task would wait for itself.');
          // An exported task names its variables without their values, which are kept.
          const { env } = await environments.read(id);
          const kept = Object.entries(env).filter(([name]) => entry.envNames.includes(name));
          requireUnstarted(tasks.get(id));
          await taskFiles.writePrivate(id, { ...secrets, env: { ...Object.fromEntries(kept), ...secrets.env } });
          const old = requireUnstarted(tasks.get(id));
          const { after, agent, fallbacks, warning } = seed;
          // A title that was only taken from the prompt follows the prompt.
          const taken = defaultTitle(old.spec.steps);
          const isTaken = seed.spec.title === old.spec.title && [taken, taken + COPY].includes(old.spec.title);
          const spec = isTaken ? { ...seed.spec, title: defaultTitle(seed.spec.steps) } : seed.spec;
          const repos = seed.workspace.repos.map((repo) => (repo.path === folder ? { ...repo, queuedIn } : repo));
          const task = {
            spec,
            after,
            agent,
            fallbacks,
            firstAgents: [agent, ...fallbacks],
            warning,
            workspace: { ...seed.workspace, repos },
          } as const;
          await ledger.commit(id, { key, task, status: old.status.state === 'queued' ? seed.status : undefined });
        }),
      ),

    async duplicate({ task: original, key = randomId(), environment }) {
      const id = derivedId(['duplicate', key], TASK_ID_LENGTH);
      if (!tasks.find(id)) {
        const task = tasks.get(original);
        await taskFiles.writePrivate(id, {
          ...(await environments.read(task.id)),
          environment,
          forgeEnvironment: undefined,
        });
        const copy = copyOf(task, id, { state: 'draft' });
        await ledger.add([{ ...copy, spec: { ...copy.spec, title: copyTitle(task.spec.title) }, batch: { key } }]);
      }
      return views.task(tasks.get(id));
    },

    async exportTask({ task }) {
      const { id, spec, after, workspace } = tasks.get(task);
      const { env } = await environments.read(id);
      return exportTask(spec, Object.keys(env), after, await repositories.configOf(workspace.repos[0]?.path ?? ''));
    },
  } satisfies SomeHandlers;
}

/** Short enough for a task file, so that the copy can be edited. */
const copyTitle = (title: string): string => oneLine(title, MAX_NAME_LENGTH - COPY.length) + COPY;

function only<Item>([item, ...others]: readonly Item[]): Item {
  if (item === undefined || others.length > 0) throw new DroverError('invalid_task', 'Give exactly one task here.');
  return item;
}

function requireUnstarted(task: Task): Task {
  if (task.attempts === 0 && ['draft', 'queued'].includes(task.status.state)) return task;
  throw refusal(
    'edit',
    task,
    'Only a task that has not started can be edited. Send it a follow-up, or queue a new one.',
  );
}

function follows(tasks: Tasks, { after }: TaskSeed, id: string): boolean {
  const reached = new Set(after);
  for (const each of reached) for (const earlier of tasks.find(each)?.after ?? []) reached.add(earlier);
  return reached.has(id);
}
