import * as z from 'zod';
import type { Environment } from '../../base/environment';
import type { TaskSpec } from '../task/spec';
import { checkAfter, type Follower } from './after';
import { buildSpec, overlay, type SpecContext } from './build-spec';
import { parseSource, type Source } from './document';
import {
  MAX_STEPS,
  MAX_TASKS,
  taskFields,
  taskListFields,
  withoutExtensions,
  type Defaults,
  type WrittenTask,
} from './fields';
import { invalidTask, MAX_PROBLEMS, validate, type Complain, type Path, type Problem } from './problem';

export interface TaskContext extends SpecContext {
  /** Whether a name under `after` that is not in the file is the id of a stored task. */
  readonly knownTask?: (name: string) => boolean;
  /** What a follower of such a task inherits. */
  readonly specOf?: (name: string) => Pick<TaskSpec, 'sandbox' | 'executor'> | undefined;
}

export interface TaskEntry {
  readonly spec: TaskSpec;
  readonly env: Environment;
  /** Every name under `env`, also those written with no value. */
  readonly envNames: readonly string[];
  /** Its `id` in the file. */
  readonly name?: string;
  /** Names in the file, or else ids of stored tasks. */
  readonly after: readonly string[];
  readonly draft: boolean;
  /** Where it starts in the file. */
  readonly line?: number;
  /** Places a fault that only the engine can find, such as an agent that is not installed. */
  readonly problem: (field: string, message: string) => Problem;
}

const taskList = taskListFields(z.looseObject({}, 'A task is a group of fields, such as "prompt".'));

const isGroup = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Every task of a source, or `invalid_task`. */
export function readTasks(source: Source, context: TaskContext): TaskEntry[] {
  const { entries, problems } = inspectTasks(source, context);
  if (problems.length > 0) throw invalidTask(problems);
  return entries;
}

/** Every task of a source, or else none and its problems, in the order of the file. */
export function inspectTasks(source: Source, context: TaskContext): { entries: TaskEntry[]; problems: Problem[] } {
  const { value, faults, problem } = parseSource(source);
  if (faults.length > 0) return { entries: [], problems: [...faults] };

  // A fault in `defaults` is met once for each task, and reported once.
  const found = new Map<string, Problem>();
  const complain: Complain = (path, message) => {
    if (found.size >= MAX_PROBLEMS) return;
    const fault = problem(path, message);
    found.set(`${fault.field} ${message}`, fault);
  };

  const { defaults, tasks } = splitTasks(value, complain);
  const shared = overlay(context.config.defaults, defaults);
  const entries: TaskEntry[] = [];
  const followers: Follower[] = [];
  const inherited = inheritance(
    tasks.map(({ task }) => task),
    shared,
    context,
  );
  for (const { path, task } of tasks) {
    if (found.size >= MAX_PROBLEMS) break;
    const own = isGroup(task) ? task : {};
    const mainWorktreeOf = (below: Path): Path => {
      const field = String(below[0]);
      return own[field] === undefined && field in defaults ? ['defaults', ...below] : [...path, ...below];
    };
    const complainHere: Complain = (below, message) => complain(mainWorktreeOf(below), message);
    const written = validate(taskFields, task, complainHere);
    // A faulty task keeps its id, so that its followers are not blamed for it.
    const name = written?.id ?? taskFields.shape.id.safeParse(own.id).data ?? undefined;
    const after = [...new Set(written?.after)];
    followers.push({ name, after, complain: complainHere });
    if (!written) continue;
    entries.push({
      ...resolve({ ...written, ...inherited(written) }, shared, context, complainHere),
      name,
      after,
      line: problem(path, '').line,
      problem: (field, message) => problem(mainWorktreeOf([field]), message),
    });
  }
  if (found.size < MAX_PROBLEMS) checkAfter(followers, context.knownTask ?? (() => false));

  const problems = [...found.values()].sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  return { entries: problems.length > 0 ? [] : entries, problems };
}

const lineageFields = z.object({
  id: taskFields.shape.id,
  after: taskFields.shape.after,
  sandbox: taskFields.shape.sandbox,
  executor: taskFields.shape.executor,
});
type Lineage = z.output<typeof lineageFields>;

/**
 * Gives a task's `sandbox` and `executor`: its own, else a default that is on, else that of the first task before it that
 * has one. A follower runs what that task wrote.
 */
function inheritance(tasks: readonly unknown[], shared: Defaults, { specOf }: TaskContext) {
  const written = tasks.flatMap((task) => lineageFields.safeParse(task).data ?? []);
  const byName = new Map(written.map((task) => [task.id, task]));

  function inherited<Field extends 'sandbox' | 'executor'>(field: Field) {
    const known = new Map<Lineage, Lineage[Field] | undefined>();
    return function of(task: Lineage): Lineage[Field] | undefined {
      if (task[field] !== undefined) return task[field];
      if (shared[field]) return shared[field];
      if (known.has(task)) return known.get(task);
      // Tasks that wait for each other are refused later.
      known.set(task, undefined);
      for (const name of task.after ?? []) {
        const before = byName.get(name);
        const value = before ? of(before) : (specOf?.(name)?.[field] as Lineage[Field]);
        if (value) return (known.set(task, value), value);
      }
      return undefined;
    };
  }

  const [sandboxOf, executorOf] = [inherited('sandbox'), inherited('executor')];
  return (task: Lineage) => ({ sandbox: sandboxOf(task), executor: executorOf(task) });
}

function resolve(written: WrittenTask, shared: Defaults, context: TaskContext, complain: Complain) {
  const task = overlay(shared, written);
  const spec = buildSpec(task, context, complain);
  if (written.respawn && !spec.respawn && spec.steps.length > 0)
    complain(['respawn'], 'Respawn keeps an agent working, and this task has no prompt.');
  if ((written.candidates?.length ?? 0) > 1 && !spec.candidates && (spec.steps.length > 0 || context.interactive))
    complain(['candidates'], 'Candidates are several answers to a prompt, and this task has none.');
  if (written.delegate && !spec.delegate && (spec.steps.length > 0 || context.interactive))
    complain(['delegate'], 'Only an agent can queue further tasks, and this task has no prompt.');
  const variables = Object.entries(task.env ?? {});
  return {
    spec,
    env: Object.fromEntries(variables.filter((entry): entry is [string, string] => typeof entry[1] === 'string')),
    envNames: variables.map(([name]) => name),
    draft: !context.interactive && (task.draft ?? false),
  };
}

/** A file is one task, a list of tasks, or `tasks` with `defaults`. Sizes are judged before anything is read. */
function splitTasks(value: unknown, complain: Complain) {
  const nothing = { defaults: {} as Defaults, tasks: [] };
  const refuse = (path: Path, message: string) => (complain(path, message), nothing);
  if (typeof value !== 'object' || value === null)
    return refuse([], 'There is no task here. Write "prompt: …" for one task, or list several under "tasks:".');

  const top = isGroup(value) ? withoutExtensions(value) : value;
  const listed = isGroup(top) && isTaskList(top);
  const [above, held]: [Path, unknown] = listed ? [['tasks'], top.tasks] : [[], top];
  const tasks = Array.isArray(held)
    ? held.map((task: unknown, index) => ({ path: [...above, index], task }))
    : [{ path: above, task: held }];

  if (tasks.length === 0) return refuse(above, 'The list is empty. Add a task.');
  if (tasks.length > MAX_TASKS)
    return refuse(above, `There are ${tasks.length} tasks, and the most is 2,000. Split the file.`);
  const long = tasks.find(({ task }) => isGroup(task) && Array.isArray(task.steps) && task.steps.length > MAX_STEPS);
  if (long) return refuse([...long.path, 'steps'], `The most is ${MAX_STEPS} steps. Split the task, using "after".`);
  if (!listed) return { defaults: nothing.defaults, tasks };

  const list = validate(taskList, top, complain);
  return { defaults: list?.defaults ?? nothing.defaults, tasks: list ? tasks : [] };
}

/** Also true of a file whose `tasks` is misspelt, so that the advice is about that and not about a missing prompt. */
const isTaskList = (top: Record<string, unknown>): boolean =>
  'tasks' in top ||
  (!('prompt' in top || 'steps' in top || 'issue' in top) &&
    Object.keys(top).some((key) => key === 'defaults' || (/^ta/i.test(key) && Array.isArray(top[key]))));
