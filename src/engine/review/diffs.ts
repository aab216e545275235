import { basename } from 'node:path';
import { DroverError } from '../../base/errors';
import {
  checkStanding,
  sizeOf,
  type Checkpoint,
  type RepoChanges,
  type TaskChanges,
  type DiffSpan,
} from '../../core/review/review';
import { isActive, type Task } from '../../core/task/task';
import { taskReposOf, type TaskRepo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import { checkpointCommit, reposOnDisk } from '../workspace/checkpoints';
import type { Workspaces } from '../workspace/contract';
import type { GitAt, Records } from '../workspace/inventory';
import { exclusionsOf, originOf } from '../workspace/own-work';
import { checkpointRefs } from '../workspace/refs';

type Ends = Omit<RepoChanges, 'files'>;

/** What a task has changed, between any two of its moments. */
export class Diffs {
  constructor(
    private readonly records: Records,
    private readonly workspaces: Workspaces,
  ) {}

  async changes(id: string, span: DiffSpan): Promise<TaskChanges> {
    const at = await this.records.gitFor(id);
    const repos = await Promise.all(
      (await this.ends(id, span, at)).map(async (ends) => ({
        ...ends,
        files: await at(ends.repo).changes(ends.from, ends.to),
      })),
    );
    const { spec, summary, assumptions, review } = this.records.ledger.task(id);
    const standing = checkStanding(review);
    const { check } = review;
    return {
      task: id,
      title: spec.title,
      summary,
      assumptions,
      check: standing &&
        check && { standing, command: spec.check?.command ?? '', output: check.output, session: check.session },
      stale: review.stale ?? false,
      reviewed: review.reviewed !== undefined && !review.landed,
      size: sizeOf(repos.flatMap(({ files }) => files)),
      repos,
    };
  }

  async patch(id: string, span: DiffSpan): Promise<string> {
    const at = await this.records.gitFor(id);
    const all = await this.ends(id, span, at);
    const patches = all.map(({ repo, from, to }) =>
      at(repo).patch(from, to, all.length > 1 ? basename(repo) : undefined),
    );
    return (await Promise.all(patches)).join('');
  }

  async checkpoints(id: string): Promise<Checkpoint[]> {
    const [first] = this.records.ledger.task(id).workspace.repos;
    const refs = first ? await (await this.records.gitFor(id))(first.path).refs(checkpointRefs(id)) : [];
    return refs
      .map(({ name, subject, atMs }) => ({ number: Number(name), label: subject, atMs }))
      .filter(({ number }) => Number.isInteger(number))
      .sort((one, other) => one.number - other.number);
  }

  /** Takes in what the user has edited since the task stopped, so that its size, check and followers are judged on it. */
  async catchUp(id: string): Promise<void> {
    const task = this.records.ledger.task(id);
    // Once a task has left the user's own folder, what changes there is no longer its work.
    if (isActive(task) || task.status.state === 'done' || task.spec.isolation === 'none') return;
    await this.workspaces.checkpoint(id, 'Your edits');
  }

  async ends(id: string, span: DiffSpan, at: GitAt): Promise<Ends[]> {
    if (span.to === 'now') await this.catchUp(id);
    const task = this.records.ledger.task(id);
    const since = span.from === 'review' ? task.review.reviewed : span.from;
    if (since === undefined)
      throw new DroverError('not_reviewed', `No changes have been requested of "${task.spec.title}" yet.`);

    return Promise.all(
      taskReposOf(task.workspace).map(async (taskRepo) => {
        const git = at(taskRepo.repo.path);
        const end =
          span.to === 'now' ? await present(at, task, taskRepo) : { to: await checkpointCommit(git, task, span.to) };
        const origin = await originOf(git, taskRepo, end.to);
        const from =
          since === 'base' ? origin : await rebased(git, taskRepo, await checkpointCommit(git, task, since), origin);
        return { repo: taskRepo.repo.path, branch: taskRepo.row.branch, from, ...end };
      }),
    );
  }
}

async function present(at: GitAt, task: Task, { row }: TaskRepo): Promise<Pick<Ends, 'to' | 'worktree'>> {
  const worktree = reposOnDisk(task).find((taskRepo) => taskRepo.row === row)?.folder;
  const saved = row.saved?.files ?? row.start;
  if (worktree === undefined) return { to: saved };
  if (isActive(task)) return { to: (await at(worktree).snapshot('Now', exclusionsOf(task, row))).commit, worktree };
  return row.kind === 'inPlace' ? { to: saved } : { to: saved, worktree };
}

/** A checkpoint with what the base has brought since, so that a diff from it shows the task's changes alone. */
async function rebased(git: Checkout, taskRepo: TaskRepo, checkpoint: string, origin: string): Promise<string> {
  const then = await originOf(git, taskRepo, checkpoint);
  return then === origin ? checkpoint : (await git.merge(checkpoint, origin, then)).tree;
}
