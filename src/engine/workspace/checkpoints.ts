import { DroverError } from '../../base/errors';
import { oneLine } from '../../base/text';
import { sizeOf } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import { checkpointRefs } from '../../core/workspace/refs';
import { folderOf, taskReposOf, type TaskRepo } from '../../core/workspace/workspace';
import type { Files } from '../ports/executor';
import type { Checkout } from '../ports/git';
import type { TaskSessions } from '../sessions/task-sessions';
import type { State } from '../state/state';
import { exclusionsOf, fingerprintOf, originOf, savedWork, type GitAt, type GitFor } from './own-work';

type RepoOnDisk = TaskRepo & { readonly folder: string };

interface Parts extends Pick<State, 'tasks' | 'ledger'> {
  readonly localFiles: Files;
  readonly gitFor: GitFor;
  readonly sessions: TaskSessions;
}

/** Numbered copies of a task's files, as commits under private refs. */
export class Checkpoints {
  constructor(
    private readonly parts: Parts,
    private readonly signal: AbortSignal,
  ) {}

  /** The task's repositories whose folders are there. */
  async reposOnDisk(task: Task): Promise<RepoOnDisk[]> {
    const expected = reposWithFolders(task);
    const there = await Promise.all(expected.map(({ folder }) => this.parts.localFiles.exists(folder)));
    return expected.filter((_, index) => there[index]);
  }

  /** Brings in what the task's processes have written, if they run elsewhere. */
  async pull(id: string): Promise<void> {
    const { tasks, sessions } = this.parts;
    if (reposWithFolders(tasks.get(id)).length > 0) await (await sessions.placeOf(id)).pull(this.signal);
  }

  /**
   * Saves every worktree under the next number, unless nothing has changed. `update` says that the change came from the
   * base. Returns the fingerprint.
   */
  async take(id: string, label: string, update = false): Promise<string> {
    const { tasks, ledger, gitFor } = this.parts;
    await this.pull(id);
    const at = await gitFor(id);
    const task = tasks.get(id);
    const repos = await this.reposOnDisk(task);
    this.#warnOfMissing(task, repos);
    if (repos.length === 0) return task.review.tree ?? '';

    const scanned = await Promise.all(
      repos.map(async (repo) => ({ ...repo, scan: await at(repo.folder).scan(exclusionsOf(task, repo.row)) })),
    );
    const tree = fingerprintOf(scanned.map(({ scan }) => scan.tree));
    const changed = tree !== task.review.tree;
    const moved = scanned.some(({ row, scan }) => scan.head !== (row.saved?.head ?? row.start));
    const { checkpoints = 0 } = task.review;
    if (!changed && !moved && checkpoints > 0) return tree;

    // Committing what the latest checkpoint holds makes no new one.
    const number = changed || checkpoints === 0 ? checkpoints + 1 : undefined;
    const taken = await Promise.all(
      scanned.map(async ({ repo, row, scan }) => {
        const git = at(repo.path);
        const isCommitted = number === undefined && !scan.dirty;
        const commit = isCommitted ? scan.head : await git.join(scan.tree, scan.parents, oneLine(label));
        const [origin] = await Promise.all([
          originOf(git, { repo, row }, commit),
          git.setRef(checkpointRefs(id) + String(number ?? 'latest'), commit),
        ]);
        return { repo: repo.path, saved: savedWork({ ...scan, commit }), files: await git.changes(origin, commit) };
      }),
    );
    await ledger.commit(id, {
      rows: Object.fromEntries(taken.map(({ repo, saved }) => [repo, { saved }])),
      review: {
        tree,
        diff: sizeOf(taken.flatMap(({ files }) => files)),
        checkpoints: number ?? checkpoints,
        ...(changed && !update && { work: tree }),
      },
    });
    return tree;
  }

  /** Changes only the files, so that going back is itself something to review, commit or undo. */
  async restoreFiles(at: GitAt, task: Task, number: number): Promise<void> {
    const restores = (await this.reposOnDisk(task)).map(async (repo) => {
      const git = at(repo.folder);
      const wanted = await checkpointCommit(git, task, number);
      const now = (await git.snapshot('Before restoring', exclusionsOf(task, repo.row))).commit;
      // A checkpoint from before the base was merged in must not take the base's changes out again.
      const [then, since] = await Promise.all([originOf(git, repo, wanted), originOf(git, repo, now)]);
      return { git, now, to: then === since ? wanted : (await git.merge(since, wanted, then)).tree };
    });
    for (const { git, now, to } of await Promise.all(restores)) await git.restoreFiles(now, to);
  }

  #warnOfMissing(task: Task, found: readonly RepoOnDisk[]): void {
    for (const { folder } of reposWithFolders(task)) {
      if (found.some((repo) => repo.folder === folder)) continue;
      const text = `No checkpoint was taken of ${folder}, because it is not there. Repair the workspace to build it again.`;
      const id = `missing:${folder}:${task.review.checkpoints ?? 0}`;
      this.parts.ledger.note(task.id, { kind: 'warning', text, id });
    }
  }
}

const reposWithFolders = ({ workspace }: Task): RepoOnDisk[] =>
  taskReposOf(workspace).flatMap((repo) => {
    const folder = folderOf(repo.row);
    return folder === undefined ? [] : [{ ...repo, folder }];
  });

export async function checkpointCommit(git: Checkout, task: Task, number: number): Promise<string> {
  const commit = await git.resolve(checkpointRefs(task.id) + String(number));
  if (commit === undefined)
    throw new DroverError('checkpoint_unknown', `"${task.spec.title}" has no checkpoint ${number}.`);
  return commit;
}
