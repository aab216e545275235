import type { Exit } from '../../core/session/exit';
import type { Session } from '../../core/session/session';
import type { Task } from '../../core/task/task';
import type { Change } from '../state/change';

/** The keeper's deadline is for when no engine is there. One that is should get to stop the task first. */
const DEADLINE_GRACE_MS = 3000;

export function newSession(
  task: Task,
  fields: Pick<Session, 'id' | 'kind' | 'owner' | 'label' | 'model' | 'launchedWith'>,
): Session {
  const nowMs = Date.now();
  const start = {
    startedAtMs: nowMs,
    activity: 'starting',
    activitySinceMs: nowMs,
    evidence: 'just launched',
  } as const;
  return { ...fields, ...start, task: task.id, attempt: task.attempts };
}

/** Stores news of a session, with its event if the activity changed. */
export function activityChange(
  row: Session,
  news: Partial<Session> & Pick<Session, 'activity' | 'evidence'>,
  atMs = Date.now(),
): Required<Pick<Change, 'sessions' | 'events'>> {
  const { activity, evidence } = news;
  const moved = activity !== row.activity;
  return {
    sessions: [
      {
        ...row,
        ...news,
        seenAtMs: atMs,
        ...(moved && { activitySinceMs: atMs }),
        ...(news.exit && { endedAtMs: atMs }),
      },
    ],
    events: moved ? [{ type: 'session.activity', session: row.id, activity, evidence }] : [],
  };
}

/** When the task's running time will be used up, if its clock is running. */
export function timeoutAtMs({ spec, progress }: Task): number | undefined {
  if (spec.timeoutMs === undefined || progress?.clock.sinceMs === undefined) return undefined;
  return progress.clock.sinceMs + spec.timeoutMs - progress.clock.spentMs;
}

export function deadlineOf(task: Task): number | undefined {
  const atMs = timeoutAtMs(task);
  return atMs === undefined ? undefined : atMs + DEADLINE_GRACE_MS;
}

/** A phrase to follow the process's name. */
export function describeExit({ cause, code, signal }: Exit): string {
  switch (cause) {
    case 'exited':
      return signal ? `was killed by signal ${signal}` : `exited with code ${code ?? 0}`;
    case 'ended':
      return 'was stopped';
    case 'deadline':
      return 'ran out of time';
    case 'silence':
      return 'was stopped after a long silence';
    case 'lost':
      return 'was interrupted: its keeper was killed or the machine restarted';
  }
}
