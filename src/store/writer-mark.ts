import { randomUUID } from 'node:crypto';
import { access, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DroverError, unlessMissing } from '../base/errors';
import { Lanes } from '../base/lanes';
import { PRIVATE_FILE, renameFile, UNFINISHED } from './disk';

/** The least that the folder must hold, which is how a loss is told from a save that was cut off. 0 means unknown. */
export interface Expected {
  /** The numbers of the journal's oldest record and of the latest one that was acknowledged. */
  readonly first: number;
  readonly last: number;
  readonly snapshots: number;
}

function expectedBy(name: string): Expected {
  const [first = 0, last = 0, snapshots = 0] = /_(\d+)_(\d+)_(\d)$/.exec(name)?.slice(1).map(Number) ?? [];
  return { first, last, snapshots };
}

const succeeds = async (work: Promise<void>) => (await unlessMissing(work.then(() => true))) ?? false;

/**
 * An empty file whose name says which process may write to the folder, and what the folder must hold. A name is used
 * because renaming is atomic and works on a full disk. The engine's lock is not enough to keep a second writer out: its
 * socket file can be deleted, and macOS reports a frozen host with a full backlog as gone.
 */
export class WriterMark {
  expected = expectedBy('');
  readonly #writer = randomUUID();
  readonly #lanes = new Lanes();

  constructor(
    private readonly folder: string,
    private readonly displaced: () => void,
  ) {}

  async claim(): Promise<void> {
    const names = await readdir(this.folder);
    const marks = names.filter((name) => name.startsWith('writer.'));
    const [latest, ...others] = marks.sort((one, other) => expectedBy(other).last - expectedBy(one).last);
    this.expected = expectedBy(latest ?? '');
    if (!latest) await writeFile(this.#path(), '', { mode: PRIVATE_FILE });
    // The writer before may still be running, and have renamed it just now.
    else if (!(await succeeds(renameFile(join(this.folder, latest), this.#path())))) return this.claim();
    const litter = [...others, ...names.filter((name) => name.endsWith(UNFINISHED))];
    await Promise.all(litter.map((name) => rm(join(this.folder, name), { force: true })));
  }

  /** Rejects if another process has claimed the folder since, as does `expect`. */
  assertHeld(): Promise<void> {
    return this.#ifHeld(() => access(this.#path()));
  }

  expect(changed: Partial<Expected>): Promise<void> {
    return this.#ifHeld(async () => {
      const expected = { ...this.expected, ...changed };
      await renameFile(this.#path(), this.#path(expected));
      this.expected = expected;
    });
  }

  async #ifHeld(work: () => Promise<void>): Promise<void> {
    if (await succeeds(this.#lanes.run('mark', work))) return;
    this.displaced();
    throw new DroverError(
      'store_displaced',
      `Another Drover has taken over ${this.folder}, so this one saves nothing more.`,
    );
  }

  #path({ first, last, snapshots } = this.expected): string {
    return join(this.folder, `writer.${this.#writer}_${first}_${last}_${snapshots}`);
  }
}
