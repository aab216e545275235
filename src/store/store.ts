import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { DroverError } from '../base/errors';
import type { Logger } from '../base/logger';
import type { Question } from '../core/question/question';
import type { Session } from '../core/session/session';
import type { DroverEvent } from '../core/task/events';
import type { Attempt, Task } from '../core/task/task';
import type { Store } from '../engine/ports/store';
import { type Cell, loadSqlite } from './database';
import { explainDiskFull, PRIVATE_FOLDER } from './disk';
import { findTasks } from './find-tasks';
import { migrations as released } from './migrations';
import { findSnapshot, recover, type Recovered } from './recovery';
import { changesFor } from './rows';
import { Saver } from './saver';
import { Texts } from './texts';
import { claimFolder } from './writer-mark';

/** Several times what the largest task file gives rise to at once, so a client that reconnects misses none. */
const KEPT_EVENTS = 10_000;

interface StoreOptions {
  readonly home: string;
  readonly wasmPath: string;
  readonly logger: Logger;
  /** Called on finding that another process has opened the store since. No save succeeds after that. */
  readonly displaced?: () => void;
}

export async function openStore(options: StoreOptions, migrations = released): Promise<Store> {
  const { wasmPath, logger, displaced = () => undefined } = options;
  const folder = join(options.home, 'store');
  try {
    await mkdir(folder, PRIVATE_FOLDER);
    const sources = { folder, wasmPath, migrations };
    const [found] = await Promise.all([findSnapshot(sources), loadSqlite(wasmPath)]);
    const assertWriter = await claimFolder(folder, displaced);
    const texts = new Texts(join(folder, 'texts'), logger);
    const recovered = await recover(sources, found, texts);
    for (const notice of recovered.notices) logger.warn(notice);
    const saver = new Saver({ folder, recovered, texts, assertWriter, logger });
    if (recovered.needsSnapshot) await saver.snapshot();
    return storeOn(recovered, texts, saver);
  } catch (error) {
    return explainDiskFull(error, folder);
  }
}

function storeOn({ database, notices }: Recovered, texts: Texts, saver: Saver): Store {
  let lastSeq = database.counter('seq');
  let closing: Promise<void> | undefined;

  const unpack = (body: Cell) => texts.unpack(String(body));
  const select = (from: string, ...params: Cell[]) => database.column(`SELECT body FROM ${from}`, params).map(unpack);
  const oldestFirst = (from: string, ...params: Cell[]) => select(`${from} ORDER BY at_ms, rowid`, ...params);

  return {
    notices,
    get lastSeq() {
      return lastSeq;
    },
    write(writes) {
      if (closing) throw new DroverError('store_closed', 'The engine has stopped, so nothing more can be stored.');
      const events = (writes.events ?? []).map((event, index) => ({ ...event, seq: lastSeq + index + 1 }));
      const changes = changesFor(writes, events, texts);
      database.apply(changes);
      saver.add(changes);
      lastSeq += events.length;
      if (events.length > 0) database.column('DELETE FROM events WHERE id <= ?', [lastSeq - KEPT_EVENTS]);
      return events;
    },
    save: () => saver.save(),

    task: (id) => select('tasks WHERE id = ?', id)[0] as Task | undefined,
    tasks: (query) => findTasks(database, query).map(unpack) as Task[],
    attempts: (task) => select('attempts WHERE task = ? ORDER BY number', task) as Attempt[],
    session: (id) => select('sessions WHERE id = ?', id)[0] as Session | undefined,
    sessions: (query) =>
      (query === 'live'
        ? oldestFirst('sessions WHERE live = 1')
        : oldestFirst('sessions WHERE task = ?', query.task)) as Session[],
    question: (id) => select('questions WHERE id = ?', id)[0] as Question | undefined,
    questions: (query) =>
      (query === 'open'
        ? oldestFirst('questions WHERE open = 1')
        : oldestFirst('questions WHERE task = ?', query.task)) as Question[],
    events: (afterSeq) => select('events WHERE id > ? ORDER BY id', afterSeq) as DroverEvent[],
    value: (key) => select('named_values WHERE id = ?', key)[0],
    close: () => (closing ??= saver.close().finally(() => database.close())),
  };
}
