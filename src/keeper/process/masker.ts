import { MASK, secretPattern } from '../../base/secrets';

/** Masks secrets in a stream, wherever it is cut into pieces. */
export class Masker {
  readonly #secrets: readonly string[];
  readonly #pattern: RegExp;
  /** The end of the stream so far, which may be the start of a secret. */
  #suspect = '';
  /** How much of that `release` has given out already. */
  #released = 0;

  /** Takes the result of `secretParts`. */
  constructor(secrets: readonly string[]) {
    this.#secrets = secrets;
    this.#pattern = secretPattern(secrets);
  }

  get holding(): boolean {
    return this.#suspect.length > this.#released;
  }

  push(data: string): string {
    const text = this.#suspect + data;
    return this.#give(text, this.#suspectFrom(text));
  }

  /** Gives out what is held. Should the rest of a secret still follow, that much is masked. */
  release(): string {
    const suspect = this.#suspect;
    const masked = this.#give(suspect, suspect.length);
    this.#suspect = suspect;
    this.#released = suspect.length;
    return masked;
  }

  #give(text: string, end: number): string {
    let [masked, from] = ['', this.#released];
    for (const { 0: found, index } of text.matchAll(this.#pattern)) {
      if (index >= end) break;
      if (index + found.length <= from) continue;
      masked += text.slice(from, index) + MASK;
      from = index + found.length;
    }
    this.#suspect = text.slice(end);
    this.#released = Math.max(0, from - end);
    return masked + text.slice(from, end);
  }

  #suspectFrom(text: string): number {
    let earliest = text.length;
    for (const secret of this.#secrets) {
      const first = secret.charAt(0);
      let at = text.indexOf(first, Math.max(0, text.length - secret.length + 1));
      while (at >= 0 && at < earliest && !secret.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
      if (at >= 0) earliest = Math.min(earliest, at);
    }
    return earliest;
  }
}
