import { DroverError, evenIfDiskFull } from '../../base/errors';
import { nameFiles } from '../../base/text';
import { unlandedPredecessors } from '../../core/review/lineage';
import { isAsCheckLeftIt, pathsOf, type LandingRequest, type Review } from '../../core/review/review';
import { isLanding } from '../../core/task/lifecycle';
import type { Task } from '../../core/task/task';
import { recoveryRef } from '../../core/workspace/refs';
import { markersOf, runsElsewhereOf } from '../../core/workspace/workspace';
import type { WrapUp } from '../run/wrap-up';
import type { State } from '../state/state';
import type { Checkpoints } from '../workspace/checkpoints';
import { floorOf, type GitAt, type GitFor } from '../workspace/own-work';
import type { Workspaces } from '../workspace/workspaces';
import { assertNestedPublished } from './nested-work';
import { shortIds } from './remote-base';
import { conflictIn, type Setback } from './setback';
import { targetOf, type Target } from './targets';

const MAX_SUBJECTS_NOTED = 50;

export interface LandingTaskParts extends Pick<State, 'tasks' | 'ledger'> {
  readonly gitFor: GitFor;
  readonly checkpoints: Checkpoints;
  readonly workspaces: Workspaces;
  readonly wrapUp: WrapUp;
}

export interface Landed {
  readonly landed: true;
  /** What was known of its files when they were checked. Its worktree may have gained others since. */
  readonly reading?: Pick<Review, 'tree' | 'diff' | 'check'>;
  readonly pushFault?: DroverError;
}

/** A task in the merge queue, with what is done to it whether it lands by itself or with others. */
export class LandingTask {
  private constructor(
    private readonly parts: LandingTaskParts,
    readonly id: string,
    readonly at: GitAt,
    private readonly signal: AbortSignal,
  ) {}

  static async open(parts: LandingTaskParts, id: string, signal: AbortSignal): Promise<LandingTask> {
    return new LandingTask(parts, id, await parts.gitFor(id), signal);
  }

  get task(): Task {
    return this.parts.tasks.get(this.id);
  }

  get request(): LandingRequest {
    const { status, review } = this.task;
    if (!isLanding(status) || !review.landing)
      throw new DroverError('withdrawn', 'it was taken out of the merge queue.');
    return review.landing;
  }

  async amend(change: Partial<LandingRequest>): Promise<void> {
    await this.parts.ledger.commit(this.id, { review: { landing: { ...this.request, ...change } } });
  }

  /** Tells whoever is watching what is happening. Nothing depends on its being saved. */
  say(step: string): void {
    this.amend({ step }).catch(() => undefined);
  }

  /** Gets every worktree to a commit that holds all that the user has seen. `ahead` are the tasks that land with it, first. */
  async commitWorktrees(ahead: readonly string[] = []): Promise<Setback | undefined> {
    const { tasks, ledger, workspaces } = this.parts;
    const [predecessor] = unlandedPredecessors(this.task, tasks.find).filter(({ id }) => !ahead.includes(id));
    if (predecessor)
      throw new DroverError('unlanded_predecessors', `it builds on "${predecessor.spec.title}", which has not landed.`);
    await workspaces.prepare(this.id, this.signal);
    const { committed, auto, allowMarkers } = this.request;
    if (committed) await workspaces.checkpointUpdate(this.id, 'Landing, taken up again');
    else await workspaces.saveEdits(this.id);

    const conflicted: Record<string, readonly string[]> = {};
    for (const { repo, row, folder } of await this.parts.checkpoints.reposOnDisk(this.task)) {
      const left = allowMarkers ? [] : (this.task.review.conflicted?.[repo.path] ?? []);
      const marked = left.filter((path) => row.markers?.includes(path));
      // After the commit, only this request's own merge can have left files unmerged, and nobody has been told of them.
      conflicted[repo.path] = committed && marked.length === 0 ? await this.at(folder).unmergedFiles() : marked;
    }
    const conflict = conflictIn(this.task, conflicted);
    if (conflict) return conflict;

    this.assertNoMarkers();
    if (committed) return this.assertUntouched();
    if (auto && this.task.spec.check && !isAsCheckLeftIt(this.task.review))
      throw new DroverError(
        'changed_while_landing',
        'its files have changed since its check. Review that, then land it.',
      );

    // If an earlier landing moved only some of its bases, the task may have changed those repositories again since.
    const rows = Object.fromEntries(this.task.workspace.repos.map(({ path }) => [path, { landed: undefined }]));
    if (this.task.workspace.inventory.some(({ landed }) => landed)) await ledger.commit(this.id, { rows });
    if (auto) await this.#setAsideUncommitted();
    await workspaces.commit(this.id, this.request.message, this.signal, { withBulky: !auto });
    if (!this.task.review.diff?.files)
      throw new DroverError('nothing_to_land', 'it has changed nothing. Mark it done instead.');
    const flagged = runsElsewhereOf(this.task.workspace);
    if (auto && flagged.length > 0)
      throw new DroverError(
        'runs_elsewhere',
        `it changes ${nameFiles(flagged)}, which will run outside its sandbox. Review that, then land it.`,
      );
    await this.amend({ committed: true });
    return undefined;
  }

  /** Git is about to write the worktree's files, and a process in the sandbox could swap a link in under it. */
  async emptySandbox(): Promise<void> {
    if (this.task.spec.sandbox) await this.parts.wrapUp.endSessions(this.id, 'all');
  }

  assertNoMarkers(): void {
    const files = markersOf(this.task.workspace);
    if (files.length === 0 || this.request.allowMarkers) return;
    const advice = 'Resolve them, or if they are meant, land it with --allow-markers.';
    throw new DroverError('conflict_markers', `there are conflict markers in ${nameFiles(files)}. ${advice}`, {
      files,
    });
  }

  /** With nobody to look, only what the task committed lands, and not whatever its check left lying about. */
  async #setAsideUncommitted(): Promise<void> {
    for (const { row, folder } of await this.parts.checkpoints.reposOnDisk(this.task)) {
      if (!row.saved || row.saved.files === row.saved.head) continue;
      const ref = recoveryRef(this.id, row.saved.files);
      await this.at(folder).setRef(ref, row.saved.files);
      await this.emptySandbox();
      await this.at(folder).restoreFiles(row.saved.files, row.saved.head);
      const text = `Files written after its last commit do not land with it. They are saved as ${ref}.`;
      this.parts.ledger.note(this.id, { kind: 'decision', text });
    }
  }

  /** The check must test exactly what lands, and what was written since the user looked must not land. */
  async assertUntouched(): Promise<undefined> {
    await this.parts.workspaces.checkpointUpdate(this.id, 'Changed while it was landing');
    for (const { row, folder } of await this.parts.checkpoints.reposOnDisk(this.task)) {
      const files = row.saved ? pathsOf(await this.at(folder).changes(row.saved.head, row.saved.files)) : [];
      if (files.length === 0) continue;
      const message = `${nameFiles(files)} changed in its worktree while it was landing. Review that, then land again.`;
      throw new DroverError('changed_while_landing', message);
    }
    return undefined;
  }

  /** `stacked` has, by repository, the result of the tasks that land before it in the same move. */
  async targets(stacked: (repo: string) => string | undefined = () => undefined): Promise<Target[]> {
    const { push, strategy } = this.request;
    const onDisk = await this.parts.checkpoints.reposOnDisk(this.task);
    const finding = onDisk
      .filter(({ row }) => row.landed === undefined)
      .map((each) => targetOf(this.at(each.folder, this.signal), each, push, stacked(each.repo.path)));
    const targets = (await Promise.all(finding)).filter((target) => target !== undefined);
    for (const { git, row, head, onto, dropped } of targets) {
      const origin = await floorOf(git, row, head);
      const work = { head, origin, without: [onto, ...dropped], withHistory: strategy !== 'squash' };
      await assertNestedPublished(git, row.worktree ?? '', work);
    }
    return targets;
  }

  async noteDropped({ git, onto, dropped, branch }: Target): Promise<void> {
    for (const commit of dropped) {
      const subjects = await git.subjects(onto, commit, MAX_SUBJECTS_NOTED);
      const text = `It was built on ${shortIds([commit])}, which ${branch} is not to hold, so only its own work lands.`;
      this.parts.ledger.note(this.id, { kind: 'decision', text, detail: subjects.join('\n'), id: `dropped:${commit}` });
    }
  }

  /** The base has moved whether or not there is room to say so. */
  async markLanded(repo: string, landed: string): Promise<void> {
    await evenIfDiskFull(this.parts.ledger.commit(this.id, { rows: { [repo]: { landed } } }));
  }
}
