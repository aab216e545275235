// Ranks candidates by what was measured. No model is asked.
import { count, formatDuration, formatUsd } from '../../base/text';
import { hasUnlandedWork } from '../review/lineage';
import { checkStanding, isAsCheckLeftIt } from '../review/review';
import { caveatsOf, isActive, type Task } from '../task/task';
import { markersOf, weakenedOf } from '../workspace/workspace';
import { reviewersHold } from './reviewer';

interface Measure {
  /** Lower is better. Nothing means that it is not known, which ranks last. */
  readonly of: (task: Task) => number | undefined;
  /** What puts a task ahead by this measure, and what puts one behind. */
  readonly ahead: (own: number, other?: number) => string;
  readonly behind: (own: number | undefined, other: number) => string;
}

const fault = (has: (task: Task) => boolean, ahead: string, behind: string): Measure => ({
  of: (task) => Number(has(task)),
  ahead: () => ahead,
  behind: () => behind,
});

function amount(of: Measure['of'], say: (value: number) => string, [less, more]: readonly [string, string]): Measure {
  const figures = (own?: number, other?: number) =>
    [own, other].map((value) => (value === undefined ? 'unknown' : say(value))).join(' against ');
  return {
    of,
    ahead: (own, other) => `${less} (${figures(own, other)})`,
    behind: (own, other) => (own === undefined ? 'its cost is not known' : `${more} (${figures(own, other)})`),
  };
}

/** A task that was discarded in review is ranked as it stood. */
const hasFinished = ({ status, workspace }: Task): boolean =>
  status.state === 'review' ||
  status.state === 'done' ||
  !!workspace.removedInReview ||
  (status.state === 'running' && status.phase === 'landing');

const linesOf = ({ review: { diff } }: Task): number => (diff?.added ?? 0) + (diff?.removed ?? 0);
const isUnreviewed = (task: Task): boolean => !task.review.opinion?.serious && reviewersHold(task) !== undefined;
const isIncomplete = (task: Task): boolean => !!caveatsOf(task) || markersOf(task.workspace).length > 0;

/** Each decides only between those that all before it leave equal. */
const MEASURES: readonly Measure[] = [
  fault(({ review }) => checkStanding(review) === 'failed', 'its check does not fail', 'its check fails'),
  fault((task) => !hasFinished(task), 'it has finished', 'it has not finished'),
  fault(({ review }) => !review.diff?.files, 'it has changes', 'it changed nothing'),
  fault(
    ({ spec, review }) => !!spec.check && !isAsCheckLeftIt(review),
    'its check passed',
    'its latest files are not checked',
  ),
  fault(({ workspace }) => weakenedOf(workspace).length > 0, 'it leaves its tests whole', 'it weakens its tests'),
  amount(({ review }) => review.opinion?.serious ?? 0, String, [
    'it has fewer serious findings',
    'it has more serious findings',
  ]),
  fault(isUnreviewed, 'it is reviewed', 'it is not reviewed'),
  fault(isIncomplete, 'nothing says that it is incomplete', 'it may be incomplete'),
  amount(({ review }) => review.opinion?.minor ?? 0, String, [
    'it has fewer minor findings',
    'it has more minor findings',
  ]),
  amount(linesOf, (lines) => count(lines, 'line'), ['its change is smaller', 'its change is larger']),
  // To the cent and the second, so that the reason never names two equal figures.
  amount(({ usage }) => usage.costUsd && Math.round(usage.costUsd * 100) / 100, formatUsd, [
    'it cost less',
    'it cost more',
  ]),
  amount((task) => Math.round(workedMs(task) / 1000) * 1000, formatDuration, ['it was quicker', 'it was slower']),
];

/** The running time of its latest attempt, up to when it last stopped. */
export const workedMs = ({ progress }: Task): number => (progress?.earlierMs ?? 0) + (progress?.clock.spentMs ?? 0);

const valueOf = (measure: Measure, task: Task): number => measure.of(task) ?? Number.MAX_SAFE_INTEGER;
const deciding = (one: Task, other: Task) => MEASURES.find((each) => valueOf(each, one) !== valueOf(each, other));
const numberOf = ({ id, candidate }: Task): number => (candidate?.of.indexOf(id) ?? 0) + 1;

/** The best first. The reason of the first is what puts it ahead of the second, and that of any other what puts it behind the one before. */
export function ranked(candidates: readonly Task[]): { task: Task; reason: string }[] {
  const sorted = candidates.toSorted((one, other) => {
    const measure = deciding(one, other);
    return measure ? valueOf(measure, one) - valueOf(measure, other) : 0;
  });
  return sorted.map((task, index) => {
    const other = sorted[index === 0 ? 1 : index - 1] ?? task;
    const [measure, name] = [deciding(task, other), `candidate ${numberOf(other)}`];
    if (!measure) return { task, reason: `Level with ${name} in all that was measured.` };
    const reason =
      index === 0
        ? `Ahead of ${name}: ${measure.ahead(valueOf(measure, task), measure.of(other))}.`
        : `Behind ${name}: ${measure.behind(measure.of(task), valueOf(measure, other))}.`;
    return { task, reason };
  });
}

/** The one that `land: auto` or `pr` picks once all have stopped: the best that passed, and has nothing against it. */
export function automaticPick(candidates: readonly Task[]): ReturnType<typeof ranked>[number] | undefined {
  if (candidates.some((each) => isActive(each) || each.status.state === 'draft')) return undefined;
  return ranked(candidates).find(({ task }) => {
    const { spec, status, shelf, review, workspace } = task;
    const isWanted = (spec.land.when === 'auto' || !!spec.pr) && review.noAutoLandFor !== review.work;
    const hasPassed = status.state === 'review' && !shelf && hasUnlandedWork(task) && isAsCheckLeftIt(review);
    return isWanted && hasPassed && !reviewersHold(task) && !isIncomplete(task) && weakenedOf(workspace).length === 0;
  });
}
