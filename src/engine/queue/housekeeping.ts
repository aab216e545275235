import { DAY_MS, HOUR_MS } from '../../base/time';
import type { Settings } from '../../core/settings';
import type { Sessions } from '../ports/sessions';
import type { TaskSessions } from '../sessions/task-sessions';
import { Alarm } from '../state/alarm';
import type { State } from '../state/state';

/** Well clear of start-up, so that a brief command never pays for it. */
const FIRST_ROUND_MS = 30_000;
const ROUND_MS = HOUR_MS;
/** Keeps one round short. The next takes the rest. */
const ARCHIVED_AT_ONCE = 200;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'background' | 'settings'> {
  readonly sessions: TaskSessions;
  readonly localKeepers: Pick<Sessions, 'prune'>;
}

/** Archives old finished tasks and deletes old logs. It never touches a workspace. */
export class Housekeeping {
  readonly #alarm: Alarm;

  constructor(
    private readonly parts: Parts,
    signal: AbortSignal,
  ) {
    this.#alarm = new Alarm(parts.clock, () => parts.background.run(this.#tidy()), signal);
    this.#alarm.setAfter(FIRST_ROUND_MS);
  }

  /** A new limit takes effect at once. */
  settingsChanged(before: Settings): void {
    const now = this.parts.settings();
    const limits = ['archiveAfterDays', 'logDays', 'logTotalMegabytes'] as const;
    if (limits.some((name) => now[name] !== before[name])) this.#alarm.setAfter(0);
  }

  async #tidy(): Promise<void> {
    const { clock, tasks, ledger, sessions, localKeepers, settings } = this.parts;
    this.#alarm.setAfter(ROUND_MS);
    const { archiveAfterDays, logDays, logTotalMegabytes } = settings();
    const beforeMs = clock.now() - archiveAfterDays * DAY_MS;
    const old = tasks.query({ states: ['done', 'cancelled'], shelves: ['none'], beforeMs, limit: ARCHIVED_AT_ONCE });
    await Promise.all(old.map(({ id }) => ledger.commit(id, { task: { shelf: 'archived' } })));

    // A session's folder is also what tells an unfinished task that its command has already run.
    const needed = tasks.active().flatMap((task) => sessions.of(task.id).map(({ id }) => id));
    await localKeepers.prune({ maxAgeMs: logDays * DAY_MS, maxTotalBytes: logTotalMegabytes * 1e6 }, new Set(needed));
  }
}
