// The webviews bundle this file, so it imports no schema.
import { count, formatDuration, formatUsd, oneLine } from '../../base/text';
import type { OpinionView, TaskView } from '../task/view';

export function findingsText({ serious, minor }: Pick<OpinionView, 'serious' | 'minor'>): string {
  if (serious > 0 && minor > 0) return `${serious} serious and ${count(minor, 'minor finding')}`;
  return serious > 0 ? count(serious, 'serious finding') : minor > 0 ? count(minor, 'minor finding') : 'no findings';
}

/** How its review stands, in a few words. */
export function opinionWords({ opinion }: Pick<TaskView, 'opinion'>): string | undefined {
  if (!opinion) return undefined;
  if (opinion.serious > 0) return findingsText(opinion) + (opinion.standing === 'none' ? ', not reviewed since' : '');
  if (opinion.standing === 'none') return 'not reviewed';
  return opinion.standing === 'stale' ? 'changed since its review' : `reviewed: ${findingsText(opinion)}`;
}

/** What a second opinion, or the lack of one, says against a task in review. */
export function doubtsOf({ state, opinion, weakened, landed }: TaskView): string[] {
  const { agent = '', standing, why, serious = 0 } = (state === 'review' && opinion) || {};
  return [
    serious > 0 && `Its reviewer, ${agent}, has ${count(serious, 'serious finding')}.`,
    standing === 'none' && `It is not reviewed${why ? `: ${oneLine(why, 400).replace(/\.$/, '')}` : ''}.`,
    standing === 'stale' && `It has changed since ${agent} reviewed it.`,
    weakened && !landed && `A passing check means less here, since it ${weakened.join('; ')}.`,
  ].filter((text) => typeof text === 'string');
}

/** A candidate in a comparison. Its `summary` and `description` are whole. */
export interface Compared extends TaskView {
  /** From 1, the best. */
  readonly rank: number;
  /** What put it there, as a sentence. */
  readonly because: string;
  readonly workedMs: number;
}

/** Tells a candidate from the others, which have the same title. */
export const candidateName = ({ id, candidate, agent, model }: TaskView): string =>
  `Candidate ${(candidate?.of.indexOf(id) ?? 0) + 1}: ${oneLine([agent, model].filter(Boolean).join(' '), 60)}`;

/** How the candidates for one prompt stand together. */
export function candidatesWords(candidates: readonly TaskView[]): string {
  const inState = (...states: TaskView['state'][]) => candidates.filter(({ state }) => states.includes(state)).length;
  const counts = [
    [inState('waiting'), 'waiting for you'],
    [inState('running'), 'running'],
    [inState('queued'), 'queued'],
    [inState('review'), 'to pick from'],
    [inState('failed'), 'failed'],
  ] as const;
  const all = count(candidates[0]?.candidate?.of.length ?? 0, 'candidate');
  return [all, ...counts.flatMap(([amount, words]) => (amount > 0 ? `${amount} ${words}` : []))].join(', ');
}

/** The rows of a comparison: for each thing that was measured, what to show of a candidate. */
export const comparedFacts: Readonly<Record<string, (task: Compared) => string | undefined>> = {
  State: ({ state, reason, candidate, shelf }) =>
    [
      candidate?.choice === 'picked' && 'picked',
      shelf === 'removed' ? 'discarded' : state,
      state === 'failed' && reason,
    ]
      .filter(Boolean)
      .join(', '),
  Check: ({ check, weakened }) =>
    [check === 'stale' ? 'changed since' : check, weakened && 'weakens its tests'].filter(Boolean).join(', ') ||
    undefined,
  Findings: (task) => opinionWords(task)?.replace('reviewed: ', ''),
  Size: ({ diff }) => diff && `${count(diff.files, 'file')} +${diff.added} -${diff.removed}`,
  Time: ({ workedMs }) => (workedMs > 0 ? formatDuration(workedMs) : undefined),
  Cost: ({ usage: { costUsd, inputTokens, outputTokens } }) =>
    costUsd ? formatUsd(costUsd) : inputTokens > 0 ? count(inputTokens + outputTokens, 'token') : undefined,
};

/** Tasks as a list shows them: candidates that await a choice go together, where the first of them is. */
export function gathered(tasks: readonly TaskView[]): TaskView[][] {
  const rows = new Map<string, TaskView[]>();
  for (const task of tasks) {
    const key = (task.candidate?.choice === 'open' && task.candidate.of.join()) || task.id;
    if (!rows.get(key)?.push(task)) rows.set(key, [task]);
  }
  const place = ({ id, candidate }: TaskView) => candidate?.of.indexOf(id) ?? 0;
  return [...rows.values()].map((row) => row.sort((one, other) => place(one) - place(other)));
}

/** By the id of each task in the list: those in the list that its agent queued, in the order that it did. */
export function subtasksAmong(
  tasks: readonly TaskView[],
  sitsUnder: (task: TaskView, parent: TaskView) => boolean = () => true,
) {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const under = new Map<string, TaskView[]>();
  for (const parent of tasks) {
    const own = parent.subtasks?.flatMap((id) => byId.get(id) ?? []).filter((task) => sitsUnder(task, parent));
    if (own?.length) under.set(parent.id, own);
  }
  const placed = new Set([...under.values()].flat());
  return { under, others: tasks.filter((task) => !placed.has(task)) };
}
