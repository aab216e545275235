import { describePlace, leadsTo, WORKED_ELSEWHERE } from '../../core/review/elsewhere';
import { stepText } from '../../core/task/spec';
import { withCaveat, type Task } from '../../core/task/task';
import { taskReposOf } from '../../core/workspace/workspace';
import type { Run } from '../state/run';
import type { State } from '../state/state';
import type { Inventory } from '../workspace/inventory';
import type { GitFor } from '../workspace/own-work';

const TIMELINE_ENTRIES = 5000;
const CHANGED_MEANWHILE = 'It changed nothing in its own worktree. While it ran, it or someone else wrote';

interface Parts extends Pick<State, 'tasks' | 'taskFiles' | 'background'> {
  readonly gitFor: GitFor;
  readonly inventory: Inventory;
}

/** Notices work that a task did in another worktree, on another branch or in the user's checkout. */
export class WorkElsewhere {
  constructor(private readonly parts: Parts) {}

  /** What the task's own actions lead to is a caveat. The rest may be the user's, and is told only if it has no work. */
  async report(run: Run): Promise<void> {
    const { task, progress } = run;
    // Neither a sandbox nor an executor can write anywhere else on this machine.
    if (task.spec.sandbox ?? task.placement) return;
    if (progress.beganAtMs === undefined) return;
    // A fault in somebody else's worktree is no reason to fail the task.
    const found = (await this.#find(task, progress.beganAtMs).catch(this.parts.background.logFault)) ?? [];
    const actions = found.length > 0 ? await this.#actionsOf(task) : [];
    const others: string[] = [];
    for (const { work, checkout, isByTask } of found) {
      const place = describePlace(work, checkout);
      if (isByTask || leadsTo(actions, work, checkout))
        await flag(run, `${WORKED_ELSEWHERE} ${place}. That is not in its diff.`);
      else others.push(place);
    }
    const text = `${CHANGED_MEANWHILE} ${others.join('; ')}.`;
    if (text === task.warning && !task.review.diff?.files) return;
    if (others.length > 0 && !task.review.diff?.files && progress.conversations.length > 0)
      await run.commit({}, { task: { warning: text }, notes: [{ kind: 'warning', text, detail: text }] });
    else if (task.warning?.startsWith(CHANGED_MEANWHILE)) await run.commit({}, { task: { warning: undefined } });
  }

  async #find(task: Task, sinceMs: number) {
    const at = await this.parts.gitFor(task.id);
    const rows = [task, ...this.parts.inventory.tasks(), ...this.parts.tasks.scratch()].flatMap(({ id, workspace }) =>
      workspace.inventory.filter(({ kind }) => id === task.id || kind !== 'inPlace'),
    );
    const except = {
      folders: rows.flatMap(({ worktree }) => worktree ?? []),
      branches: rows.flatMap(({ branch }) => branch ?? []),
    };
    const searches = taskReposOf(task.workspace).map(async ({ repo, row }) => {
      const git = at(row.worktree ?? repo.path);
      const found = await git.recentWork(sinceMs, except);
      const own = found.length > 0 ? await git.commitsMadeOn('HEAD') : [];
      return found.map((work) => ({ work, checkout: repo.path, isByTask: own.includes(work.commit ?? '') }));
    });
    return (await Promise.all(searches)).flat();
  }

  async #actionsOf({ id, spec }: Task): Promise<string[]> {
    const timeline = await this.parts.taskFiles.readTimeline(id, TIMELINE_ENTRIES);
    return [
      ...spec.steps.filter(({ kind }) => kind === 'run').map(stepText),
      ...timeline.filter(({ kind }) => kind === 'tool').map(({ text, detail }) => detail ?? text),
    ];
  }
}

/** It is found again after each repair, and told once. */
async function flag(run: Run, text: string): Promise<void> {
  const task = withCaveat(run.task, text);
  if (task.caveats?.every((each) => run.task.caveats?.includes(each))) return;
  await run.commit({}, { task, notes: [{ kind: 'warning', text, detail: text }] });
}
