import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { joinEngine } from '../../src/host/membership';
import { recordingLogger } from '../store/samples';

/** The least that can be hosted: events kept in a file, and whichever handlers a test gives it. */
function standIn(home, handlers = {}) {
  const path = join(home, 'events');
  const events = existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n').map(JSON.parse) : [];
  const [listeners, watchers, viewers] = [new Set(), new Set(), new Set()];
  const add = (set, member) => (set.add(member), { dispose: () => set.delete(member) });
  const engine = {
    listeners,
    watchers,
    viewers,
    dispatching: false,
    emit(task) {
      const event = { seq: events.length + 1, task };
      events.push(event);
      appendFileSync(path, `${JSON.stringify(event)}\n`);
      for (const listener of listeners) listener(event);
    },
    setDispatchers: (clients) => (engine.dispatching = clients.length > 0),
    close: async () => {},
    service: {
      handlers: { queue: () => ({ pid: process.pid }), ...handlers },
      get lastSeq() {
        return events.length;
      },
      subscribe(listener, afterSeq) {
        events.slice(afterSeq).forEach((event) => listener(event));
        return add(listeners, listener);
      },
      watch: (listener) => add(watchers, listener),
      view(session, viewer) {
        void viewer({ type: 'snapshot', data: session });
        return add(viewers, viewer);
      },
    },
  };
  return engine;
}

/** A connection whose `engine` is its stand-in, once it hosts. */
export async function member(home, { handlers = {}, prepare = () => {}, ...terms } = {}) {
  const logger = recordingLogger();
  const self = { logger };
  self.connection = await joinEngine(
    { home, logger, dispatch: false, environment: {}, ...terms },
    async (displaced) => {
      const engine = standIn(home, handlers);
      await prepare(engine, displaced);
      return (self.engine = engine);
    },
  );
  return Object.assign(self, { api: self.connection.api });
}
