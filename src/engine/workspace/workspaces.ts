import { join } from 'node:path';
import { DroverError, wasCancelled } from '../../base/errors';
import { Lanes } from '../../base/lanes';
import { plainText } from '../../base/text';
import { nameFiles } from '../../core/review/review';
import type { Settings } from '../../core/settings';
import type { Task } from '../../core/task/task';
import { rowOf, taskReposOf, type InventoryRow, type Repo } from '../../core/workspace/workspace';
import type { Git } from '../ports/git';
import type { Questions } from '../questions/questions';
import type { Commands } from '../sessions/commands';
import type { Environments } from '../state/environments';
import type { Ledger } from '../state/ledger';
import { Builder } from './builder';
import { restoreFiles, takeCheckpoint } from './checkpoints';
import type { Workspaces, WorkspaceUpkeep } from './contract';
import { Records, type GitAt } from './inventory';
import { exclusionsOf, fingerprintOf, HOOK_LIMIT_MS } from './own-work';
import { recoveryRef } from './refs';
import { Removal } from './removal';
import { canMoveUp, repairRepo } from './repair';
import { resolveWorkspace } from './repositories';
import { confirmRow, listedWorktree, requireReusable } from './reuse';

interface Parts {
  readonly ledger: Ledger;
  readonly git: Git;
  readonly commands: Commands;
  readonly questions: Questions;
  readonly environments: Environments;
  readonly settings: () => Settings;
  readonly home: string;
}

export function createWorkspaces(parts: Parts, engineSignal: AbortSignal): Workspaces & WorkspaceUpkeep {
  const { ledger, git, commands, environments } = parts;
  const records = new Records(ledger, git, environments);
  const builder = new Builder({ ...parts, records });
  const removal = new Removal(records, commands, engineSignal);
  const lanes = new Lanes();
  /** One change to a workspace at a time. */
  const inTurn = <Result>(id: string, job: (at: GitAt) => Promise<Result>) =>
    lanes.run(id, async () => job(await records.gitFor(id)));

  /** For building that a caller may cancel. */
  const onRequest = (id: string, signal: AbortSignal, job: (at: GitAt) => Promise<void>) =>
    inTurn(id, (at) =>
      job(at).catch(async (error: unknown) => {
        if (wasCancelled(signal)) await builder.abandonSetup(id);
        throw error;
      }),
    );

  async function attach(id: string): Promise<string[]> {
    const at = await records.gitFor(id);
    const task = ledger.task(id);
    const rows = await Promise.all(task.workspace.repos.map((repo) => requireReusable(at(repo.path), task, repo)));
    return rows.map(({ worktree }) => worktree);
  }

  async function prepare(id: string, at: GitAt, signal: AbortSignal): Promise<string | undefined> {
    for (const repo of ledger.task(id).workspace.repos) {
      const task = ledger.task(id);
      const row = rowOf(task.workspace, repo);
      if (!row && task.spec.isolation === 'none') await records.place(id, await rowInPlace(id, repo, at));
      else if (!row || row.status === 'preparing' || row.status === 'failed') await builder.build(id, repo, at, signal);
      else {
        const ready = await requireReusable(at(repo.path), task, repo);
        await clearStaleLocks(id, ready, at);
        if (!records.isLive(id)) await records.place(id, ready);
      }
    }
    if (ledger.task(id).review.tree === undefined) await recordStart(id, at);
    return briefing(ledger.task(id));
  }

  /** A worktree in which nothing has run is its commit, so the start of a task need not wait for a snapshot. */
  async function recordStart(id: string, at: GitAt): Promise<void> {
    const taskRepos = taskReposOf(ledger.task(id).workspace);
    if (taskRepos.some(({ repo, row }) => row.kind === 'adopted' || repo.settings.setup !== undefined)) {
      await takeCheckpoint(records, id, 'Start');
      return;
    }
    const tree = fingerprintOf(await Promise.all(taskRepos.map(({ repo, row }) => at(repo.path).treeOf(row.start))));
    // The next change saves this too, and a crash before that only works it out again.
    ledger.background(records.amend(id, { review: { tree, work: tree } }));
  }

  async function commit(id: string, message: string, at: GitAt, signal: AbortSignal): Promise<string> {
    const task = ledger.task(id);
    const label = message.split('\n', 1)[0] ?? '';
    try {
      for (const { repo, row } of taskReposOf(task.workspace)) {
        if (row.kind === 'inPlace') continue;
        await clearStaleLocks(id, row, at);
        const found = await confirmRow(at(repo.path), task, repo);
        if ('problem' in found && found.problem === 'disagrees') await returnToBranch(id, row, at);
        const { worktree } = 'row' in found ? found.row : await requireReusable(at(repo.path), task, repo);
        await at(worktree, signal).commitAll(plainText(message), HOOK_LIMIT_MS, exclusionsOf(task, row));
      }
    } catch (error) {
      await takeCheckpoint(records, id, label).catch(() => undefined);
      throw error;
    }
    return takeCheckpoint(records, id, label);
  }

  /** A command or an agent that was killed inside git leaves locks that would stop every later commit. */
  async function clearStaleLocks(id: string, { kind, worktree, branch }: InventoryRow, at: GitAt): Promise<void> {
    if (kind !== 'made' || worktree === undefined) return;
    for (const lock of await at(worktree).clearStaleLocks(branch))
      ledger.note(id, { kind: 'decision', text: `Deleted ${lock}, which a git that was killed had left behind.` });
  }

  /** Agents like to make a branch of their own. While that only adds to the task's, the task's can follow it. */
  async function returnToBranch(id: string, row: InventoryRow, at: GitAt): Promise<void> {
    const { kind, branch, repo } = row;
    const listed = kind === 'made' ? await listedWorktree(at(repo), row) : undefined;
    if (branch === undefined || listed?.commit === undefined || listed.missing || listed.branch === branch) return;
    if (!(await canMoveUp(at(repo), branch, listed.commit))) return;
    await at(listed.path).attachHead(branch);
    const text = `Its worktree had gone on to ${listed.branch ?? 'a detached HEAD'}, so ${branch} was moved up to it.`;
    ledger.note(id, { kind: 'decision', text });
  }

  async function restore(id: string, at: GitAt, signal: AbortSignal): Promise<void> {
    for (const { repo, row } of taskReposOf(ledger.task(id).workspace)) {
      if (row.status === 'ready') continue;
      // What has landed is no longer its own work. Only what was left over is.
      const again = row.landed && row.saved ? { ...row, start: row.saved.head, updates: [], landed: undefined } : row;
      const theirs = row.kind === 'made' ? undefined : await listedWorktree(at(repo.path), row);
      if (theirs && !theirs.missing) {
        await records.place(id, { ...again, status: 'ready', branch: theirs.branch });
      } else {
        await records.place(id, again);
        await builder.build(id, repo, at, signal);
      }
    }
    await takeCheckpoint(records, id, 'Restored');
  }

  async function restoreCheckpoint(id: string, number: number, at: GitAt): Promise<void> {
    const { title, isolation } = ledger.task(id).spec;
    if (isolation === 'none')
      throw new DroverError('in_place', `"${title}" ran in your own folder, where Drover never changes files.`);
    await attach(id);
    await takeCheckpoint(records, id, `Before going back to checkpoint ${number}`);
    await restoreFiles(at, ledger.task(id), number);
    await takeCheckpoint(records, id, `Back at checkpoint ${number}`);
  }

  return {
    locate: (folder, environment) => git.at(folder, environment).locate(),
    resolve: (request) => resolveWorkspace(git, records, request),
    prepare: (id, signal) => inTurn(id, (at) => prepare(id, at, signal)),
    attach,
    checkpoint: (id, label) => lanes.run(id, () => takeCheckpoint(records, id, label)),
    checkpointUpdate: (id, label) => lanes.run(id, () => takeCheckpoint(records, id, label, true)),
    commit: (id, message, signal) => inTurn(id, (at) => commit(id, message, at, signal)),
    restoreCheckpoint: (id, number) => inTurn(id, (at) => restoreCheckpoint(id, number, at)),
    release: (id) => lanes.run(id, () => removal.release(id)),
    restore: (id, signal) => onRequest(id, signal, (at) => restore(id, at, signal)),
    repair: (id, signal) =>
      onRequest(id, signal, async (at) => {
        for (const repo of ledger.task(id).workspace.repos)
          await repairRepo({ records, builder }, ledger.task(id), repo, at, signal);
      }),
  };
}

/** The user's own uncommitted edits are part of the start, so that the task's diff does not show them. */
async function rowInPlace(id: string, { path }: Repo, at: GitAt): Promise<InventoryRow> {
  const git = at(path);
  const [{ branch }, { commit }] = await Promise.all([git.locate(), git.snapshot('Before the task')]);
  await git.setRef(recoveryRef(id, commit), commit);
  return { repo: path, branch, worktree: path, status: 'ready', kind: 'inPlace', start: commit };
}

/** Conflicts that the task starts with. One that landing finds comes with a message of its own. */
function briefing({ review, workspace }: Task): string | undefined {
  if (review.lastLanding || review.tree !== review.work || (review.diff?.files ?? 0) > 0) return undefined;
  const files = taskReposOf(workspace).flatMap(({ repo, row }) =>
    (review.conflicted?.[repo.path] ?? []).map((path) => join(row.worktree ?? '', path)),
  );
  if (files.length === 0) return undefined;
  return `This task starts from the work of several others, which conflicts. First resolve the conflict markers, keeping what each side meant, in: ${nameFiles(files, 50)}`;
}
