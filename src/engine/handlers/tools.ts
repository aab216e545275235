import { isAbsolute, relative, sep } from 'node:path';
import type * as z from 'zod';
import type { Environment } from '../../base/environment';
import { DroverError } from '../../base/errors';
import { formatUsd, head, oneLine, tail } from '../../base/text';
import { familyOf } from '../../core/opinions/family';
import { tools, type ChatTask, type ToolCall, type ToolResult } from '../../core/opinions/tools';
import { flagsOf } from '../../core/report/report';
import { isLanding, refusal } from '../../core/task/lifecycle';
import type { Task, TaskSeed } from '../../core/task/task';
import type { TaskView } from '../../core/task/view';
import type { Defaults } from '../../core/task-file/fields';
import type { Files } from '../ports/executor';
import type { Questions } from '../questions/questions';
import type { Delegation } from '../queue/delegation';
import type { Intake } from '../queue/intake';
import type { Comments } from '../review/comments';
import type { Diffs } from '../review/diffs';
import type { Rescans } from '../review/rescans';
import type { Control } from '../run/control';
import type { State } from '../state/state';
import type { Inventory } from '../workspace/inventory';
import type { Repositories } from '../workspace/repositories';
import type { Views } from './views';

/** Each of these goes into a model's context. */
const MAX_LISTED = 100;
const MAX_TEXT_CHARS = 8000;
const MAX_DIFF_CHARS = 40_000;

/** An agent that calls. The user's own calls are the rest of the Api. */
type Caller =
  | { readonly kind: 'chat'; readonly folder: string; readonly root: string; readonly environment: Environment }
  | { readonly kind: 'task'; readonly task: string };

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'environments' | 'settings'> {
  readonly localFiles: Files;
  readonly inventory: Inventory;
  readonly repositories: Repositories;
  readonly questions: Questions;
  readonly control: Control;
  readonly intake: Intake;
  readonly delegation: Delegation;
  readonly diffs: Diffs;
  readonly comments: Comments;
  readonly rescans: Rescans;
  readonly views: Views;
}

const notAllowed = (message: string) => new DroverError('not_allowed', message);

/** Carries out agents' tool calls, and decides by the caller what each may do and see. */
export class Tools {
  constructor(private readonly parts: Parts) {}

  /** For `drover mcp`, which a task's agent may have been given too. Some CLIs start it without the task's variables. */
  async callFrom(
    from: { folder: string; task?: string; environment: Environment },
    call: ToolCall,
  ): Promise<ToolResult> {
    const { tasks, inventory, repositories, localFiles } = this.parts;
    const { environment } = from;
    const folder = await localFiles.realPath(from.folder).catch(() => from.folder);
    const holdsFolder = ({ workspace }: Task) =>
      workspace.inventory.some(({ kind, worktree }) => kind === 'made' && worktree && isIn(worktree, folder));
    const task = from.task ?? [...inventory.tasks(), ...tasks.scratch()].find(holdsFolder)?.id;
    if (task !== undefined) return this.call({ kind: 'task', task }, call);
    const { root } = await repositories.locate(folder, environment);
    return this.call({ kind: 'chat', folder, root, environment }, call);
  }

  async call(caller: Caller, call: ToolCall): Promise<ToolResult> {
    try {
      const answer = await this.#carryOut(caller, call);
      return { text: typeof answer === 'string' ? answer : JSON.stringify(answer, undefined, 1) };
    } catch (error) {
      if (!(error instanceof DroverError)) throw error;
      return { text: error.message, isError: true };
    }
  }

  async #carryOut(caller: Caller, { tool, args, key }: ToolCall): Promise<string | object> {
    const { tasks, environments, delegation, diffs, views } = this.parts;
    const offered = tools[caller.kind];
    if (caller.kind === 'task' && tasks.find(caller.task)?.scratch !== undefined)
      throw notAllowed('A reviewer, or a trial of an agent, has no tools here.');
    switch (tool) {
      case 'queue_tasks': {
        if (caller.kind === 'chat') return this.#queueForChat(caller, read(tools.chat.queue_tasks, args).tasks, key);
        const queued = await delegation.queue(tasks.get(caller.task).id, read(tools.task.queue_tasks, args).tasks);
        return {
          tasks: queued.map(({ id, isNew }) => ({
            id,
            title: tasks.get(id).spec.title,
            alreadyQueued: !isNew || undefined,
          })),
          note: 'They start from your work once you have finished. Do not wait for them.',
        };
      }
      case 'list_tasks': {
        read(offered.list_tasks, args);
        const found =
          caller.kind === 'chat'
            ? tasks.query({ repos: [caller.root], shelves: ['none'], limit: MAX_LISTED })
            : familyOf(tasks.get(caller.task), tasks.find).filter((each) => this.#sees(caller, each));
        await this.parts.rescans.beforeShowing(found);
        return { tasks: views.tasks(found.map(({ id }) => tasks.get(id))).map(briefly) };
      }
      case 'get_task':
        return this.#result(this.#find(caller, read(offered.get_task, args).task));
      case 'get_diff': {
        const { task, offset = 0 } = read(offered.get_diff, args);
        const { id } = this.#find(caller, task);
        await environments.secrets(id);
        const patch = environments.mask(id, await diffs.patch(id, { from: 'base', to: 'now' }));
        const end = offset + MAX_DIFF_CHARS;
        const more = patch.length > end ? `\n[The diff goes on. Call again with offset ${end}.]` : '';
        return patch === '' ? 'The task has changed nothing.' : patch.slice(offset, end) + more;
      }
      case 'send_follow_up': {
        const { task, text } = read(offered.send_follow_up, args);
        return this.#send(caller, this.#find(caller, task), text, key);
      }
      default:
        throw notAllowed(
          `There is no tool "${oneLine(tool)}". Only the user can answer a question, grant a permission, change a setting or land. The tools are ${Object.keys(offered).join(', ')}.`,
        );
    }
  }

  /** A candidate does not see the others, whose work it is to be compared with. */
  #sees(caller: Caller, task: Task): boolean {
    const { tasks } = this.parts;
    if (caller.kind === 'chat') return !task.scratch && task.workspace.repos.some(({ path }) => path === caller.root);
    const own = tasks.get(caller.task);
    return (task.parent?.id ?? task.id) === (own.parent?.id ?? own.id);
  }

  /** A task that the caller may not see is refused in the same words as one that does not exist. */
  #find(caller: Caller, id: string): Task {
    const task = this.parts.tasks.find(id);
    if (task && this.#sees(caller, task)) return task;
    throw new DroverError('task_unknown', `There is no task "${oneLine(id)}" among those that list_tasks shows.`);
  }

  async #queueForChat(caller: Extract<Caller, { kind: 'chat' }>, wanted: readonly ChatTask[], key: string) {
    const { tasks, settings, intake, views } = this.parts;
    const { folder, environment } = caller;
    for (const name of wanted.flatMap(({ after = [] }) => after))
      if (!wanted.some(({ id }) => id === name)) this.#find(caller, name);

    const vet = ({ spec, warning }: TaskSeed, defaults: Defaults) => {
      const isChosen = spec.agent.toLowerCase() !== (defaults.agent ?? settings().defaultAgent).toLowerCase();
      const isBuiltIn = spec.agent !== 'auto' && !Object.hasOwn(settings().profiles, spec.agent);
      const why = [
        isChosen && !isBuiltIn && `"${spec.agent}" is not a built-in agent, so only the user can choose it.`,
        isChosen &&
          defaults.agent &&
          `The repository's agent is ${defaults.agent}, and only the user can choose another.`,
        isChosen && warning,
        (spec.budgetUsd ?? 0) > (defaults.budget ?? Infinity) &&
          `The repository's budget for a task is ${formatUsd(defaults.budget ?? 0)}, which cannot be raised here.`,
      ].find((each) => typeof each === 'string');
      if (why) throw notAllowed(`${why} Nothing was queued.`);
    };
    const draft = !settings().mcpStartsTasks;
    const ids = await intake.submit({ folder, source: { value: wanted }, environment, batch: { key }, draft, vet });
    const queued = views.tasks(ids.map((id) => tasks.get(id)));
    const isDraft = queued.some(({ state }) => state === 'draft');
    const note = isDraft
      ? 'They are drafts. The user starts one with Queue in the editor, or with `drover enqueue ID`.'
      : undefined;
    return { tasks: queued.map(briefly), note };
  }

  async #result({ id }: Task): Promise<object> {
    const { tasks, questions, comments, rescans, views } = this.parts;
    await rescans.beforeShowingOne(tasks.get(id));
    const findings = (await comments.of(id)).filter(({ reviewer, sent }) => reviewer !== undefined && !sent);
    const task = tasks.get(id);
    const view = views.detail(task);
    return {
      ...briefly(view),
      detail: view.detail && head(view.detail, MAX_TEXT_CHARS),
      branch: view.branch ?? undefined,
      summary: view.summary && head(view.summary, MAX_TEXT_CHARS),
      description: view.description && head(view.description, MAX_TEXT_CHARS),
      checkOutput: view.check === 'failed' ? tail(task.review.check?.output ?? '', MAX_TEXT_CHARS) : undefined,
      lookFirst: flagsOf(view),
      findings: findings.map(({ path, line, severity, text }) => ({ file: path, line, severity, text })),
      questionsForTheUser: questions.openFor(id).map(({ text }) => text),
      costUsd: view.usage.costUsd,
    };
  }

  async #send(caller: Caller, { id }: Task, text: string, key: string): Promise<object> {
    const { ledger, questions, control, views } = this.parts;
    const sent = await ledger.once(id, key, (task) => {
      const { status, attempts, parent } = task;
      if (caller.kind === 'task' && parent?.id !== this.parts.tasks.get(caller.task).id)
        throw notAllowed('A task can send a follow-up only to a task that it queued.');
      // A message to an agent that has asked something would be taken for the answer.
      if (questions.openFor(id).length > 0 || status.state === 'waiting')
        throw notAllowed(`"${task.spec.title}" is waiting for the user, who alone can answer it.`);
      if (status.state === 'cancelled' || attempts === 0 || isLanding(status))
        throw refusal(
          'send to',
          task,
          'Only a task that is at work, is in review or has failed takes a follow-up here.',
        );
      return control.sendBack(id, text, {
        key,
        notes: [{ kind: 'decision', text: 'An agent sent it a follow-up, through MCP' }],
      });
    });
    return briefly(views.task(sent));
  }
}

function read<Input extends z.ZodType>({ input }: { input: Input }, args: unknown): z.output<Input> {
  const result = input.safeParse(args, { jitless: true });
  if (result.success) return result.data;
  const problems = result.error.issues
    .slice(0, 10)
    .map((issue) =>
      issue.code === 'unrecognized_keys'
        ? `${oneLine(issue.keys.join(', '))} cannot be set here. The tool's schema has what can, and the rest is for the user`
        : `${issue.path.join('.')}: ${issue.message}`,
    );
  throw new DroverError('invalid_params', `Nothing was done. ${problems.join('; ')}.`);
}

function isIn(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}

const briefly = ({ id, title, state, detail, agent, after, parent, diff, check, landed }: TaskView) => ({
  ...{ id, title, state, agent, parent, diff, check },
  detail: detail && oneLine(detail, 300),
  after: after.length > 0 ? after : undefined,
  landed: landed || undefined,
});
