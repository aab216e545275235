import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { DroverError } from '../base/errors';
import type { Logger } from '../base/logger';
import type { Store } from '../engine/ports/store';
import { loadSqlite } from './database';
import { explainDiskFull, PRIVATE_FOLDER } from './disk';
import { migrations as released } from './migrations';
import { Reader } from './reader';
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
    return storeOn(recovered, texts, saver, logger);
  } catch (error) {
    return explainDiskFull(error, folder);
  }
}

function storeOn(recovered: Recovered, texts: Texts, saver: Saver, logger: Logger): Store {
  const { database } = recovered;
  let lastSeq = database.counter('seq');
  let closing: Promise<void> | undefined;

  const notices = [...recovered.notices];
  const reader = new Reader(database, texts, (notice) => {
    logger.warn(notice);
    notices.push(notice);
  });

  return {
    ...reader.reads,
    notices,
    get lastSeq() {
      return lastSeq;
    },
    write(writes) {
      if (closing) throw new DroverError('store_closed', 'The engine has stopped, so nothing more can be stored.');
      const events = (writes.events ?? []).map((event, index) => ({ ...event, seq: lastSeq + index + 1 }));
      const wanted = changesFor(writes, events, texts);
      const changes = [...reader.setAside(wanted), ...wanted];
      reader.beforeWrite(writes);
      database.apply(changes);
      saver.add(changes);
      lastSeq += events.length;
      if (events.length > 0) database.column('DELETE FROM events WHERE id <= ?', [lastSeq - KEPT_EVENTS]);
      return events;
    },
    save: () => saver.save(),
    close: () => (closing ??= saver.close().finally(() => database.close())),
  };
}
