import { matchOf } from '../../base/hosts';
import { maskSecrets } from '../../base/secrets';
import { describeExit, type Exit } from '../../core/session/exit';
import type { Session } from '../../core/session/session';
import { timeoutAtMs, withCaveat, type Task } from '../../core/task/task';
import type { Place } from '../ports/executor';
import type { Places } from './places';
import type { SessionRequest, Sessions } from '../ports/sessions';
import type { Store } from '../ports/store';
import { merged, type Change } from '../state/change';
import type { State } from '../state/state';

/** They are kept in the task's row, and nobody would allow a longer list. */
const MAX_BLOCKED_HOSTS = 20;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'background' | 'environments' | 'settings'> {
  readonly store: Pick<Store, 'session' | 'sessions'>;
  readonly places: Places;
}

interface Start {
  /** From `Places.use`. */
  readonly place: Place;
  readonly row: Pick<Session, 'id' | 'kind' | 'owner' | 'label'> & Partial<Session>;
  readonly program: Pick<SessionRequest, 'command' | 'args' | 'cwd' | 'env' | 'files' | 'access' | 'acp'>;
  /** In place of the task's own. */
  readonly deadlineAtMs?: number;
  /** Stored with the session's row, before its process starts. */
  readonly intent: (task: Task) => Change;
}

/** The sessions of all tasks: their rows, and the keepers that have them. */
export class TaskSessions {
  constructor(private readonly parts: Parts) {}

  find(id: string): Session | undefined {
    return this.parts.store.session(id);
  }

  /** Oldest first. */
  of(task: string): readonly Session[] {
    return this.parts.store.sessions({ task });
  }

  /** Those that have not ended, of any task. */
  live(): readonly Session[] {
    return this.parts.store.sessions('live');
  }

  async keepersOf(task: string): Promise<Sessions> {
    return (await this.parts.places.of(task)).sessions;
  }

  /** The one way that a session starts. Its row is on disk first, so that no process runs unknown to the next engine. */
  async start(
    taskId: string,
    { place, row, program, deadlineAtMs, intent }: Start,
    signal: AbortSignal,
  ): Promise<Session> {
    const { clock, tasks, ledger, background, environments, settings } = this.parts;
    const secrets = await environments.secrets(taskId);
    signal.throwIfAborted();

    const task = tasks.get(taskId);
    const session = { ...justStarted(task, clock.now()), ...row };
    const limits = { deadlineAtMs: deadlineAtMs ?? (row.owner === 'task' ? keeperDeadlineAtMs(task) : undefined) };
    const maxLogBytes = settings().logSessionMegabytes * 1e6;
    place.sessions.expect(row.id);
    try {
      await ledger.commit(taskId, merged({ sessions: [session] }, intent(task)));
      await place.sessions.start({ ...program, id: row.id, secrets, limits, maxLogBytes });
    } catch (error) {
      await this.recordExit(row.id, { cause: 'lost' }).catch(background.logFault);
      throw error;
    }
    return session;
  }

  /** Ends the session's processes. Whoever follows the session records that. */
  async end({ id, task }: Pick<Session, 'id' | 'task'>): Promise<Exit> {
    return (await this.keepersOf(task)).end(id);
  }

  async output({ id, task }: Pick<Session, 'id' | 'task'>, maxBytes: number): ReturnType<Sessions['output']> {
    const output = await (await this.keepersOf(task)).output(id, maxBytes);
    // The keeper masks its log, but cannot know a secret that has colours inside it until those are taken out.
    return { ...output, text: maskSecrets(output.text, await this.parts.environments.secrets(task)) };
  }

  async recordExit(id: string, exit: Exit, atMs = this.parts.clock.now()): Promise<void> {
    const row = this.find(id);
    if (!row || row.exit) return;
    const news = { activity: 'exited', evidence: `it ${describeExit(exit)}`, exit } as const;
    await this.parts.ledger.commit(row.task, sessionChange(row, news, atMs));
    await this.recordSandboxNews(row.task);
  }

  /** Puts what a task's sandbox has refused on its timeline. That never stops the task. */
  async recordSandboxNews(id: string): Promise<void> {
    const { tasks, ledger } = this.parts;
    if (!tasks.find(id)?.spec.sandbox) return;
    const { blocked = [], warnings = [] } = (await (await this.parts.places.of(id)).sandbox?.news()) ?? {};
    for (const text of warnings)
      await ledger.commit(id, { task: withCaveat(tasks.get(id), text), notes: [{ kind: 'warning', text }] });
    const { spec, blockedHosts: known = [] } = tasks.get(id);
    const isNew = (host: string) => !known.includes(host) && !matchOf(spec.sandbox?.network ?? [], host);
    const hosts = blocked.filter(isNew).slice(0, MAX_BLOCKED_HOSTS - known.length);
    if (hosts.length === 0) return;
    const notes = hosts.map((host) => ({ kind: 'warning', text: `Its sandbox blocked ${host}.` }) as const);
    await ledger.commit(id, { task: { blockedHosts: [...known, ...hosts] }, notes });
  }
}

const justStarted = ({ id, attempts }: Task, nowMs: number) =>
  ({
    task: id,
    attempt: attempts,
    startedAtMs: nowMs,
    activity: 'starting',
    activitySinceMs: nowMs,
    evidence: 'just launched',
  }) as const;

/** Stores news of a session, with its event if the activity changed. */
export function sessionChange(
  row: Session,
  news: Partial<Session> & Pick<Session, 'activity' | 'evidence'>,
  atMs: number,
): Change {
  const { activity, evidence } = news;
  const moved = activity !== row.activity;
  const times = { seenAtMs: atMs, ...(moved && { activitySinceMs: atMs }), ...(news.exit && { endedAtMs: atMs }) };
  return {
    sessions: [{ ...row, ...news, ...times }],
    events: moved ? [{ type: 'session.activity', session: row.id, activity, evidence }] : [],
  };
}

/** The keeper's deadline is for when no engine runs. A running engine gets this long to stop the task itself. */
const DEADLINE_GRACE_MS = 3000;

export function keeperDeadlineAtMs(task: Task): number | undefined {
  const atMs = timeoutAtMs(task);
  return atMs === undefined ? undefined : atMs + DEADLINE_GRACE_MS;
}
