import type { Review } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import { freePort, rowOf, type InventoryRow, type Repo, type Workspace } from '../../core/workspace/workspace';
import type { Checkout, Git } from '../ports/git';
import type { Change } from '../state/change';
import type { Environments } from '../state/environments';
import type { Ledger } from '../state/ledger';

/** By task whose workspace has not been released: its first port. Nothing has to read every stored task to find them. */
const LIVE = 'workspaces';

/** Git in any folder, with one task's environment. */
export type GitAt = (folder: string, signal?: AbortSignal) => Checkout;

/** A change whose parts are laid over the task as it is at that instant, since others change it meanwhile. */
interface Amendment extends Change {
  readonly review?: Review;
  readonly workspace?: Partial<Workspace>;
  /** By repository: what changes in its current row. */
  readonly rows?: Readonly<Record<string, Partial<InventoryRow>>>;
}

/** What is stored of workspaces, and the way to the repositories that it describes. */
export class Records {
  constructor(
    readonly ledger: Ledger,
    private readonly git: Git,
    private readonly environments: Environments,
  ) {}

  readonly lookUp = (id: string): Task | undefined => this.ledger.lookUp(id);

  async gitFor(task: string): Promise<GitAt> {
    const { environment, env } = await this.environments.stored(task);
    return (folder, signal) => this.git.at(folder, environment ? { ...environment, ...env } : {}, signal);
  }

  amend(id: string, amendment: Amendment): Promise<Task> {
    return this.ledger.commit(id, this.changeFor(id, amendment));
  }

  changeFor(id: string, { review, workspace, rows = {}, ...change }: Amendment): Change {
    const task = this.ledger.task(id);
    const current = new Set(task.workspace.repos.map((repo) => rowOf(task.workspace, repo)));
    const inventory = task.workspace.inventory.map((row) => (current.has(row) ? { ...row, ...rows[row.repo] } : row));
    const parts = { review: { ...task.review, ...review }, workspace: { ...task.workspace, inventory, ...workspace } };
    return { ...change, task: { ...change.task, ...parts } };
  }

  /** Makes `row` the only one of its repository, and the one that the task wants there. */
  place(id: string, row: InventoryRow, repo: Partial<Repo> = {}, also: Amendment = {}): Promise<Task> {
    const { workspace } = this.ledger.task(id);
    const repos = workspace.repos.map((each) =>
      each.path === row.repo ? { ...each, ...repo, branch: row.branch } : each,
    );
    const inventory = [...workspace.inventory.filter((each) => each.repo !== row.repo), row];
    const ports = this.#ports();
    const port = ports[id] ?? freePort(Object.values(ports));
    return this.amend(id, {
      ...also,
      workspace: { ...also.workspace, repos, inventory, port },
      values: { [LIVE]: { ...ports, [id]: port } },
    });
  }

  isLive(id: string): boolean {
    return id in this.#ports();
  }

  live(): Task[] {
    return Object.keys(this.#ports()).flatMap((id) => this.lookUp(id) ?? []);
  }

  /** Gives up the ports and the environment of a task that will not run again unless it is restored. */
  async close(id: string): Promise<void> {
    await this.environments.drop(id);
    const { [id]: port, ...others } = this.#ports();
    if (port !== undefined) await this.amend(id, { workspace: { port: undefined }, values: { [LIVE]: others } });
  }

  #ports(): Readonly<Record<string, number>> {
    return (this.ledger.store.value(LIVE) ?? {}) as Record<string, number>;
  }
}
