import { invalidTask } from './problem';

export const MAX_FILE_BYTES = 5 * 1024 * 1024;
export const TOO_LARGE = 'The file is larger than 5 MB. Split it, or name long texts under "context".';

/** Enough of a file's start to hold a line break, which gives UTF-16 away even when every letter is outside Latin. */
const SNIFFED_BYTES = 4096;

/** The text of a task or config file, saved as UTF-8 or UTF-16, with or without a byte order mark. */
export function decodeTaskFile(bytes: Uint8Array, name?: string): string {
  if (bytes.length > MAX_FILE_BYTES) throw invalidTask([{ file: name, field: '', message: TOO_LARGE }]);
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    // Old code pages cannot be told apart, and a wrong guess would hand the agent a garbled prompt.
    const lines = new TextDecoder(encoding).decode(bytes).split('\n');
    const line = lines.findIndex((text) => text.includes('\ufffd')) + 1;
    const message = 'This line is not UTF-8 or UTF-16 text. Save the file as UTF-8.';
    throw invalidTask([{ file: name, line, field: '', message }]);
  }
}

function encodingOf(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'utf-16be';
  const start = bytes.subarray(0, SNIFFED_BYTES);
  const zerosAt = (parity: number) => start.filter((byte, index) => byte === 0 && index % 2 === parity).length;
  const [even, odd] = [zerosAt(0), zerosAt(1)];
  if (Math.max(even, odd) < 2) return 'utf-8';
  return odd > even ? 'utf-16le' : 'utf-16be';
}
