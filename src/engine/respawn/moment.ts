import type { RespawnChange } from '../../core/respawn/machine';
import type { Moment } from '../../core/respawn/state';
import type { Reading } from '../../core/session/reading';
import { runningMs } from '../../core/task/progress';
import type { Task } from '../../core/task/task';
import type { Change } from '../state/change';
import type { RunParts } from '../state/run';

/** Longer than a pause for thought between keys, or between an interrupt and the correction that follows it. */
const USER_PAUSE_MS = 15_000;

export type MomentParts = Pick<RunParts, 'agents' | 'live' | 'settings'>;

/** When the user stops counting as typing. */
export const typingUntilMs = (reading: Reading | undefined): number =>
  reading?.userInputAtMs === undefined ? 0 : reading.userInputAtMs + USER_PAUSE_MS;

export function momentOf(task: Task, { agents, live, settings }: MomentParts): Moment {
  const { progress, usage } = task;
  const agent = live.of(task);
  return {
    runningMs: progress ? runningMs(progress, Date.now()) : 0,
    activity: agent && (agent.reading?.activity ?? 'starting'),
    userTyping: Date.now() < typingUntilMs(agent?.reading),
    contextPercent: live.readingOf(task)?.contextPercent,
    tokens: usage.inputTokens + usage.outputTokens,
    costUsd: usage.costUsd,
    tree: task.review.tree,
    // With `agent: auto`, none has been picked before the task starts.
    can: task.agent.name === 'auto' ? NOTHING : agents.get(task.agent.name, settings()).can,
  };
}

const NOTHING = { clear: false, init: false, compact: false };

/** The machine's outcome as one transaction. Its warning shows on the task for as long as it holds. */
export function changeFor({ respawn: before }: Task, { state, notes, events }: RespawnChange): Change {
  const warning = notes.find(({ kind }) => kind === 'warning')?.text;
  const lifted = before?.stall.warned && (!state.stall.warned || state.ending);
  return { task: { respawn: state, ...((warning ?? lifted) && { warning }) }, notes, events };
}
