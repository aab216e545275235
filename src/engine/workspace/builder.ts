import { basename, join } from 'node:path';
import { hasCode } from '../../base/errors';
import { candidatesOf } from '../../core/opinions/family';
import type { Task } from '../../core/task/task';
import { BRANCHES, branchName } from '../../core/workspace/refs';
import { rowOf, taskReposOf, type InventoryRow, type Repo, type SavedWork } from '../../core/workspace/workspace';
import type { Files } from '../ports/executor';
import type { Checkout, Ref } from '../ports/git';
import type { Questions } from '../questions/questions';
import { randomId } from '../state/ids';
import { Suspension } from '../state/run';
import type { State } from '../state/state';
import { listedWorktree, type Inventory } from './inventory';
import type { GitAt } from './own-work';
import type { Setup } from './setup';
import { startingPoint } from './starting-point';
import type { Upstreams } from './upstream';

/** A copied `node_modules` must not fill the database. Git keeps the whole list, beside the worktree. */
const MAX_COPIES_LISTED = 200;

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'settings'> {
  readonly home: string;
  readonly localFiles: Files;
  readonly questions: Questions;
  readonly inventory: Inventory;
  readonly setup: Setup;
  readonly upstreams: Upstreams;
}

interface BuildPlan {
  readonly row: InventoryRow & { readonly branch: string; readonly worktree: string };
  readonly commit: string;
  readonly createsBranch: boolean;
}

/** Makes one repository's worktree, for the first time or again from saved work. Each stage survives a crash. */
export class Builder {
  constructor(private readonly parts: Parts) {}

  async build(id: string, repo: Repo, at: GitAt, signal: AbortSignal): Promise<void> {
    const { localFiles, tasks, ledger, inventory, setup } = this.parts;
    const earlier = rowOf(tasks.get(id).workspace, repo);
    const intact =
      earlier?.build !== undefined && earlier.status !== 'removed' && (await localFiles.exists(earlier.worktree ?? ''));
    const row = intact ? earlier : await this.#checkOut(id, repo, earlier, at, signal);
    if (row.status === 'ready') return;

    await inventory.record(id, { ...row, status: 'preparing' });
    try {
      const key = `${row.build ?? ''}:${tasks.get(id).attempts}`;
      await setup.run(id, { repo, row }, key, signal, intact ? undefined : { isPristine: this.#isPristine(id, row) });
    } catch (error) {
      if (error instanceof Suspension) throw error;
      // The worktree stays, so that the cause can be looked into. A new name makes the next attempt run setup again.
      const build = hasCode(error, 'setup_failed') ? randomId() : row.build;
      await ledger.commit(id, { rows: { [repo.path]: { status: 'failed', build } } });
      throw error;
    }
    // Setup may have mended them. What a sandbox has written is not read from outside, and there the checkout is hidden.
    const mendable = row.pointingBack && !tasks.get(id).spec.sandbox && !tasks.get(id).placement;
    const pointingBack = mendable ? await at(row.worktree ?? '').pointingBack(row.pointingBack) : row.pointingBack;
    await ledger.commit(id, { rows: { [repo.path]: { status: 'ready', pointingBack } } });
  }

  /** Ends a setup that nobody waits for any more. A new name for its build makes the next try run it again. */
  async abandonSetup(id: string): Promise<void> {
    const { tasks, ledger, setup } = this.parts;
    await setup.end(id);
    for (const { repo, row } of taskReposOf(tasks.get(id).workspace))
      if (row.status === 'failed' && row.build !== undefined)
        await ledger.commit(id, { rows: { [repo.path]: { build: randomId() } } });
  }

  newBranch({ id, spec }: Task, branches: readonly Ref[]): string {
    const taken = branches.map(({ name }) => name);
    return branchName(this.parts.settings().branchPrefix, spec.title, id, taken);
  }

  /** Whether a new worktree holds the user's own base, and no task's work. A scratch one with no branch is for that. */
  #isPristine(id: string, row: InventoryRow): boolean {
    const { scratch, workspace } = this.parts.tasks.get(id);
    const { baseBranch, baseCommit } = workspace.repos.find(({ path }) => path === row.repo) ?? {};
    const { branchPrefix } = this.parts.settings();
    const isTasks = baseBranch === undefined ? scratch : branchPrefix !== '' && baseBranch.startsWith(branchPrefix);
    return !row.saved && row.start === baseCommit && !isTasks;
  }

  async #checkOut(id: string, repo: Repo, earlier: InventoryRow | undefined, at: GitAt, signal: AbortSignal) {
    const { ledger, inventory } = this.parts;
    const git = at(repo.path);
    if (earlier && earlier.status !== 'removed') await rollBack(git, earlier);
    const { row, commit, createsBranch } = earlier?.saved
      ? await this.#planAgain(id, git, repo, earlier, earlier.saved)
      : await this.#planFirst(id, git, repo);

    let copied: string[], pointingBack: string[];
    try {
      await at(repo.path, signal).addWorktree(row.worktree, { branch: row.branch, commit, create: createsBranch });
      const worktree = at(row.worktree, signal);
      if (row.saved) await worktree.checkOutChanged(row.start);
      if (row.saved && row.saved.files !== row.saved.head) await worktree.restoreFiles(commit, row.saved.files);
      await worktree.populate();
      copied = await git.copyLocalFiles(row.worktree, repo.settings.copy);
      await worktree.leaveOutCopies(copied);
      pointingBack = await worktree.pointingBack(copied);
    } catch (error) {
      await rollBack(git, row);
      await ledger.commit(id, { rows: { [repo.path]: { status: 'failed', worktree: undefined } } });
      throw error;
    }
    const depth = (path: string) => path.split('/').length;
    const built: InventoryRow = {
      ...row,
      status: repo.settings.setup === undefined ? 'ready' : 'preparing',
      build: randomId(),
      reused: undefined,
      copied: copied.sort((one, other) => depth(one) - depth(other)).slice(0, MAX_COPIES_LISTED),
      pointingBack: pointingBack.length > 0 ? pointingBack.slice(0, MAX_COPIES_LISTED) : undefined,
    };
    await inventory.record(id, built);
    return built;
  }

  async #planFirst(id: string, git: Checkout, queued: Repo): Promise<BuildPlan> {
    const { tasks, inventory, upstreams } = this.parts;
    const task = tasks.get(id);
    const [branches, worktree] = await Promise.all([git.refs(BRANCHES), this.#freePath(task, queued)]);
    // A task may wait for hours. Starting from where its base is now spares it conflicts with what landed meanwhile.
    const tip = branches.find(({ name }) => name === queued.baseBranch)?.commit ?? queued.baseCommit;
    const { repo, change } = await upstreams.startOf(git, task, { ...queued, baseCommit: tip });
    const own = this.#startOfCandidates(task, queued) ?? (await startingPoint(this.parts, git, task, repo));
    // Asked again, since another candidate may have begun meanwhile.
    const shared = this.#startOfCandidates(task, queued);
    const { start, conflicts } = shared ?? own;

    const branch = this.newBranch(task, branches);
    const row = { repo: queued.path, branch, worktree, status: 'preparing', kind: 'made', start } as const;
    const followed = task.after.flatMap((other) => {
      const work = tasks.find(other)?.review.work;
      return work === undefined ? [] : [[other, work] as const];
    });
    await inventory.record(id, row, shared?.repo ?? repo, {
      ...change,
      workspace: { followed: shared?.followed ?? Object.fromEntries(followed) },
      review: conflicts.length > 0 ? { conflicted: { ...task.review.conflicted, [queued.path]: conflicts } } : {},
    });
    return { row, commit: start, createsBranch: true };
  }

  /** Candidates all start where the first of them did, however far the base has moved since. */
  #startOfCandidates(task: Task, { path }: Repo) {
    for (const { id, workspace, review } of candidatesOf(task, this.parts.tasks.find)) {
      const found = id === task.id ? undefined : taskReposOf(workspace).find(({ repo }) => repo.path === path);
      if (!found) continue;
      const conflicts = (!review.lastLanding && review.conflicted?.[path]) || [];
      return { repo: found.repo, start: found.row.start, conflicts, followed: workspace.followed };
    }
    return undefined;
  }

  async #planAgain(id: string, git: Checkout, repo: Repo, earlier: InventoryRow, saved: SavedWork): Promise<BuildPlan> {
    const task = this.parts.tasks.get(id);
    const [branches, worktrees] = await Promise.all([git.refs(BRANCHES), git.worktrees()]);
    const own = earlier.kind === 'made' ? earlier.branch : undefined;
    const tip = branches.find(({ name }) => name === own)?.commit;
    // Commits that were added to the branch since are kept, unless uncommitted files would then undo them.
    const usable =
      own !== undefined &&
      tip !== undefined &&
      !worktrees.some(({ branch }) => branch === own) &&
      (tip === saved.head || (saved.files === saved.head && (await git.isAncestor(saved.head, tip))));

    const row = {
      ...earlier,
      branch: usable ? own : this.newBranch(task, branches),
      worktree: await this.#freePath(task, repo),
      status: 'preparing',
      kind: 'made',
      build: undefined,
    } as const;
    await this.parts.inventory.record(id, row);
    return { row, commit: usable ? tip : saved.head, createsBranch: !usable };
  }

  /** It has its repository's name and its task's other worktrees beside it, so that `../other` leads where it did. */
  async #freePath({ id }: Task, repo: Repo): Promise<string> {
    const { localFiles } = this.parts;
    const root = join(this.parts.home, 'worktrees');
    await localFiles.makeFolder(root);
    const path = join(await localFiles.realPath(root), id, basename(repo.path) || 'repository');
    for (let number = 1; ; number++) {
      const candidate = number === 1 ? path : `${path}-${number}`;
      if (!(await localFiles.exists(candidate))) return candidate;
    }
  }
}

/** Nothing has run in a half-made worktree, so it holds nothing to save. */
async function rollBack(git: Checkout, row: InventoryRow): Promise<void> {
  if (row.kind !== 'made') return;
  if (row.worktree !== undefined && (await listedWorktree(git, row)))
    await git.removeWorktree(row.worktree, { halfMade: true });
  if (row.branch === undefined || row.saved) return;
  if ((await git.resolve(BRANCHES + row.branch)) === row.start) await git.deleteRefs([BRANCHES + row.branch]);
}
