import { messageOf } from '../core/errors';
import type { Session } from '../core/session';
import { isBusy } from '../core/turn-moves';
import type { LiveAgents } from './agents/live-agents';
import type { Commands } from './commands';
import type { Ledger } from './ledger';
import type { Sessions } from './ports/sessions';

interface Parts {
  readonly ledger: Ledger;
  readonly sessions: Sessions;
  readonly commands: Commands;
  readonly live: LiveAgents;
}

/** Takes up the sessions that the last engine left, and records what they did meanwhile. */
export async function recover(parts: Parts): Promise<void> {
  const { ledger, live } = parts;
  await Promise.all(ledger.store.sessions('live').map((row) => reattach(parts, row)));

  // Hours with the machine off, or with a finished turn that nobody picked up, are not running time.
  const idle = ledger
    .active()
    .filter((task) => task.progress?.clock.sinceMs !== undefined && !isBusy(live.of(task)?.reading));
  for (const { id, progress } of idle) {
    if (progress)
      ledger.background(
        ledger.commit(id, { task: { progress: { ...progress, clock: restarted(ledger, id, progress.clock) } } }),
      );
  }
}

/** Counts the time up to when a session of the task was last known to do something, and goes on from now. */
function restarted(ledger: Ledger, task: string, { spentMs, sinceMs = 0 }: { spentMs: number; sinceMs?: number }) {
  const started = ledger.store.sessions({ task }).map(({ startedAtMs }) => startedAtMs);
  return { spentMs: spentMs + Math.max(sinceMs, ...started) - sinceMs, sinceMs: Date.now() };
}

async function reattach({ ledger, sessions, commands, live }: Parts, row: Session): Promise<void> {
  try {
    if (!(await sessions.wasStarted(row.id))) await commands.recordExit(row.id, { cause: 'lost' });
    else if (row.kind === 'agent') await live.follow(row);
    else ledger.background(commands.exitOf(row.id));
  } catch (error) {
    // An agent that cannot be followed must not go on unseen. Its task resumes it by id.
    ledger.note(row.task, { kind: 'warning', text: `Ended a session that could not be followed: ${messageOf(error)}` });
    ledger.background(commands.recordExit(row.id, await sessions.end(row.id)));
  }
}
