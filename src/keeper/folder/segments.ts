import { closeSync, ftruncateSync, openSync, readdirSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../base/errors';

/** A series of numbered files, so that its old end can be deleted while the new one grows. */
interface Series {
  readonly stem: string;
  readonly extension: string;
}
export const JOURNAL: Series = { stem: 'journal', extension: 'jsonl' };
export const LOG: Series = { stem: 'output', extension: 'cast' };

interface Segment {
  readonly number: number;
  readonly path: string;
}

export const segmentName = ({ stem, extension }: Series, number: number): string =>
  `${stem}.${String(number).padStart(6, '0')}.${extension}`;

/** Oldest first. */
export function listSegments(folder: string, series: Series): Segment[] {
  try {
    return readdirSync(folder)
      .map((name) => ({ name, number: Number(name.split('.')[1]) }))
      .filter(({ name, number }) => name === segmentName(series, number))
      .map(({ name, number }) => ({ number, path: join(folder, name) }))
      .sort((a, b) => a.number - b.number);
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return [];
    throw error;
  }
}

/** Appends whole lines or nothing, so a full disk leaves no torn line for later ones to follow. */
export class SegmentWriter {
  readonly #folder: string;
  readonly #series: Series;
  readonly #written: { readonly number: number; readonly path: string; bytes: number }[] = [];
  #descriptor: number | undefined;

  constructor(folder: string, series: Series) {
    this.#folder = folder;
    this.#series = series;
  }

  /** Oldest first. */
  get segments(): readonly (Segment & { readonly bytes: number })[] {
    return this.#written;
  }

  get totalBytes(): number {
    return this.#written.reduce((sum, { bytes }) => sum + bytes, 0);
  }

  /** Starts the next file with these lines, and says whether it could. */
  begin(number: number, lines: Buffer): boolean {
    const path = join(this.#folder, segmentName(this.#series, number));
    let descriptor: number;
    try {
      descriptor = openSync(path, 'w', 0o600);
    } catch {
      return false;
    }
    if (!writeWhole(descriptor, lines, 0)) {
      closeSync(descriptor);
      rmSync(path, { force: true });
      return false;
    }
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = descriptor;
    this.#written.push({ number, path, bytes: lines.length });
    return true;
  }

  append(lines: Buffer): boolean {
    const current = this.#written.at(-1);
    if (!current || this.#descriptor === undefined || !writeWhole(this.#descriptor, lines, current.bytes)) return false;
    current.bytes += lines.length;
    return true;
  }

  dropOldest(): void {
    const oldest = this.#written.shift();
    if (oldest) rmSync(oldest.path, { force: true });
  }
}

function writeWhole(descriptor: number, lines: Buffer, position: number): boolean {
  try {
    for (let done = 0; done < lines.length;) {
      done += writeSync(descriptor, lines, done, lines.length - done, position + done);
    }
    return true;
  } catch {
    try {
      ftruncateSync(descriptor, position);
    } catch {
      // The next write starts at the same position, and readers skip a line that is not JSON.
    }
    return false;
  }
}
