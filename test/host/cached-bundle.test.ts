import assert from 'node:assert/strict';
import { readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadBundle } from '../../src/host/cached-bundle';
import { scratch } from '../support/scratch';

describe('a bundle with cached code', () => {
  let bundle, cache;
  const write = (word) => writeFileSync(bundle, `module.exports = () => require('node:path').join('${word}', '❯');`);

  /** Gives what the bundle says, and whether the cache was written anew. */
  async function start() {
    const { exports, keep } = await loadBundle(bundle, cache);
    const said = exports();
    await keep();
    const rewritten = statSync(cache).mtimeMs > 0;
    utimesSync(cache, 0, 0);
    return [said, rewritten];
  }

  beforeEach(async () => {
    [bundle, cache] = [join(scratch(), 'bundle.cjs'), join(scratch(), 'storage', 'code')];
    write('old');
    assert.deepEqual(await start(), ['old/❯', true]);
  });

  it('has all that a CommonJS module has in scope', async () => {
    writeFileSync(bundle, 'exports.scope = [__filename, __dirname, this === module.exports];');
    assert.deepEqual((await loadBundle(bundle, cache)).exports.scope, [bundle, dirname(bundle), true]);
  });

  it('uses the cache at the next start', async () => {
    assert.deepEqual(await start(), ['old/❯', false]);
  });

  it('never runs the code of another version, even one of the same length', async () => {
    write('new');
    assert.deepEqual(await start(), ['new/❯', true]);
  });

  it('replaces a cache that is damaged, cut short or empty', async () => {
    const whole = readFileSync(cache);
    for (const bytes of [Buffer.from(whole).fill(7, 100, 120), whole.subarray(0, 90), '']) {
      writeFileSync(cache, bytes);
      utimesSync(cache, 0, 0);
      assert.deepEqual(await start(), ['old/❯', true]);
    }
  });
});
