import { join } from 'node:path';
import { DroverError, wasCancelled } from '../../base/errors';
import { Lanes } from '../../base/lanes';
import { scoped } from '../../base/scope';
import { nameFiles, plainText } from '../../base/text';
import { isActive, needsRescans, type Task } from '../../core/task/task';
import { recoveryRef } from '../../core/workspace/refs';
import { mainWorktreeOf, rowOf, taskReposOf, type InventoryRow, type Repo } from '../../core/workspace/workspace';
import type { Files } from '../ports/executor';
import { derivedId } from '../state/ids';
import type { State } from '../state/state';
import type { Builder } from './builder';
import type { Checkpoints } from './checkpoints';
import { confirmRow, listedWorktree, requireReusable, type Inventory } from './inventory';
import { exclusionsOf, fingerprintOf, HOOK_LIMIT_MS, type GitAt, type GitFor } from './own-work';
import type { Removal } from './removal';
import { canMoveUp, type Repair } from './repair';

const USERS_EDITS = { by: 'user', label: 'Your edits', numbered: true } as const;

interface Parts extends Pick<State, 'tasks' | 'ledger' | 'background'> {
  readonly localFiles: Files;
  readonly gitFor: GitFor;
  readonly inventory: Inventory;
  readonly builder: Builder;
  readonly checkpoints: Checkpoints;
  readonly removal: Removal;
  readonly repair: Repair;
}

/** The way in to a task's worktrees. It makes one change to a workspace at a time, and each can be repeated after a crash. */
export class Workspaces {
  readonly #lanes = new Lanes();
  /** By task: how many jobs that write to its workspace are waiting or under way. */
  readonly #writing = new Map<string, number>();

  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  /** Makes the workspace ready, or checks the one that the task has. Returns what the agent has to be told first. */
  prepare(id: string, signal: AbortSignal): Promise<string | undefined> {
    const { tasks, inventory, builder } = this.parts;
    return this.#exclusively(id, async (at) => {
      for (const repo of tasks.get(id).workspace.repos) {
        const task = tasks.get(id);
        const row = rowOf(task.workspace, repo);
        if (!row && task.spec.isolation === 'none') await inventory.record(id, await rowInPlace(id, repo, at));
        else if (!row || row.status === 'preparing' || row.status === 'failed')
          await builder.build(id, repo, at, signal);
        else {
          const ready = await requireReusable(at(repo.path), task, repo);
          await this.#clearStaleLocks(id, ready, at);
          if (!inventory.has(id)) await inventory.record(id, ready);
        }
      }
      if (tasks.get(id).review.tree === undefined) await this.#recordStart(id, at);
      const task = tasks.get(id);
      // Later on, the task may have moved that folder itself.
      if (task.spec.cwd !== undefined && !task.review.diff?.files && !(await this.#cwdOf(task))) throw noCwd(task);
      return briefing(task);
    });
  }

  /** Checks that a workspace can be used as it is, and changes nothing. Returns its folders, the one to work in first. */
  async attach(id: string): Promise<string[]> {
    const at = await this.parts.gitFor(id);
    const task = this.parts.tasks.get(id);
    const rows = await Promise.all(task.workspace.repos.map((repo) => requireReusable(at(repo.path), task, repo)));
    const [worktrees, cwd] = [rows.map(({ worktree }) => worktree), await this.#cwdOf(task)];
    return cwd === undefined ? worktrees : [cwd, ...worktrees];
  }

  /** Saves the files to private refs, stores `review.tree` and `review.diff`, and returns the fingerprint. */
  checkpoint(id: string, label: string): Promise<string> {
    return this.#lanes.run(id, () => this.parts.checkpoints.take(id, { by: 'task', label }));
  }

  /** A checkpoint after the base was merged in, which is no change to the task's own work. */
  checkpointUpdate(id: string, label: string): Promise<string> {
    return this.#lanes.run(id, () => this.parts.checkpoints.take(id, { by: 'base', label }));
  }

  /** Whatever can write to a workspace calls this first. It makes a checkpoint only if something has changed. */
  saveEdits(id: string): Promise<void> {
    return this.#lanes.run(id, async () => {
      const task = this.parts.tasks.get(id);
      if (isActive(task) || needsRescans(task)) await this.parts.checkpoints.take(id, USERS_EDITS);
    });
  }

  /** Brings what is said of a stopped task up to date with its files. A job that is writing them will do that itself. */
  async rescan(id: string): Promise<void> {
    const { tasks, checkpoints } = this.parts;
    if (this.#writing.has(id) || !needsRescans(tasks.get(id))) return;
    await this.#lanes.run(id, async () => {
      if (needsRescans(tasks.get(id))) await checkpoints.take(id, { ...USERS_EDITS, numbered: false });
    });
  }

  /**
   * Commits what is uncommitted on the task's branches, then checkpoints. A refusal rejects, keeping the changes.
   * Bulky files wait for a commit that the user has asked for, having seen them flagged.
   */
  commit(id: string, message: string, signal: AbortSignal, { withBulky = false } = {}): Promise<string> {
    const { tasks, checkpoints } = this.parts;
    const label = message.split('\n', 1)[0] ?? '';
    return this.#exclusively(id, async (at) => {
      await checkpoints.pull(id);
      const task = tasks.get(id);
      try {
        for (const { repo, row } of taskReposOf(task.workspace)) {
          if (row.kind === 'inPlace') continue;
          await this.#clearStaleLocks(id, row, at);
          const found = await confirmRow(at(repo.path), task, repo);
          if ('problem' in found && found.problem === 'disagrees') await this.#returnToBranch(id, row, at);
          const { worktree } = 'row' in found ? found.row : await requireReusable(at(repo.path), task, repo);
          const untracked = [...(row.copied ?? []), ...(withBulky ? [] : this.#holdBack(id, row))];
          await at(worktree, signal).commitAll(plainText(message), HOOK_LIMIT_MS, {
            ...exclusionsOf(task, row),
            untracked,
          });
        }
      } catch (error) {
        await checkpoints.take(id, { by: 'task', label }).catch(() => undefined);
        throw error;
      }
      return checkpoints.take(id, { by: 'task', label });
    });
  }

  /** For this and those below, the task's processes must have been stopped. */
  restoreCheckpoint(id: string, number: number, allowMarkers: boolean): Promise<void> {
    const { tasks, checkpoints } = this.parts;
    return this.#exclusively(id, async (at) => {
      const { title, isolation } = tasks.get(id).spec;
      if (isolation === 'none')
        throw new DroverError('in_place', `"${title}" ran in your own folder, where Drover never changes files.`);
      await this.attach(id);
      await checkpoints.take(id, USERS_EDITS);
      await checkpoints.restoreFiles(at, tasks.get(id), number, allowMarkers);
      await checkpoints.take(id, { by: 'restore', label: `Back at checkpoint ${number}`, checkpoint: number });
    });
  }

  /** Merges `commit` into one worktree, or finds that under way, and returns the files that conflict. */
  mergeIn(id: string, repoPath: string, commit: string, name: string): Promise<string[]> {
    const { tasks, checkpoints } = this.parts;
    return this.#exclusively(id, async (at) => {
      const task = tasks.get(id);
      const repo = task.workspace.repos.find(({ path }) => path === repoPath);
      if (!repo) throw new DroverError('repo_unknown', `"${task.spec.title}" does not work in ${repoPath}.`);
      const row = await requireReusable(at(repo.path), task, repo);
      await this.#clearStaleLocks(id, row, at);
      // With no signal: half a merge would pass for the task's own edits.
      const git = at(row.worktree);
      let conflicts = await git.unmergedFiles();
      if (conflicts.length === 0 && !(await git.isAncestor(commit, (await git.resolve('HEAD')) ?? row.start))) {
        await checkpoints.take(id, USERS_EDITS);
        conflicts = await git.mergeIn(commit, `Merge ${name} into ${row.branch ?? 'the task'}`, HOOK_LIMIT_MS);
      }
      if (conflicts.length === 0) await git.populate();
      await checkpoints.take(id, { by: 'base', label: `Merged ${name}` });
      return conflicts;
    });
  }

  /** Saves everything to recovery refs, runs teardown and deletes the worktrees that Drover made. */
  release(id: string): Promise<void> {
    return this.#exclusively(id, async (at) => {
      await this.parts.checkpoints.pull(id);
      await this.parts.removal.release(id, at);
    });
  }

  /** Ends the task's `restoring`, whether it succeeds or not. An engine that closes leaves that for the next. */
  async restore(id: string, caller?: AbortSignal): Promise<void> {
    try {
      await this.#cancellable(id, caller, async (at, signal) => {
        await this.parts.repair.restore(id, at, signal);
        await this.parts.checkpoints.take(id, { by: 'task', label: 'Restored' });
      });
    } finally {
      if (!this.signal.aborted) await this.parts.ledger.commit(id, { workspace: { restoring: undefined } });
    }
  }

  repair(id: string, caller: AbortSignal): Promise<void> {
    return this.#cancellable(id, caller, async (at, signal) => {
      // A repair may run setup again. It is also the cure for a worktree that cannot be read.
      await this.parts.checkpoints.take(id, USERS_EDITS).catch(() => undefined);
      await this.parts.repair.repair(id, at, signal);
    });
  }

  #holdBack(id: string, { bulky = [] }: InventoryRow): readonly string[] {
    const text = `Left uncommitted until you land it, as installed packages or a huge file: ${nameFiles(bulky)}`;
    if (bulky.length > 0) this.parts.ledger.note(id, { kind: 'warning', text, id: derivedId(['bulky', ...bulky]) });
    return bulky;
  }

  /** The task's `cwd` in its worktree, if it has one and that is there. */
  async #cwdOf({ spec, workspace }: Task): Promise<string | undefined> {
    const folder = spec.cwd && join(mainWorktreeOf(workspace).worktree ?? '', spec.cwd);
    return folder && (await this.parts.localFiles.exists(folder)) ? folder : undefined;
  }

  #exclusively<Result>(id: string, job: (at: GitAt) => Promise<Result>): Promise<Result> {
    const count = (change: number) => {
      const jobs = (this.#writing.get(id) ?? 0) + change;
      if (jobs > 0) this.#writing.set(id, jobs);
      else this.#writing.delete(id);
    };
    count(1);
    return this.#lanes.run(id, async () => job(await this.parts.gitFor(id))).finally(() => count(-1));
  }

  /** For building that goes on if its caller is killed. One who cancels it ends its setup too. */
  #cancellable(id: string, caller: AbortSignal | undefined, job: (at: GitAt, signal: AbortSignal) => Promise<void>) {
    const isCancelled = () => caller !== undefined && wasCancelled(caller);
    return this.#exclusively(id, (at) =>
      scoped(this.signal, async (scope) => {
        const follow = () => isCancelled() && scope.end(caller?.reason);
        follow();
        caller?.addEventListener('abort', follow, { signal: scope.signal });
        await job(at, scope.signal).catch(async (error: unknown) => {
          if (isCancelled()) await this.parts.builder.abandonSetup(id);
          throw error;
        });
      }),
    );
  }

  /** A worktree in which nothing has run equals its commit, so the start of a task need not wait for a snapshot. */
  async #recordStart(id: string, at: GitAt): Promise<void> {
    const { tasks, ledger, background, checkpoints } = this.parts;
    const repos = taskReposOf(tasks.get(id).workspace);
    if (repos.some(({ repo, row }) => row.kind === 'adopted' || repo.settings.setup !== undefined)) {
      await checkpoints.take(id, { by: 'task', label: 'Start' });
      return;
    }
    const tree = fingerprintOf(await Promise.all(repos.map(({ repo, row }) => at(repo.path).treeOf(row.start))));
    // The next change saves this too, and a crash before that only works it out again.
    background.run(ledger.commit(id, { review: { tree, work: tree } }));
  }

  /** A command or an agent that was killed inside git leaves locks that would stop every later commit. */
  async #clearStaleLocks(id: string, { kind, worktree, branch }: InventoryRow, at: GitAt): Promise<void> {
    if (kind !== 'made' || worktree === undefined) return;
    for (const lock of await at(worktree).clearStaleLocks(branch)) {
      const text = `Deleted ${lock}, which a git that was killed had left behind.`;
      this.parts.ledger.note(id, { kind: 'decision', text });
    }
  }

  /** Agents like to make a branch of their own. If it only adds commits, the task's branch is moved up to it. */
  async #returnToBranch(id: string, row: InventoryRow, at: GitAt): Promise<void> {
    const { kind, branch, repo } = row;
    const listed = kind === 'made' ? await listedWorktree(at(repo), row) : undefined;
    if (branch === undefined || listed?.commit === undefined || listed.missing || listed.branch === branch) return;
    if (!(await canMoveUp(at(repo), branch, listed.commit))) return;
    await at(listed.path).attachHead(branch);
    const text = `Its worktree had gone on to ${listed.branch ?? 'a detached HEAD'}, so ${branch} was moved up to it.`;
    this.parts.ledger.note(id, { kind: 'decision', text });
  }
}

/** The user's own uncommitted edits are part of the start, so that the task's diff does not show them. */
async function rowInPlace(id: string, { path }: Repo, at: GitAt): Promise<InventoryRow> {
  const git = at(path);
  const [{ branch }, { commit }] = await Promise.all([git.locate(), git.snapshot('Before the task')]);
  await git.setRef(recoveryRef(id, commit), commit);
  return { repo: path, branch, worktree: path, status: 'ready', kind: 'inPlace', start: commit };
}

const noCwd = ({ spec }: Task) =>
  new DroverError(
    'folder_missing',
    `Its "cwd", ${spec.cwd ?? ''}, is not in the commit that it starts from. Commit that folder, then queue the task again.`,
  );

/** Conflicts that the task starts with. One that landing finds comes with a message of its own. */
function briefing({ review, workspace }: Task): string | undefined {
  if (review.lastLanding || review.tree !== review.work || (review.diff?.files ?? 0) > 0) return undefined;
  const files = taskReposOf(workspace).flatMap(({ repo, row }) =>
    (review.conflicted?.[repo.path] ?? []).map((path) => join(row.worktree ?? '', path)),
  );
  if (files.length === 0) return undefined;
  return `This task starts from the work of several others, which conflicts. First resolve the conflict markers, keeping what each side meant, in: ${nameFiles(files, 50)}`;
}
