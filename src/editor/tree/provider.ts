import * as vscode from 'vscode';
import type { Api } from '../../api/api';
import type { TaskView } from '../../core/task/view';
import { groupKinds, type Board, type Group, type GroupId } from './board';
import { candidatesRow, childRows, taskRow, tooltipAt, type ChildRow, type Icon, type Row } from './rows';

interface TaskNode {
  readonly kind: 'task';
  readonly task: string;
  view: TaskView;
  readonly subtasks?: readonly TaskView[];
  /** Its description as last drawn. */
  drawn?: string;
}

/** Commands get a node as their argument, and read its `task` and `session`. */
export type Node =
  | { readonly kind: 'group'; readonly group: Group }
  | { readonly kind: 'more'; readonly id: GroupId }
  | { readonly kind: 'candidates'; readonly task: string; readonly candidates: readonly TaskView[] }
  | TaskNode
  | { readonly kind: 'child'; readonly task: string; readonly session?: string; readonly row: ChildRow };

const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;

/** A click. It has no arguments, as VS Code forgets those when a row is redrawn, and a click just then would fail. */
const openRow = { command: 'drover.openRow', title: 'Open' };

/**
 * A selection's menu has only what each of its rows offers, so a heading offers all that works on several tasks. The
 * commands leave it out of the selection, and on a heading alone they ask which task.
 */
const HEADING_CONTEXT =
  'heading enqueue runNow changePriority duplicateTask cancel retry land markDone archive unarchive restoreTask removeTask discard';

export const themeIcon = ([name, color]: Icon): vscode.ThemeIcon =>
  new vscode.ThemeIcon(name, color === undefined ? undefined : new vscode.ThemeColor(color));

const shapeOf = (groups: readonly Group[]): string =>
  JSON.stringify(
    groups.map(({ tasks, candidates, subtasks, ...group }) => [
      group,
      tasks.map(
        ({ id }) =>
          candidates.get(id)?.map((each) => [each.id, each.state]) ?? [id, subtasks.get(id)?.map((each) => each.id)],
      ),
    ]),
  );

/** Draws the board, redrawing only the rows that changed unless tasks have moved. */
export class TaskTreeProvider implements vscode.TreeDataProvider<Node>, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<Node[] | undefined>();
  readonly onDidChangeTreeData = this.#changed.event;
  #nodes = new Map<string, TaskNode>();
  #shape = '';

  constructor(
    private readonly api: Api,
    private readonly board: Board,
  ) {}

  /** Redraws the tasks named, and any other whose text has changed, as it does with time. */
  update(changed: readonly string[]): void {
    if (shapeOf(this.board.groups()) !== this.#shape) return this.redraw();
    const nowMs = Date.now();
    const stale = [...this.#nodes.values()].filter((node) => {
      node.view = this.board.task(node.task) ?? node.view;
      return changed.includes(node.task) || node.drawn !== this.#rowOf(node, nowMs).description;
    });
    if (stale.length > 0) this.#changed.fire(stale);
  }

  redraw(): void {
    this.#changed.fire(undefined);
  }

  async getChildren(node?: Node): Promise<Node[]> {
    if (!node) {
      const groups = this.board.groups();
      this.#shape = shapeOf(groups);
      this.#nodes = new Map();
      return groups.map((group) => ({ kind: 'group', group }));
    }
    if (node.kind === 'group') {
      // Uses the groups as they were when the root was read, so that a task that changes group is never in two.
      const { id, tasks, candidates, subtasks, more } = node.group;
      const children = tasks.map((view): Node => {
        const together = candidates.get(view.id);
        return together
          ? { kind: 'candidates', task: view.id, candidates: together }
          : this.#nodeOf(view, subtasks.get(view.id));
      });
      return more ? [...children, { kind: 'more', id }] : children;
    }
    if (node.kind === 'candidates') return node.candidates.map((view) => this.#nodeOf(view));
    if (node.kind !== 'task') return [];
    const rows = childRows(await this.api.get({ task: node.task }), Date.now());
    const own = rows.map((row): Node => ({ kind: 'child', task: node.task, session: row.session, row }));
    return [...(node.subtasks ?? []).map((view) => this.#nodeOf(view)), ...own];
  }

  #nodeOf(view: TaskView, subtasks?: readonly TaskView[]): TaskNode {
    const node: TaskNode = { kind: 'task', task: view.id, view: this.board.task(view.id) ?? view, subtasks };
    this.#nodes.set(view.id, node);
    return node;
  }

  #rowOf({ view }: TaskNode, nowMs: number): Row {
    return taskRow(view, nowMs, this.board.filter.folders === undefined);
  }

  getTreeItem(node: Node): vscode.TreeItem {
    switch (node.kind) {
      case 'group':
        return groupItem(node.group);
      case 'more':
        return moreItem(node.id);
      case 'candidates':
        return rowItem(`candidates ${node.task}`, candidatesRow(node.candidates), Expanded);
      case 'task': {
        const row = this.#rowOf(node, Date.now());
        node.drawn = row.description;
        // The editor remembers by its id that a row was collapsed, so one that gains subtasks gets another.
        return node.subtasks
          ? rowItem(`parent ${node.task}`, row, Expanded)
          : rowItem(`task ${node.task}`, row, Collapsed);
      }
      case 'child':
        return rowItem(`task ${node.task} ${node.row.key}`, node.row);
    }
  }

  resolveTreeItem(item: vscode.TreeItem, node: Node): vscode.TreeItem {
    if (node.kind === 'task') item.tooltip = new vscode.MarkdownString(tooltipAt(node.view, Date.now()));
    return item;
  }

  dispose(): void {
    this.#changed.dispose();
  }
}

function groupItem({ id, tasks, total }: Group): vscode.TreeItem {
  const item = new vscode.TreeItem(groupKinds[id].title, id === 'archived' ? Collapsed : Expanded);
  item.id = id;
  item.contextValue = HEADING_CONTEXT;
  item.description = total === undefined ? `${tasks.length}+` : String(total);
  return item;
}

function moreItem(group: GroupId): vscode.TreeItem {
  const item = new vscode.TreeItem('Show more');
  item.id = `${group} more`;
  item.contextValue = HEADING_CONTEXT;
  item.iconPath = themeIcon(['ellipsis']);
  item.command = openRow;
  return item;
}

function rowItem(id: string, row: Row, state = None): vscode.TreeItem {
  const item = new vscode.TreeItem(row.label, state);
  item.id = id;
  item.description = row.description;
  item.iconPath = themeIcon(row.icon);
  item.tooltip = row.tooltip;
  item.contextValue = row.context;
  item.accessibilityInformation = { label: `${row.name ?? row.label}, ${row.description}` };
  item.command = openRow;
  return item;
}
