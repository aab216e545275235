import type { RespawnChange } from '../../core/respawn/machine';
import type { Moment } from '../../core/respawn/state';
import type { Reading } from '../../core/session/reading';
import { runningMs } from '../../core/task/progress';
import type { Task } from '../../core/task/task';
import type { Agents } from '../ports/agents';
import type { LiveAgents } from '../sessions/live-agents';
import type { Change } from '../state/change';
import type { State } from '../state/state';

/** Longer than a pause for thought between keys, or between an interrupt and the correction that follows it. */
const USER_PAUSE_MS = 15_000;
const NOTHING = { clear: false, init: false, compact: false };

interface Parts extends Pick<State, 'clock' | 'settings'> {
  readonly agents: Agents;
  readonly live: LiveAgents;
}

/** When the user stops counting as typing. */
export const typingUntilMs = (reading: Reading | undefined): number =>
  reading?.userInputAtMs === undefined ? 0 : reading.userInputAtMs + USER_PAUSE_MS;

/** Gathers the facts that the respawn rules read. */
export class Moments {
  constructor(private readonly parts: Parts) {}

  of(task: Task): Moment {
    const { clock, agents, live, settings } = this.parts;
    const { progress, usage } = task;
    const agent = live.of(task);
    return {
      runningMs: progress ? runningMs(progress, clock.now()) : 0,
      activity: agent && (agent.reading?.activity ?? 'starting'),
      userTyping: clock.now() < typingUntilMs(agent?.reading),
      contextPercent: live.readingOf(task)?.contextPercent,
      tokens: usage.inputTokens + usage.outputTokens,
      costUsd: usage.costUsd,
      tree: task.review.tree,
      // With `agent: auto`, none has been picked before the task starts.
      can: task.agent.name === 'auto' ? NOTHING : agents.get(task.agent.name, settings()).can,
    };
  }
}

/** What the rules decided, as one transaction. Their warning shows on the task for as long as it is true. */
export function changeFor({ respawn: before }: Task, { state, notes, events }: RespawnChange): Change {
  const warning = notes.find(({ kind }) => kind === 'warning')?.text;
  const lifted = before?.stall.warned && (!state.stall.warned || state.ending);
  return { task: { respawn: state, ...((warning ?? lifted) && { warning }) }, notes, events };
}
