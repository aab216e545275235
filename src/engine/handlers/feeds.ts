import type { Changes, Service, Subscription } from '../../api/api';
import { hasCode } from '../../base/errors';
import { Scope } from '../../base/scope';
import type { Sessions } from '../ports/sessions';
import type { SpareAgents } from '../sessions/spare-agents';
import { Alarm } from '../state/alarm';
import type { Ledger } from '../state/ledger';
import type { Views } from './views';

/** Merges a burst of changes into one, and is still quicker than the eye. */
const MERGE_MS = 25;

interface Parts {
  readonly ledger: Ledger;
  readonly views: Views;
  readonly sessions: Sessions;
  readonly spare: SpareAgents;
}

/** The Api's streams. */
export function feeds(
  { ledger, views, sessions, spare }: Parts,
  engine: AbortSignal,
): Omit<Service, 'handlers' | 'lastSeq'> {
  const subscription = (begin: (signal: AbortSignal) => void): Subscription => {
    const scope = new Scope(engine);
    begin(scope.signal);
    return { dispose: () => scope.end() };
  };

  return {
    subscribe: (listener, afterSeq = ledger.lastSeq) =>
      subscription((signal) => {
        for (const event of ledger.store.events(afterSeq)) if (event.seq <= ledger.lastSeq) listener(event);
        ledger.events.add(listener, signal);
      }),

    watch: (listener: (changes: Changes) => void) =>
      subscription((signal) => {
        const changed = new Set<string | undefined>();
        const alarm = new Alarm(() => {
          const tasks = [...changed].flatMap((id) => (id === undefined ? [] : (ledger.lookUp(id) ?? [])));
          changed.clear();
          const changes = { tasks: views.tasks(tasks), queue: views.queue(), reset: false };
          ledger.background(ledger.stored(changes).then(() => signal.aborted || listener(changes)));
        }, signal);
        ledger.changes.add((id) => {
          if (changed.size === 0) alarm.set(Date.now() + MERGE_MS);
          changed.add(id);
        }, signal);
      }),

    view: (session, viewer) =>
      subscription((signal) => {
        const nothingToShow = () =>
          viewer({ type: 'end', exit: ledger.store.session(session)?.exit ?? { cause: 'lost' } });
        if (!ledger.store.session(session)) return void nothingToShow();
        spare.markViewed(session, signal);
        const viewing = sessions.view(session, viewer, signal);
        ledger.background(
          viewing.catch((error: unknown) => (hasCode(error, 'session_unknown') ? nothingToShow() : viewing)),
        );
      }),
  };
}
