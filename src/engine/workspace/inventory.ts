import type { Task } from '../../core/task/task';
import { compareWithGit, matchRow, reuseRefusal, type Mismatch, type Wanted } from '../../core/workspace/inventory';
import { freePort, type InventoryRow, type Repo } from '../../core/workspace/workspace';
import type { Checkout, Worktree } from '../ports/git';
import { merged, type Change } from '../state/change';
import type { State } from '../state/state';
import { stored } from '../state/values';

type ReadyRow = InventoryRow & { readonly worktree: string };

/** The record of which worktrees and ports each task has. */
export class Inventory {
  constructor(private readonly parts: Pick<State, 'tasks' | 'values' | 'ledger' | 'environments'>) {}

  /** Makes `row` the only one of its repository, and the one that the task wants there. */
  record(id: string, row: InventoryRow, repo: Partial<Repo> = {}, also: Change = {}): Promise<Task> {
    const { workspace } = this.parts.tasks.get(id);
    const repos = workspace.repos.map((each) =>
      each.path === row.repo ? { ...each, ...repo, branch: row.branch } : each,
    );
    const inventory = [...workspace.inventory.filter((each) => each.repo !== row.repo), row];
    return this.open(id, merged(also, { workspace: { repos, inventory } }));
  }

  /** Gives the task its ports, unless it has them, in one change with `also`. */
  open(id: string, also: Change): Promise<Task> {
    const ports = this.#ports();
    const port = ports[id] ?? freePort(Object.values(ports));
    const values = stored.ports.set({ ...ports, [id]: port });
    return this.parts.ledger.commit(id, merged(also, { workspace: { port }, values }));
  }

  /** Whether the task has a workspace that has not been released. */
  has(id: string): boolean {
    return id in this.#ports();
  }

  /** The user's tasks that have one. */
  tasks(): Task[] {
    return Object.keys(this.#ports())
      .flatMap((id) => this.parts.tasks.find(id) ?? [])
      .filter(({ scratch }) => !scratch);
  }

  /** Gives up the ports and the environment of a task that will not run again unless it is restored. */
  async close(id: string): Promise<void> {
    const { ledger, environments } = this.parts;
    await environments.drop(id);
    const { [id]: port, ...others } = this.#ports();
    if (port !== undefined)
      await ledger.commit(id, { workspace: { port: undefined }, values: stored.ports.set(others) });
  }

  #ports(): Record<string, number> {
    return this.parts.values.get(stored.ports) ?? {};
  }
}

const wantedBy = ({ spec }: Task, { path, branch }: Repo): Wanted => ({
  repo: path,
  branch,
  isolation: spec.isolation,
});

/** Git's entry for a row's folder. */
export async function listedWorktree(git: Checkout, row: InventoryRow): Promise<Worktree | undefined> {
  // Git's list names a submodule's checkout, or one with a separate git folder, by where its data is.
  if (row.kind === 'inPlace') return git.locate().then(({ root, branch }) => ({ path: root, branch, missing: false }));
  return (await git.worktrees()).find(({ path }) => path === row.worktree);
}

/** Checks the inventory, then git. It changes nothing. */
export async function confirmRow(git: Checkout, task: Task, repo: Repo): Promise<{ row: ReadyRow } | Mismatch> {
  const match = matchRow(task.workspace.inventory, wantedBy(task, repo));
  if ('problem' in match) return match;
  const { worktree } = match.row;
  if (worktree === undefined) return { problem: 'missing' };
  const listed = await listedWorktree(git, match.row);
  const unlinked = match.row.kind !== 'inPlace' && !(await git.isLinked(worktree));
  return compareWithGit(match.row, listed && { ...listed, unlinked }) ?? { row: { ...match.row, worktree } };
}

export async function requireReusable(git: Checkout, task: Task, repo: Repo): Promise<ReadyRow> {
  const found = await confirmRow(git, task, repo);
  if (!('problem' in found)) return found.row;
  const named = { id: task.id, title: task.spec.title, whyNone: whyNoWorktree(task) };
  throw reuseRefusal(named, wantedBy(task, repo), found);
}

/** Where having none is as it should be, and no repair would make one. */
function whyNoWorktree({ status, attempts, review, shelf }: Task): [cause: string, advice: string] | undefined {
  if (attempts === 0) return ['it has not started', 'It gets one when it does.'];
  if (status.state !== 'done' || shelf === 'removed') return undefined;
  return review.landed
    ? ['it has landed, and its worktree was deleted', 'Its work is on its base branch.']
    : ['it is done, and its worktree was deleted', 'If it made changes, restore the task to get that back.'];
}

/** Mends a worktree's `.git`. A repository that the task made in its place may hold commits, so it is kept. */
export async function reconnect(git: Checkout, ledger: State['ledger'], id: string, worktree: string): Promise<void> {
  const aside = await git.reconnectWorktree(worktree);
  if (aside !== undefined)
    ledger.note(id, { kind: 'decision', text: `Moved the repository that had replaced its .git to ${aside}.` });
}
