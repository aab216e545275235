import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { parseJson } from '../base/text';
import { LOST_TEXT } from '../core/stored';
import { PRIVATE_FOLDER, writeDurably } from './disk';

/** Anything shorter would waste most of a disk block. */
const LONG_TEXT_CHARS = 4096;
/** Enough for the prompts and results of every task that is running. */
const CACHE_CHARS = 8 << 20;
/** Marks a hash in a row. A short string that starts like this is moved out too, so it is never mistaken for one. */
const REFERENCE = '\ue000text:';

const hashOf = (text: string) => createHash('sha256').update(text, 'utf16le').digest('hex');

/** A value as a row holds it. `texts` lists the hashes that `body` refers to. */
export interface Packed {
  readonly texts: string | null;
  readonly body: string;
}

/**
 * Keeps rows small by moving long strings to files named by their hash. A new string goes into the journal with the
 * row that has it, and gets its file at the next snapshot. A file holds JSON, which can spell half a surrogate pair.
 */
export class Texts {
  /** New since the last save. */
  readonly unsaved = new Map<string, string>();
  readonly #unfiled = new Map<string, string>();
  readonly #cache = new Map<string, string>();
  #cachedChars = 0;
  /** The texts of the last row, which the tasks of one file mostly share. */
  #lastHashes = new Map<string, string>();
  /** The hashes in use, while a snapshot is being taken. */
  #wanted: Set<string> | undefined;

  constructor(
    private readonly folder: string,
    private readonly report: (notice: string) => void,
  ) {}

  pack(value: unknown): Packed {
    const hashes = new Map<string, string>();
    const body = JSON.stringify(value, (_name, part: unknown) => {
      if (typeof part !== 'string' || (part.length < LONG_TEXT_CHARS && !part.startsWith(REFERENCE))) return part;
      const hash = hashes.get(part) ?? this.#lastHashes.get(part) ?? hashOf(part);
      this.#add(part, hash);
      hashes.set(part, hash);
      return REFERENCE + hash;
    });
    if (hashes.size > 0) this.#lastHashes = hashes;
    return { texts: [...hashes.values()].join(' ') || null, body };
  }

  /** Gives nothing for a body that is not JSON. */
  unpack(body: string): unknown {
    const value = parseJson(body);
    if (value === undefined || !body.includes(REFERENCE)) return value;
    return JSON.parse(body, (_name, part: unknown) =>
      typeof part === 'string' && part.startsWith(REFERENCE) ? this.#read(part.slice(REFERENCE.length)) : part,
    );
  }

  /** Takes back a string that was found in the journal. */
  restore(hash: string, text: string): void {
    this.#unfiled.set(hash, text);
  }

  /** Gives each of `used` its file, runs `snapshot`, and then deletes the files that nothing refers to any more. */
  async settle(used: Iterable<string>, snapshot: () => Promise<void>): Promise<void> {
    const wanted = (this.#wanted = new Set(used));
    try {
      await mkdir(this.folder, PRIVATE_FOLDER);
      for (const [hash, text] of [...this.#unfiled]) {
        if (wanted.has(hash)) await writeDurably(join(this.folder, hash), JSON.stringify(text));
        this.#unfiled.delete(hash);
      }
      await snapshot();
      for (const name of await readdir(this.folder)) {
        if (wanted.has(name)) continue;
        // The deletion is synchronous, so that no row can start to use the text after the test above.
        rmSync(join(this.folder, name), { force: true });
        await setImmediate();
      }
    } finally {
      this.#wanted = undefined;
    }
  }

  #add(text: string, hash: string): void {
    this.#wanted?.add(hash);
    if (!this.#unfiled.has(hash) && !(existsSync(join(this.folder, hash)) && this.#read(hash) === text)) {
      this.#unfiled.set(hash, text);
      this.unsaved.set(hash, text);
    }
  }

  #read(hash: string): string {
    const known = this.#unfiled.get(hash) ?? this.#cache.get(hash);
    if (known !== undefined) return known;
    const path = join(this.folder, hash);
    // Any other failure to read is thrown, since it may pass, and the stand-in would be written back to the row.
    const text = existsSync(path) ? parseJson(readFileSync(path, 'utf8')) : undefined;
    if (typeof text === 'string' && hashOf(text) === hash) return this.#remember(hash, text);
    this.report(
      `${path} is damaged or missing. It held a long prompt or result, which is now shown as lost. ` +
        'A task that needs it will fail: queue that task again.',
    );
    return LOST_TEXT;
  }

  #remember(hash: string, text: string): string {
    this.#cache.set(hash, text);
    this.#cachedChars += text.length;
    for (const [oldest, { length }] of this.#cache) {
      if (this.#cachedChars <= CACHE_CHARS) break;
      this.#cache.delete(oldest);
      this.#cachedChars -= length;
    }
    return text;
  }
}
