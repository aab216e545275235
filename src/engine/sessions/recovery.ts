import { messageOf } from '../../base/errors';
import { isTaskCommand, type Session } from '../../core/session/session';
import { runningMs } from '../../core/task/progress';
import { isBusy } from '../../core/turn/decisions';
import type { State } from '../state/state';
import type { Commands } from './commands';
import type { LiveAgents } from './live-agents';
import type { Places } from './places';
import type { TaskSessions } from './task-sessions';

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'notifier' | 'background'> {
  readonly places: Places;
  readonly sessions: TaskSessions;
  readonly commands: Commands;
  readonly live: LiveAgents;
}

/** Takes up the sessions that the last engine left, and records what they did meanwhile. No executor is waited for. */
export async function recoverSessions(parts: Parts): Promise<void> {
  const { tasks, notifier, background, places, sessions } = parts;
  const elsewhere = new Set(sessions.live().flatMap(({ task }) => (tasks.get(task).placement ? task : [])));
  for (const id of elsewhere) {
    places.catchingUp.add(id);
    const caughtUp = recover(parts, (task) => task === id).finally(() => {
      places.catchingUp.delete(id);
      notifier.changed(id);
    });
    background.run(background.beforeClosing(places.unlessOutOfReach(id, caughtUp)));
  }
  await recover(parts, (task) => !elsewhere.has(task));
}

async function recover(parts: Parts, isMeant: (task: string) => boolean): Promise<void> {
  const { clock, tasks, ledger, background, sessions, live } = parts;
  const running = tasks.active().filter(({ id, progress }) => isMeant(id) && progress?.clock.sinceMs !== undefined);
  const lastSeen = running.map(({ id }) => ({ id, atMs: lastSeenAtMs(sessions.of(id)) }));
  await Promise.all(sessions.live().flatMap((row) => (isMeant(row.task) ? reattach(parts, row) : [])));

  // Hours with the machine off, or with a finished turn that nobody picked up, are not running time.
  for (const { id, atMs } of lastSeen) {
    const task = tasks.get(id);
    if (task.progress?.clock.sinceMs === undefined || isBusy(live.of(task)?.reading)) continue;
    // A lost command is only noticed now, and may have gone at any time.
    const commands = sessions.of(id).filter((row) => isTaskCommand(row) && row.exit?.cause !== 'lost');
    const untilMs = Math.max(atMs, ...commands.map(({ endedAtMs = clock.now() }) => endedAtMs));
    const corrected = { spentMs: runningMs(task.progress, untilMs), sinceMs: clock.now() };
    background.run(ledger.commit(id, { task: { progress: { ...task.progress, clock: corrected } } }));
  }
}

/** The last time that any of a task's sessions is known to have done something. */
const lastSeenAtMs = (sessions: readonly Session[]): number =>
  Math.max(0, ...sessions.map(({ seenAtMs = 0, activitySinceMs }) => Math.max(seenAtMs, activitySinceMs)));

async function reattach({ ledger, background, places, sessions, commands, live }: Parts, row: Session): Promise<void> {
  const place = await places.of(row.task);
  try {
    if (!(await place.sessions.wasStarted(row.id))) await sessions.recordExit(row.id, { cause: 'lost' });
    else if (row.kind === 'agent') await live.follow(row, place);
    else if (isTaskCommand(row)) await commands.takeUp(row);
    else background.run(commands.exitOf(row));
  } catch (error) {
    if (error instanceof Error && error.name === 'AbortError') throw error;
    // An agent that cannot be followed must not go on unseen. Its task resumes it by id.
    ledger.note(row.task, { kind: 'warning', text: `Ended a session that could not be followed: ${messageOf(error)}` });
    background.run(sessions.recordExit(row.id, await sessions.end(row)));
  }
}
