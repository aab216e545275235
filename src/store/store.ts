import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { DroverError } from '../base/errors';
import type { Logger } from '../base/logger';
import type { Store } from '../engine/ports/store';
import { loadSqlite, type Database } from './database';
import { explainDiskFull, PRIVATE_FOLDER } from './disk';
import { migrations as released } from './migrations';
import { Notices, NOTICES_KEY, noticesSchema } from './notices';
import { Reader } from './reader';
import { findSnapshots, recover } from './recovery';
import { changesFor } from './rows';
import { Saver } from './saver';
import { Texts } from './texts';
import { WriterMark } from './writer-mark';

/** Several times what the largest task file gives rise to at once, so a client that reconnects misses none. */
const KEPT_EVENTS = 10_000;

interface StoreOptions {
  readonly home: string;
  readonly wasmPath: string;
  readonly logger: Logger;
  /** Called on finding that another process has opened the store since. No save succeeds after that. */
  readonly displaced?: () => void;
}

/** `report` takes a notice about damage that was found outside the database. */
type OpenStore = Store & { readonly report: (notice: string) => void };

export async function openStore(options: StoreOptions, migrations = released): Promise<OpenStore> {
  const { wasmPath, logger, displaced = () => undefined } = options;
  const folder = join(options.home, 'store');
  try {
    await mkdir(folder, PRIVATE_FOLDER);
    const sources = { folder, wasmPath, migrations };
    const [snapshots] = await Promise.all([findSnapshots(sources), loadSqlite(wasmPath)]);
    const mark = new WriterMark(folder, displaced);
    await mark.claim();
    const notices = new Notices(logger);
    const texts = new Texts(join(folder, 'texts'), notices.add);
    const recovered = await recover(sources, snapshots, mark.expected, texts);
    const saver = new Saver({ folder, recovered, texts, mark, logger });
    const store = storeOn(recovered.database, texts, saver, notices);
    if (recovered.notice) {
      notices.add(recovered.notice);
      // The second snapshot replaces the older copy, and the damaged journal goes with it.
      await saver.snapshot();
      await saver.snapshot();
    } else if (!recovered.isCurrent) await saver.snapshot();
    else if (mark.expected.first === 0) await saver.expectPresentFiles().catch(() => undefined);
    return store;
  } catch (error) {
    return explainDiskFull(error, folder);
  }
}

function storeOn(database: Database, texts: Texts, saver: Saver, notices: Notices): OpenStore {
  let lastSeq = database.counter('seq');
  let closing: Promise<void> | undefined;
  const reader = new Reader(database, texts, notices.add);

  const store: OpenStore = {
    ...reader.reads,
    notices: notices.found,
    report: notices.add,
    onNotice: notices.listen,
    takeNotices: notices.take,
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
    requireRoom: () => saver.requireRoom(),
    close: () => (closing ??= saver.close().finally(() => database.close())),
  };

  notices.keepWith(store.value(NOTICES_KEY, noticesSchema) ?? [], (kept) => {
    if (closing) return;
    store.write({ values: { [NOTICES_KEY]: kept } });
    // If this fails, the next save carries them.
    store.save().catch(() => undefined);
  });
  return store;
}
