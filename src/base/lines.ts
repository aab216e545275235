const BLOCK_BYTES = 64 * 1024;
const LINE_FEED = 10;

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
