import { DAY_MS, HOUR_MS } from '../../base/time';
import type { Settings } from '../../core/settings';
import type { Sessions } from '../ports/sessions';
import { Alarm } from '../state/alarm';
import type { Ledger } from '../state/ledger';

/** Well clear of start-up, so that a brief command never pays for it. */
const FIRST_ROUND_MS = 30_000;
const ROUND_MS = HOUR_MS;
/** Keeps one round short. The next takes the rest. */
const ARCHIVED_AT_ONCE = 200;

interface Parts {
  readonly ledger: Ledger;
  readonly sessions: Sessions;
  readonly settings: () => Settings;
}

/** Archives old finished tasks and deletes old logs. It never touches a workspace. */
async function tidy({ ledger, sessions, settings }: Parts): Promise<void> {
  const { archiveAfterDays, logDays, logTotalMegabytes } = settings();
  const beforeMs = Date.now() - archiveAfterDays * DAY_MS;
  const old = ledger.store.tasks({
    states: ['done', 'cancelled'],
    shelves: ['none'],
    beforeMs,
    limit: ARCHIVED_AT_ONCE,
  });
  await Promise.all(old.map(({ id }) => ledger.commit(id, { task: { shelf: 'archived' } })));

  // A session's folder is also what tells an unfinished task that its command has already run.
  const needed = ledger.active().flatMap(({ id }) => ledger.store.sessions({ task: id }).map((session) => session.id));
  await sessions.prune({ maxAgeMs: logDays * DAY_MS, maxTotalBytes: logTotalMegabytes * 1e6 }, new Set(needed));
}

export function keepHouse(parts: Parts, signal: AbortSignal): void {
  const alarm = new Alarm(() => {
    parts.ledger.background(tidy(parts));
    alarm.set(Date.now() + ROUND_MS);
  }, signal);
  alarm.set(Date.now() + FIRST_ROUND_MS);
  parts.ledger.changes.add(retidyOnNewLimits(parts, alarm), signal);
}

function retidyOnNewLimits({ settings }: Parts, alarm: Alarm): () => void {
  const limits = () => [settings().archiveAfterDays, settings().logDays, settings().logTotalMegabytes].join();
  let known = limits();
  return () => {
    if (known !== limits()) alarm.set(Date.now());
    known = limits();
  };
}
