import type { Service, Subscription } from '../../api/api';
import { hasCode } from '../../base/errors';
import { Scope } from '../../base/scope';
import type { Store } from '../ports/store';
import type { SpareAgents } from '../sessions/spare-agents';
import type { TaskSessions } from '../sessions/task-sessions';
import { Alarm } from '../state/alarm';
import type { State } from '../state/state';
import type { Views } from './views';

/** Merges a burst of changes into one, and is still quicker than the eye. */
const MERGE_MS = 25;

interface Parts extends Pick<State, 'clock' | 'tasks' | 'ledger' | 'notifier' | 'events' | 'background'> {
  readonly store: Pick<Store, 'events'>;
  readonly sessions: TaskSessions;
  readonly spare: SpareAgents;
  readonly views: Views;
}

/** The Api's streams. */
export function feeds(parts: Parts, engine: AbortSignal): Omit<Service, 'handlers' | 'lastSeq'> {
  const { clock, tasks, ledger, notifier, events, background, store, sessions, spare, views } = parts;
  const subscription = (begin: (signal: AbortSignal) => void): Subscription => {
    const scope = new Scope(engine);
    begin(scope.signal);
    return { dispose: () => scope.end() };
  };

  return {
    subscribe: (listener, afterSeq = ledger.lastSeq) =>
      subscription((signal) => {
        for (const event of store.events(afterSeq)) if (event.seq <= ledger.lastSeq) listener(event);
        events.add(listener, signal);
      }),

    watch: (listener) =>
      subscription((signal) => {
        const changed = new Set<string | undefined>();
        const send = () => {
          const found = [...changed].flatMap((id) => (id === undefined ? [] : (tasks.find(id) ?? [])));
          changed.clear();
          const changes = {
            tasks: views.tasks(found.filter(({ scratch }) => !scratch)),
            queue: views.queue(),
            reset: false,
          };
          background.run(ledger.afterSaving(changes).then(() => signal.aborted || listener(changes)));
        };
        const alarm = new Alarm(clock, send, signal);
        notifier.listen((id) => {
          if (changed.size === 0) alarm.setAfter(MERGE_MS);
          changed.add(id);
        }, signal);
      }),

    view: (id, viewer) =>
      subscription((signal) => {
        const nothingToShow = () => viewer({ type: 'end', exit: sessions.find(id)?.exit ?? { cause: 'lost' } });
        const row = sessions.find(id);
        if (!row) return void nothingToShow();
        spare.markViewed(id, signal);
        const viewing = sessions.keepersOf(row.task).then((keepers) => keepers.view(id, viewer, signal));
        background.run(
          viewing.catch((error: unknown) => (hasCode(error, 'session_unknown') ? nothingToShow() : viewing)),
        );
      }),
  };
}
