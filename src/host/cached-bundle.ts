// Compiling a bundle is half of activation and of a short command, so V8's code is kept from one start to the next. Node's
// own compile cache would be switched on for every other extension too, and Node 20 has none.
import { access, constants, mkdir, readFile, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';

const SEAL_BYTES = 4;

interface Loaded {
  readonly exports: unknown;
  /** Saves what has been compiled by now, unless it came from the cache. */
  readonly keep: () => Promise<void>;
}

/** V8 checks that its own version made the code, but neither that it is intact nor which source it is for. */
function sealOf(source: Buffer, code: Buffer): Buffer {
  const seal = Buffer.alloc(SEAL_BYTES);
  seal.writeUInt32BE(crc32(code, crc32(source)));
  return seal;
}

/** Runs a CommonJS bundle. It pauses between its steps, each of which takes tens of milliseconds. */
export async function loadBundle(filename: string, cacheFile: string): Promise<Loaded> {
  const [source, cache] = await Promise.all([readFile(filename), readFile(cacheFile).catch(() => Buffer.alloc(0))]);
  const code = cache.subarray(SEAL_BYTES);
  const cachedData = sealOf(source, code).equals(cache.subarray(0, SEAL_BYTES)) ? code : undefined;
  const text = `(function (exports, require, module, __filename, __dirname) {${source.toString()}\n})`;
  await setTimeout();
  const script = new Script(text, { filename, cachedData });
  await setTimeout();
  const module = { exports: {} };
  const run = script.runInThisContext() as (...scope: unknown[]) => void;
  run.call(module.exports, module.exports, createRequire(filename), module, filename, dirname(filename));

  async function keep(): Promise<void> {
    if (script.cachedDataRejected === false) return;
    await mkdir(dirname(cacheFile), { recursive: true });
    // A command that root installed would otherwise pack its code at each start, for nothing.
    await access(dirname(cacheFile), constants.W_OK);
    const compiled = script.createCachedData();
    await writeFile(cacheFile, [sealOf(source, compiled), compiled]);
  }
  return { exports: module.exports, keep };
}
