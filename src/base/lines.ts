const BLOCK_BYTES = 64 * 1024;
const LINE_FEED = 10;

/** Cuts a stream of bytes into lines, wherever its chunks happen to end. */
export class LineSplitter {
  #pieces: Buffer[] = [];
  #bytes = 0;

  /** The limit may be changed between one line and the next. */
  constructor(public maxBytes = Infinity) {}

  /** The lines that this chunk completes, without their line feeds. Throws as soon as a line is over the limit. */
  *push(chunk: Buffer): Generator<Buffer> {
    for (let start = 0; start < chunk.length;) {
      const end = chunk.indexOf(LINE_FEED, start);
      const piece = chunk.subarray(start, end < 0 ? chunk.length : end);
      this.#bytes += piece.length;
      if (this.#bytes > this.maxBytes) throw new RangeError(`A line is longer than ${this.maxBytes} bytes.`);
      this.#pieces.push(piece);
      if (end < 0) return;
      const line = Buffer.concat(this.#pieces);
      [this.#pieces, this.#bytes, start] = [[], 0, end + 1];
      yield line;
    }
  }
}

interface OpenFile {
  stat(): Promise<{ size: number }>;
  read(into: Buffer, offset: number, length: number, position: number): Promise<unknown>;
  close(): Promise<void>;
}

/** A file's lines from the last back, a block of them at a time. It skips empty ones, and closes the file. */
export async function* linesFromEnd(file: OpenFile | undefined): AsyncGenerator<string[]> {
  if (!file) return;
  try {
    let partial = Buffer.alloc(0);
    for (let end = (await file.stat()).size; end > 0; end -= BLOCK_BYTES) {
      const start = Math.max(0, end - BLOCK_BYTES);
      const read = Buffer.alloc(end - start);
      await file.read(read, 0, read.length, start);
      const block = Buffer.concat([read, partial]);
      const firstWhole = start === 0 ? 0 : block.indexOf(LINE_FEED) + 1 || block.length;
      partial = block.subarray(0, firstWhole);
      yield block.subarray(firstWhole).toString().split('\n').filter(Boolean).reverse();
    }
  } finally {
    await file.close();
  }
}
