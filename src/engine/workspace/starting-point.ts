import { DroverError } from '../../base/errors';
import { nameFiles } from '../../base/text';
import { chosen } from '../../core/question/answers';
import { unlandedPredecessors } from '../../core/review/lineage';
import { usesAgent } from '../../core/scheduling/occupancy';
import type { Task } from '../../core/task/task';
import { BRANCHES } from '../../core/workspace/refs';
import { taskReposOf, type Repo, type TaskRepo } from '../../core/workspace/workspace';
import type { Checkout } from '../ports/git';
import type { Questions } from '../questions/questions';
import type { State } from '../state/state';
import type { Tasks } from '../state/tasks';
import { droppedIn, inPlaceOf, localPast, pastsOfBase, remotePast } from './dropped';
import { baseTip } from './own-work';
import { withUpstreamStart } from './upstream';

const RESOLVE = 'Let the agent resolve it';
const AGAIN = 'Try again';
const FAIL = 'Fail the task';

interface StartingPoint {
  readonly start: string;
  /** The files in it that hold conflict markers. */
  readonly conflicts: readonly string[];
}

interface Parts extends Pick<State, 'tasks'> {
  readonly questions: Questions;
}

/** The base, or the merged work of the tasks that this one follows. A conflict between them becomes a question. */
export async function startingPoint(parts: Parts, git: Checkout, task: Task, repo: Repo): Promise<StartingPoint> {
  for (let round = 0; ; round++) {
    const point = await mergeAll(git, await headsToMerge(parts.tasks, git, task, repo));
    if (point.conflicts.length === 0) return point;

    const titles = task.after.flatMap((id) => parts.tasks.find(id)?.spec.title ?? []).map((title) => `"${title}"`);
    const text = `The work that this task follows (${titles.join(', ')}) conflicts in ${nameFiles(point.conflicts)}.`;
    const options = [
      ...(usesAgent(task) ? [{ label: RESOLVE, description: 'It starts with conflict markers in those files.' }] : []),
      { label: AGAIN, description: 'After you have landed those tasks, or changed one.' },
      { label: FAIL },
    ];
    const question = await parts.questions.ask(task.id, {
      key: `conflict:${repo.path}:${round}`,
      kind: 'question',
      text,
      parts: [{ text, options, multiple: false, freeText: false }],
    });
    if (chosen(question) === RESOLVE) return point;
    if (question.state === 'answered' && chosen(question) !== AGAIN) throw new DroverError('start_conflict', text);
  }
}

async function headsToMerge(tasks: Tasks, git: Checkout, task: Task, repo: Repo): Promise<string[]> {
  const followed = task.after.flatMap((id) => tasks.find(id) ?? []);
  const heads: string[] = [];
  let needsBase = false;

  for (const predecessor of followed) {
    const taskRepo = taskReposOf(predecessor.workspace).find((each) => each.repo.path === repo.path);
    if (!taskRepo || taskRepo.row.kind === 'inPlace') continue;
    const { landed, branch, saved, start } = taskRepo.row;
    const sameBase =
      taskRepo.repo.baseBranch === repo.baseBranch && (repo.baseBranch ?? taskRepo.repo.baseCommit === repo.baseCommit);
    needsBase ||= !sameBase;
    if (landed === undefined) {
      // A task that changed nothing passes on only the work that it followed itself, if that has not landed since.
      const passesOn = predecessor.review.diff?.files || unlandedPredecessors(predecessor, tasks.find).length > 0;
      const tip = branch === undefined ? undefined : await git.resolve(BRANCHES + branch);
      if (passesOn) heads.push(...(await withoutDropped(git, taskRepo, tip ?? saved?.head ?? start)));
      else needsBase = true;
    } else if (!followed.some((other) => !other.review.landed && other.after.includes(predecessor.id))) {
      needsBase = true;
      if (await isStillLanded(git, taskRepo, landed)) heads.push(landed);
    }
  }
  return needsBase || heads.length === 0 ? [repo.baseCommit, ...heads] : heads;
}

/** A predecessor's commit, and what takes out of it whatever has been dropped from its base since. */
async function withoutDropped(git: Checkout, { repo, row }: TaskRepo, head: string): Promise<string[]> {
  const local = await baseTip(git, { repo });
  if (repo.baseBranch === undefined || local === undefined || row.kind === 'adopted') return [head];
  const tip = await withUpstreamStart(git, repo, local);
  const pasts = [{ before: [repo.baseCommit] }, ...(await pastsOfBase(git, repo.baseBranch, [row]))];
  const dropped = await droppedIn(git, head, [tip], pasts);
  return dropped.length === 0 ? [head] : [head, await inPlaceOf(git, tip, dropped, repo.baseBranch)];
}

/** Work that was merged on the remote may not have reached the local base yet. Work that was dropped stays out. */
async function isStillLanded(git: Checkout, { repo, row }: TaskRepo, landed: string): Promise<boolean> {
  const tip = await baseTip(git, { repo });
  if (repo.baseBranch === undefined || tip === undefined || (await git.isAncestor(landed, tip))) return true;
  const { now: [theirs] = [] } = await remotePast(git, row.published?.base ?? (await git.upstream(repo.baseBranch)));
  if (theirs === undefined || !(await git.isAncestor(landed, theirs))) return false;
  return (await droppedIn(git, landed, [tip], [await localPast(git, repo.baseBranch)])).length === 0;
}

async function mergeAll(git: Checkout, [first = '', ...others]: readonly string[]): Promise<StartingPoint> {
  let start = first;
  const conflicts = new Set<string>();
  for (const head of others) {
    if (await git.isAncestor(head, start)) continue;
    if (await git.isAncestor(start, head)) {
      start = head;
      continue;
    }
    const merged = await git.merge(start, head);
    for (const path of merged.conflicts) conflicts.add(path);
    start = await git.join(merged.tree, [start, head], 'Merge the work that this task follows');
  }
  return { start, conflicts: [...conflicts] };
}
