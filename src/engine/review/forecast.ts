import { posix } from 'node:path';
import { unlandedPredecessors } from '../../core/review/lineage';
import { overlap, type Conflict } from '../../core/review/review';
import type { Task } from '../../core/task/task';
import type { Checkout } from '../ports/git';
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

/** By task: what it would conflict with if it landed now, or after any one of the others. */
export async function forecast(
  cache: MergeCache,
  { git, branch, tip, works }: BaseWork,
  lookUp: (id: string) => Task | undefined,
): Promise<Map<string, Conflict[]>> {
  const found = new Map(works.map(({ task }) => [task.id, [] as Conflict[]]));
  const record = ({ task }: Work, against: Omit<Conflict, 'files'>, files: readonly string[]) => {
    if (files.length > 0) found.get(task.id)?.push({ ...against, files: files.slice(0, MAX_FILES) });
  };
  const before = new Map(
    works.map((work) => {
      const ids = unlandedPredecessors(work.task, lookUp).map(({ id }) => id);
      return [work, ids.flatMap((id) => works.filter(({ task }) => task.id === id))];
    }),
  );
  /** The base as these tasks will find it, once those that they follow have landed. */
  const baseFor = async (...some: Work[]) => {
    let target = tip;
    for (const work of new Set(some.flatMap((each) => before.get(each) ?? [])))
      target = (await cache.apply(git, work, target)).tree;
    return target;
  };
  const between = async (one: Work, other: Work) => {
    if (one.from === other.from) return (await cache.apply(git, one, other.to)).conflicts;
    const from = await baseFor(one, other);
    const [first, second] = await Promise.all([cache.apply(git, one, from), cache.apply(git, other, from)]);
    return (await cache.apply(git, { from, to: first.tree }, second.tree)).conflicts;
  };

  for (const [index, work] of works.entries()) {
    record(work, { title: branch }, (await cache.apply(git, work, await baseFor(work))).conflicts);
    for (const other of works.slice(0, index)) {
      if (before.get(work)?.includes(other) || before.get(other)?.includes(work)) continue;
      const pair = ['meet', work.from, work.to, other.from, other.to];
      if (!(await cache.remember(pair, () => Promise.resolve(sharePaths(work, other))))) continue;
      const files = await between(work, other);
      record(work, { task: other.task.id, title: other.task.spec.title }, files);
      record(other, { task: work.task.id, title: work.task.spec.title }, files);
    }
  }
  return found;
}

/** Work on different paths cannot conflict, and most pairs are like that. */
const sharePaths = (one: Work, other: Work): boolean => overlap(touchedPaths(one), touchedPaths(other)).length > 0;

/** A folder that files were moved out of counts too, since a file that someone else adds to it conflicts. */
const touchedPaths = ({ paths, files }: Work): string[] => [
  ...paths,
  ...files.flatMap(({ path, oldPath = path }) =>
    posix.dirname(oldPath) === posix.dirname(path) ? [] : [posix.dirname(oldPath)],
  ),
];
