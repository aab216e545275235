// The webviews bundle this file, so it imports no schema.
import { count, oneLine } from '../../base/text';
import type { TaskView } from '../task/view';

export interface OpinionView {
  readonly agent: string;
  /** `stale`: the work has changed since. `none`: there is no verdict, and `why` may say why not. */
  readonly standing: 'reviewed' | 'stale' | 'none';
  readonly why?: string;
  readonly summary?: string;
  /** The findings that have been neither sent nor dismissed. */
  readonly serious: number;
  readonly minor: number;
}

export function findingsText({ serious, minor }: Pick<OpinionView, 'serious' | 'minor'>): string {
  if (serious > 0 && minor > 0) return `${serious} serious and ${count(minor, 'minor finding')}`;
  return serious > 0 ? count(serious, 'serious finding') : minor > 0 ? count(minor, 'minor finding') : 'no findings';
}

/** How its review stands, in a few words. */
export function opinionWords({ opinion }: Pick<TaskView, 'opinion'>): string | undefined {
  if (!opinion) return undefined;
  if (opinion.serious > 0) return findingsText(opinion);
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
