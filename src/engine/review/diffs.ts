import { basename } from 'node:path';
import { DroverError } from '../../base/errors';
import {
  checkStanding,
  sizeOf,
  wasReviewed,
  type Checkpoint,
  type DiffSpan,
  type RepoChanges,
  type TaskChanges,
} from '../../core/review/review';
import { caveatsOf, describedAs, isActive, takesEdits, type Task } from '../../core/task/task';
import { checkpointRefs } from '../../core/workspace/refs';
import { markersOf, taskReposOf, type TaskRepo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import type { State } from '../state/state';
import { checkpointCommit, type Checkpoints } from '../workspace/checkpoints';
import { exclusionsOf, originOf, type GitAt, type GitFor } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';

type Ends = Omit<RepoChanges, 'files'>;

interface Parts extends Pick<State, 'tasks'> {
  readonly gitFor: GitFor;
  readonly checkpoints: Checkpoints;
  readonly workspaces: Workspaces;
}

/** What a task has changed, between any two of its moments. */
export class Diffs {
  constructor(private readonly parts: Parts) {}

  async changes(id: string, span: DiffSpan): Promise<TaskChanges> {
    if (span.to === 'now') await this.catchUp(id);
    const at = await this.parts.gitFor(id);
    const repos = await Promise.all(
      (await this.ends(id, span, at)).map(async (ends) => ({
        ...ends,
        files: await at(ends.repo).changes(ends.from, ends.to),
      })),
    );
    const task = this.parts.tasks.get(id);
    const { spec, summary, assumptions, review, workspace } = task;
    const standing = checkStanding(review);
    const { check } = review;
    return {
      task: id,
      title: spec.title,
      summary,
      description: describedAs(task),
      assumptions,
      caveats: caveatsOf(task) ?? [],
      markers: markersOf(workspace),
      check: standing &&
        check && { standing, command: spec.check?.command ?? '', output: check.output, session: check.session },
      stale: review.stale ?? false,
      reviewed: wasReviewed(review),
      size: sizeOf(repos.flatMap(({ files }) => files)),
      repos,
    };
  }

  async patch(id: string, span: DiffSpan): Promise<string> {
    if (span.to === 'now') await this.catchUp(id);
    const at = await this.parts.gitFor(id);
    const all = await this.ends(id, span, at);
    const patches = all.map(({ repo, from, to }) =>
      at(repo).patch(from, to, all.length > 1 ? basename(repo) : undefined),
    );
    return (await Promise.all(patches)).join('');
  }

  async checkpoints(id: string): Promise<Checkpoint[]> {
    const [first] = this.parts.tasks.get(id).workspace.repos;
    const refs = first ? await (await this.parts.gitFor(id))(first.path).refs(checkpointRefs(id)) : [];
    return refs
      .map(({ name, subject, atMs }) => ({ number: Number(name), label: subject, atMs }))
      .filter(({ number }) => Number.isInteger(number))
      .sort((one, other) => one.number - other.number);
  }

  /** Saves what the user has edited since the task stopped, as a checkpoint that a review can refer to. */
  async catchUp(id: string): Promise<void> {
    if (takesEdits(this.parts.tasks.get(id))) await this.parts.workspaces.saveEdits(id);
  }

  /** The two revisions of each repository's diff, as of the latest reading. */
  async ends(id: string, span: DiffSpan, at: GitAt): Promise<Ends[]> {
    const task = this.parts.tasks.get(id);
    if (span.against !== undefined) return this.#against(task, this.parts.tasks.get(span.against), span, at);
    const since = span.from === 'review' ? task.review.reviewed : span.from;
    if (since === undefined)
      throw new DroverError('not_reviewed', `No changes have been requested of "${task.spec.title}" yet.`);

    return Promise.all(
      taskReposOf(task.workspace).map(async (taskRepo) => {
        const git = at(taskRepo.repo.path);
        const end =
          span.to === 'now'
            ? await this.#present(at, task, taskRepo)
            : { to: await checkpointCommit(git, task, span.to) };
        const origin = await originOf(git, taskRepo, end.to);
        const from =
          since === 'base' ? origin : await rebased(git, taskRepo, await checkpointCommit(git, task, since), origin);
        return { repo: taskRepo.repo.path, branch: taskRepo.row.branch, from, ...end };
      }),
    );
  }

  async #against(task: Task, other: Task, { to }: DiffSpan, at: GitAt): Promise<Ends[]> {
    await this.catchUp(other.id);
    const theirs = await this.ends(other.id, { from: 'base', to: 'now' }, await this.parts.gitFor(other.id));
    const shared = (await this.ends(task.id, { from: 'base', to }, at)).flatMap((own) => {
      const from = theirs.find(({ repo }) => repo === own.repo)?.to;
      return from === undefined ? [] : { ...own, from };
    });
    if (shared.length > 0) return shared;
    throw new DroverError('repo_unknown', `${task.id} and ${other.id} have not both begun work in one repository.`);
  }

  async #present(at: GitAt, task: Task, { row }: TaskRepo): Promise<Pick<Ends, 'to' | 'worktree'>> {
    const worktree = (await this.parts.checkpoints.reposOnDisk(task)).find((taskRepo) => taskRepo.row === row)?.folder;
    const saved = row.saved?.files ?? row.start;
    if (worktree === undefined) return { to: saved };
    if (isActive(task)) return { to: (await at(worktree).snapshot('Now', exclusionsOf(task, row))).commit, worktree };
    return row.kind === 'inPlace' ? { to: saved } : { to: saved, worktree };
  }
}

/** A checkpoint with what the base has brought since, so that a diff from it shows the task's changes alone. */
async function rebased(git: Checkout, taskRepo: TaskRepo, checkpoint: string, origin: string): Promise<string> {
  const then = await originOf(git, taskRepo, checkpoint);
  return then === origin ? checkpoint : (await git.merge(checkpoint, origin, then)).tree;
}
