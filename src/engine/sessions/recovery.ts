import { messageOf } from '../../base/errors';
import type { Session } from '../../core/session/session';
import { runningMs } from '../../core/task/progress';
import { isBusy } from '../../core/turn/decisions';
import type { Sessions } from '../ports/sessions';
import type { Ledger } from '../state/ledger';
import type { Commands } from './commands';
import type { LiveAgents } from './live-agents';

interface Parts {
  readonly ledger: Ledger;
  readonly sessions: Sessions;
  readonly commands: Commands;
  readonly live: LiveAgents;
}

/** Takes up the sessions that the last engine left, and records what they did meanwhile. */
export async function recover(parts: Parts): Promise<void> {
  const { ledger, live } = parts;
  const clocked = ledger.active().filter(({ progress }) => progress?.clock.sinceMs !== undefined);
  const lastSeen = clocked.map(({ id }) => ({ id, atMs: lastSeenAtMs(ledger.store.sessions({ task: id })) }));
  await Promise.all(ledger.store.sessions('live').map((row) => reattach(parts, row)));

  // Hours with the machine off, or with a finished turn that nobody picked up, are not running time.
  for (const { id, atMs } of lastSeen) {
    const task = ledger.task(id);
    if (!task.progress || isBusy(live.of(task)?.reading)) continue;
    const commandTimes = ledger.store.sessions({ task: id }).filter(isTaskCommand).map(ranUntilMs);
    const clock = { spentMs: runningMs(task.progress, Math.max(atMs, ...commandTimes)), sinceMs: Date.now() };
    ledger.background(ledger.commit(id, { task: { progress: { ...task.progress, clock } } }));
  }
}

/** The last time that any of a task's sessions is known to have done something. */
const lastSeenAtMs = (sessions: readonly Session[]): number =>
  Math.max(0, ...sessions.map(({ seenAtMs = 0, activitySinceMs }) => Math.max(seenAtMs, activitySinceMs)));

const isTaskCommand = ({ kind, owner }: Session): boolean => kind !== 'agent' && owner === 'task';

/** A lost command is only noticed now, and may have gone at any time. */
const ranUntilMs = ({ exit, endedAtMs = Date.now() }: Session): number => (exit?.cause === 'lost' ? 0 : endedAtMs);

async function reattach({ ledger, sessions, commands, live }: Parts, row: Session): Promise<void> {
  try {
    if (!(await sessions.wasStarted(row.id))) await commands.recordExit(row.id, { cause: 'lost' });
    else if (row.kind === 'agent') await live.follow(row);
    else if (isTaskCommand(row)) await commands.takeUp(row.id);
    else ledger.background(commands.exitOf(row.id));
  } catch (error) {
    // An agent that cannot be followed must not go on unseen. Its task resumes it by id.
    ledger.note(row.task, { kind: 'warning', text: `Ended a session that could not be followed: ${messageOf(error)}` });
    ledger.background(commands.recordExit(row.id, await sessions.end(row.id)));
  }
}
