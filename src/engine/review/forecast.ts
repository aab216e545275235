import { posix } from 'node:path';
import { unlandedPredecessors } from '../../core/review/lineage';
import { overlapping, type Conflict } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import type { Checkout, Merge } from '../ports/git';
import { derivedId } from '../state/ids';
import type { MergeCache, Work } from './merge-cache';

/** A conflict lives in its task's row, and nobody reads a longer list. */
const MAX_FILES = 50;

/** The unlanded work that is headed for one branch of one repository. */
export interface BaseWork {
  readonly git: Checkout;
  readonly branch: string;
  readonly tip: string;
  readonly works: readonly Work[];
}

/** One trial merge: of a task with its base, or of two tasks. */
export interface Question {
  /** The same for as long as the answer is. */
  readonly key: string;
  readonly task: Task;
  readonly against: Task | { readonly branch: string };
  /** Gives the files that conflict. */
  ask(): Promise<readonly string[]>;
}

/** All that has to be tried to know what each task would conflict with, if it landed now or after any one other. */
export function questionsOf(
  cache: MergeCache,
  { git, branch, tip, works }: BaseWork,
  lookUp: (id: string) => Task | undefined,
): Question[] {
  const byTask = new Map(works.map((work) => [work.task.id, work]));
  const before = new Map(
    works.map((work) => [
      work,
      new Set(unlandedPredecessors(work.task, lookUp).flatMap(({ id }) => byTask.get(id) ?? [])),
    ]),
  );
  const earlier = (work: Work) => [...(before.get(work) ?? [])];
  const lineage = new Map(works.map((work) => [work, derivedId([work, ...earlier(work)].flatMap(identityOf), 20)]));

  /** The base as these tasks will find it, once those that they follow have landed. */
  const baseFor = async (...some: Work[]) => {
    let target = tip;
    for (const work of new Set(some.flatMap(earlier))) target = (await cache.apply(git, work, target)).tree;
    return target;
  };
  const between = async (one: Work, other: Work) => {
    if (one.from === other.from) return cache.apply(git, one, other.to);
    const from = await baseFor(one, other);
    const [first, second] = await Promise.all([cache.apply(git, one, from), cache.apply(git, other, from)]);
    return cache.apply(git, { from, to: first.tree }, second.tree);
  };
  const question = (some: Work[], base: string, against: Question['against'], merge: () => Promise<Merge>) => ({
    key: derivedId([base, ...some.map((work) => lineage.get(work) ?? '')], 16),
    against,
    ask: async () => (await merge()).conflicts.slice(0, MAX_FILES),
  });

  // A conflict with the base is the one that stops a task, so those are found first.
  const withBase = works
    .filter((work) => work.from !== tip || earlier(work).length > 0)
    .map((work) => ({
      task: work.task,
      ...question([work], tip, { branch }, async () => cache.apply(git, work, await baseFor(work))),
    }));
  const touched = new Map(works.map((work) => [work, touchedPaths(work)]));
  const inPairs = works.flatMap((work, index) => {
    const meets = overlapping(touched.get(work) ?? []);
    return (
      works
        .slice(0, index)
        .filter((other) => !before.get(work)?.has(other) && !before.get(other)?.has(work))
        // Only one candidate is going to land.
        .filter((other) => !work.task.candidate?.of.includes(other.task.id))
        // Work on different paths cannot conflict, and most pairs are like that.
        .filter((other) => touched.get(other)?.some(meets))
        .map((other) => ({
          task: work.task,
          ...question([work, other], work.from === other.from ? '' : tip, other.task, () => between(work, other)),
        }))
    );
  });
  return [...withBase, ...inPairs];
}

export const tasksOf = ({ task, against }: Question): Task[] => ('id' in against ? [task, against] : [task]);

/** By task: the conflicts that the answers so far show. `pending` are the tasks with a question still open. */
export function findingsOf(
  questions: readonly Question[],
  answerTo: (question: Question) => readonly string[] | undefined,
) {
  const conflicts = new Map<string, Conflict[]>();
  const pending = new Set<string>();
  const record = ({ id }: Task, conflict: Conflict) =>
    conflicts.get(id)?.push(conflict) ?? conflicts.set(id, [conflict]);
  for (const question of questions) {
    const { task, against } = question;
    const files = answerTo(question);
    if (!files) for (const { id } of tasksOf(question)) pending.add(id);
    if (!files?.length) continue;
    if ('id' in against) {
      record(task, { task: against.id, title: against.spec.title, files });
      record(against, { task: task.id, title: task.spec.title, files });
    } else record(task, { title: against.branch, files });
  }
  return { conflicts, pending };
}

/** By its files, and not by their commit, so that committing them asks nothing again. */
const identityOf = ({ task, taskRepo, from, to }: Work): string[] => [taskRepo.repo.path, from, task.review.tree ?? to];

/** A folder that files were moved out of counts too, since a file that someone else adds to it conflicts. */
const touchedPaths = ({ paths, files }: Work): string[] => [
  ...paths,
  ...files.flatMap(({ path, oldPath = path }) =>
    posix.dirname(oldPath) === posix.dirname(path) ? [] : [posix.dirname(oldPath)],
  ),
];
