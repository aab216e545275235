import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import { candidateName } from '../../core/opinions/wording';
import { allows, type TaskAction } from '../../core/task/actions';
import type { TaskView } from '../../core/task/view';
import { inertLine } from '../inert-text';
import { groupKinds, type Board, type GroupId } from '../tree/board';
import { themeIcon } from '../tree/provider';
import { iconOf } from '../tree/rows';
import { describeAt, joined } from '../tree/wording';
import { separator } from './dialogs';

/** Gives the id of the task that a command's argument stands for, if it knows that kind of argument. */
type Resolver = (argument: unknown) => string | undefined;

const fromIdOrRow: Resolver = (argument) => {
  const id = typeof argument === 'object' && argument !== null && 'task' in argument ? argument.task : argument;
  return typeof id === 'string' ? id : undefined;
};

/** The only candidate may be under another heading, so it is never taken unasked. */
const isHeading = (argument: unknown): boolean =>
  argument instanceof Object && 'kind' in argument && (argument.kind === 'group' || argument.kind === 'more');

/** Finds the tasks that a command is meant for: its argument, else the only candidate, else the user's pick. */
export class Targets {
  readonly #resolvers = [fromIdOrRow];

  constructor(
    private readonly api: Api,
    private readonly board: Board,
    private readonly titleOf: (action: TaskAction) => string,
  ) {}

  /** Teaches every command a further kind of argument, such as a comment thread. */
  recognise(resolver: Resolver): void {
    this.#resolvers.push(resolver);
  }

  idOf(argument: unknown): string | undefined {
    return this.#resolvers.map((resolve) => resolve(argument)).find((id) => id !== undefined);
  }

  async tasks(action: TaskAction, [clicked, selection]: readonly unknown[], takesMany: boolean): Promise<TaskView[]> {
    const named: unknown[] = takesMany && Array.isArray(selection) && selection.length > 0 ? selection : [clicked];
    const ids = [...new Set(named.flatMap((argument) => this.idOf(argument) ?? []))];
    if (ids.length === 0) return this.#pick(action, takesMany, isHeading(clicked));
    const tasks = await Promise.all(ids.map(async (task) => this.board.task(task) ?? this.api.get({ task })));
    // A single task is passed on whatever its state, so that the user gets the engine's reason for refusing it.
    return tasks.length === 1 ? tasks : tasks.filter((task) => allows(task, action));
  }

  async #pick(action: TaskAction, takesMany: boolean, alwaysAsks = false): Promise<TaskView[]> {
    const title = this.titleOf(action);
    const groups = (Object.keys(groupKinds) as GroupId[])
      .map((id) => ({ id, tasks: this.board.matching(id).filter((task) => allows(task, action)) }))
      .filter(({ tasks }) => tasks.length > 0);
    const candidates = groups.flatMap(({ tasks }) => tasks);
    if (candidates.length === 0)
      void vscode.window.showInformationMessage(
        `${title} applies to no task ${this.board.isFiltered ? 'that the search and the filter show' : 'now'}.`,
      );
    if (candidates.length <= (alwaysAsks ? 0 : 1)) return candidates;
    // Any one of a prompt's candidates stands for them all.
    if (action === 'compareCandidates' && new Set(candidates.map(({ candidate }) => candidate?.of[0])).size === 1)
      return candidates.slice(0, 1);

    const nowMs = Date.now();
    // A group with no total has pages that are yet to be read.
    const unread = this.board.groups().flatMap(({ id, total }) => (total === undefined ? id : []));
    const partial = groups.filter(({ id }) => unread.includes(id));
    const items = groups.flatMap((group): TaskItem[] => [
      separator(groupKinds[group.id].title),
      ...group.tasks.map((task) => itemOf(task, nowMs)),
      ...(partial.includes(group) ? [{ label: 'Show more', iconPath: themeIcon(['ellipsis']), more: group.id }] : []),
    ]);
    const all = {
      label: `All ${candidates.length} tasks`,
      description: joined(this.board.isFiltered && 'that match', partial.length > 0 && 'listed so far'),
      tasks: candidates,
    };
    if (takesMany && candidates.length > 1) items.push(separator(''), all);
    const picked = await vscode.window.showQuickPick(items, { title, placeHolder: 'Which task?' });
    if (!picked?.more) return picked?.tasks ?? [];
    await this.board.showMore(picked.more);
    return this.#pick(action, takesMany, alwaysAsks);
  }
}

interface TaskItem extends vscode.QuickPickItem {
  readonly tasks?: TaskView[];
  /** The group whose next page it stands for. */
  readonly more?: GroupId;
}

const itemOf = (task: TaskView, nowMs: number): TaskItem => ({
  label: inertLine(task.title),
  description: inertLine(joined(task.candidate && candidateName(task), describeAt(task, nowMs))),
  iconPath: themeIcon(iconOf(task)),
  tasks: [task],
});
