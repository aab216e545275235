import { createReadStream } from 'node:fs';
import { hasCode } from '../base/errors';
import { parseJson } from '../base/text';

const LINE_FEED = 10;

/** Reads a file of JSON lines as it grows, each line once. */
export class JsonLines {
  #offset = 0;

  constructor(readonly path: string) {}

  /** The whole lines added since the last call. A file that is not there yet has none. */
  async *added(): AsyncGenerator {
    let partial: Buffer[] = [];
    try {
      for await (let chunk of createReadStream(this.path, { start: this.#offset }) as AsyncIterable<Buffer>) {
        for (let end; (end = chunk.indexOf(LINE_FEED)) >= 0; chunk = chunk.subarray(end + 1)) {
          const line = Buffer.concat([...partial, chunk.subarray(0, end)]);
          partial = [];
          this.#offset += line.length + 1;
          const value = parseJson(line.toString());
          if (value !== undefined) yield value;
        }
        partial.push(chunk);
      }
    } catch (error) {
      if (!hasCode(error, 'ENOENT')) throw error;
    }
  }
}
